/*
 * libvdtrace: DTrace's consumer API, for a kernel that runs in a virtual machine of the library's own.
 * What it declares has the signatures of illumos's libdtrace. <vdtrace.h> has what only vdtrace offers.
 *
 * Unless it says otherwise, a function returns 0, or -1 (NULL) with the cause in dtrace_errno() and dtrace_errmsg().
 * A handle is for one thread at a time; several handles may be open at once.
 */
#ifndef VDTRACE_DTRACE_H
#define VDTRACE_DTRACE_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Solaris types that consumers use. */
typedef unsigned int uint_t;
typedef unsigned long ulong_t;
typedef int processorid_t;
typedef long long hrtime_t;

/* ---- Handles ---- */

#define DTRACE_VERSION 3

#define DTRACE_O_NODEV 0x01 /* accepted: nothing is opened before it is needed */
#define DTRACE_O_NOSYS 0x02 /* likewise */
#define DTRACE_O_LP64 0x04
#define DTRACE_O_ILP32 0x08 /* refused: D's data model is LP64 */
#define DTRACE_O_MASK 0x0f

typedef struct dtrace_hdl dtrace_hdl_t;

dtrace_hdl_t *dtrace_open(int version, int flags, int *errp);
void dtrace_close(dtrace_hdl_t *dtp);

int dtrace_errno(dtrace_hdl_t *dtp);
/* `dtp` may be NULL. With a handle, the message of its last error names the cause in full. */
const char *dtrace_errmsg(dtrace_hdl_t *dtp, int error);

extern const char *const _dtrace_version;

/* ---- Options ---- */

typedef int64_t dtrace_optval_t;

#define DTRACEOPT_UNSET ((dtrace_optval_t)-2)
#define DTRACEOPT_BUFPOLICY_RING 0
#define DTRACEOPT_BUFPOLICY_FILL 1
#define DTRACEOPT_BUFPOLICY_SWITCH 2
#define DTRACEOPT_BUFRESIZE_AUTO 0
#define DTRACEOPT_BUFRESIZE_MANUAL 1

/* `value` is NULL to turn a flag on. */
int dtrace_setopt(dtrace_hdl_t *dtp, const char *option, const char *value);
/* A rate comes back as its period in nanoseconds, and a flag that is off as DTRACEOPT_UNSET. */
int dtrace_getopt(dtrace_hdl_t *dtp, const char *option, dtrace_optval_t *value);

/* ---- Stability ---- */

typedef uint8_t dtrace_stability_t;
typedef uint8_t dtrace_class_t;

#define DTRACE_STABILITY_INTERNAL 0
#define DTRACE_STABILITY_PRIVATE 1
#define DTRACE_STABILITY_OBSOLETE 2
#define DTRACE_STABILITY_EXTERNAL 3
#define DTRACE_STABILITY_UNSTABLE 4
#define DTRACE_STABILITY_EVOLVING 5
#define DTRACE_STABILITY_STABLE 6
#define DTRACE_STABILITY_STANDARD 7
#define DTRACE_STABILITY_MAX 7

#define DTRACE_CLASS_UNKNOWN 0
#define DTRACE_CLASS_CPU 1
#define DTRACE_CLASS_PLATFORM 2
#define DTRACE_CLASS_GROUP 3
#define DTRACE_CLASS_ISA 4
#define DTRACE_CLASS_COMMON 5
#define DTRACE_CLASS_MAX 5

typedef struct dtrace_attribute {
    dtrace_stability_t dtat_name;
    dtrace_stability_t dtat_data;
    dtrace_class_t dtat_class;
} dtrace_attribute_t;

/* NULL if the number is out of range. */
const char *dtrace_stability_name(dtrace_stability_t stability);
const char *dtrace_class_name(dtrace_class_t dependency);

/* ---- Probes ---- */

typedef uint32_t dtrace_id_t;
typedef uint32_t dtrace_epid_t;

#define DTRACE_IDNONE 0
#define DTRACE_EPIDNONE 0
#define DTRACE_CPUALL (-1)

#define DTRACE_PROVNAMELEN 64
#define DTRACE_MODNAMELEN 64
#define DTRACE_FUNCNAMELEN 192
#define DTRACE_NAMELEN 64
#define DTRACE_FULLNAMELEN (DTRACE_PROVNAMELEN + DTRACE_MODNAMELEN + DTRACE_FUNCNAMELEN + DTRACE_NAMELEN + 4)
#define DTRACE_DESC2STR_MAX 1024

/* The field that a description's last part stands for. */
typedef enum dtrace_probespec {
    DTRACE_PROBESPEC_NONE = -1,
    DTRACE_PROBESPEC_PROVIDER = 0,
    DTRACE_PROBESPEC_MOD,
    DTRACE_PROBESPEC_FUNC,
    DTRACE_PROBESPEC_NAME
} dtrace_probespec_t;

/* A name that is too long for its field is cut. */
typedef struct dtrace_probedesc {
    dtrace_id_t dtpd_id;
    char dtpd_provider[DTRACE_PROVNAMELEN];
    char dtpd_mod[DTRACE_MODNAMELEN];
    char dtpd_func[DTRACE_FUNCNAMELEN];
    char dtpd_name[DTRACE_NAMELEN];
} dtrace_probedesc_t;

/* Returns 0 to go on; any other value ends the iteration and is its result. */
typedef int dtrace_probe_f(dtrace_hdl_t *dtp, const dtrace_probedesc_t *probe, void *arg);

/* Calls `func` for each probe that `pattern` matches, or for every probe if it is NULL. No match is an error. */
int dtrace_probe_iter(dtrace_hdl_t *dtp, const dtrace_probedesc_t *pattern, dtrace_probe_f *func, void *arg);
int dtrace_str2desc(dtrace_hdl_t *dtp, dtrace_probespec_t spec, const char *string, dtrace_probedesc_t *desc);
int dtrace_id2desc(dtrace_hdl_t *dtp, dtrace_id_t id, dtrace_probedesc_t *desc);
char *dtrace_desc2str(const dtrace_probedesc_t *desc, char *buffer, size_t size);

/* Write "module`function+0x1c" and return its length, as snprintf does. */
int dtrace_addr2str(dtrace_hdl_t *dtp, uint64_t address, char *buffer, int size);
int dtrace_uaddr2str(dtrace_hdl_t *dtp, pid_t pid, uint64_t address, char *buffer, int size);

/* ---- Programs ---- */

#define DTRACE_C_DIFV 0x0001   /* print the DIF on stderr */
#define DTRACE_C_EMPTY 0x0002  /* an empty program is no error */
#define DTRACE_C_ZDEFS 0x0004  /* nor is a description that matches no probe */
#define DTRACE_C_EATTR 0x0008  /* hold the program to the option amin */
#define DTRACE_C_CPP 0x0010    /* run cpp on a file first */
#define DTRACE_C_KNODEF 0x0020 /* accepted, with no effect */
#define DTRACE_C_UNODEF 0x0040 /* likewise */
#define DTRACE_C_PSPEC 0x0080  /* a name that could be a type or a probe is a probe */
#define DTRACE_C_ETAGS 0x0100  /* put error tags in messages */
#define DTRACE_C_ARGREF 0x0200 /* an unused macro argument is no error */
#define DTRACE_C_DEFARG 0x0800 /* a missing macro argument is 0 or "" */
#define DTRACE_C_NOLIBS 0x1000 /* leave out the D libraries */
#define DTRACE_C_CTL 0x2000    /* only apply the option pragmas */
#define DTRACE_C_MASK 0x3bff

typedef struct dtrace_prog dtrace_prog_t;

typedef struct dtrace_proginfo {
    dtrace_attribute_t dpi_descattr;
    dtrace_attribute_t dpi_stmtattr;
    uint_t dpi_aggregates;
    uint_t dpi_recgens;
    uint_t dpi_matches;
    uint_t dpi_speculations;
} dtrace_proginfo_t;

/* argv[0] is the macro $0. The handle owns the program. */
dtrace_prog_t *dtrace_program_strcompile(dtrace_hdl_t *dtp, const char *source, dtrace_probespec_t spec, uint_t flags,
                                         int argc, char *const argv[]);
dtrace_prog_t *dtrace_program_fcompile(dtrace_hdl_t *dtp, FILE *source, uint_t flags, int argc, char *const argv[]);
/* Enables the program's probes, before dtrace_go. `info` may be NULL. */
int dtrace_program_exec(dtrace_hdl_t *dtp, dtrace_prog_t *program, dtrace_proginfo_t *info);
/* All but dpi_matches, with nothing enabled. */
void dtrace_program_info(dtrace_hdl_t *dtp, dtrace_prog_t *program, dtrace_proginfo_t *info);
/* Writes the C header for the providers defined so far. `name` gives its include guard, and may be NULL. */
int dtrace_program_header(dtrace_hdl_t *dtp, FILE *out, const char *name);

/* ---- Processes in the guest ---- */

struct ps_prochandle;

/* Both come before dtrace_go. The first process is $target. A created one runs `file` with `argv`. */
struct ps_prochandle *dtrace_proc_create(dtrace_hdl_t *dtp, const char *file, char *const *argv);
struct ps_prochandle *dtrace_proc_grab(dtrace_hdl_t *dtp, pid_t pid, int flags);
/* After dtrace_go: the guest stands still until each created process is continued, or the consumer first waits. */
void dtrace_proc_continue(dtrace_hdl_t *dtp, struct ps_prochandle *process);
void dtrace_proc_release(dtrace_hdl_t *dtp, struct ps_prochandle *process);

/* ---- Records ---- */

typedef uint16_t dtrace_actkind_t;

#define DTRACEACT_NONE 0
#define DTRACEACT_DIFEXPR 1
#define DTRACEACT_EXIT 2
#define DTRACEACT_PRINTF 3
#define DTRACEACT_PRINTA 4
#define DTRACEACT_LIBACT 5
#define DTRACEACT_TRACEMEM 6
#define DTRACEACT_TRACEMEM_DYNSIZE 7
#define DTRACEACT_PROC 0x0100
#define DTRACEACT_USTACK 0x0101
#define DTRACEACT_JSTACK 0x0102
#define DTRACEACT_USYM 0x0103
#define DTRACEACT_UMOD 0x0104
#define DTRACEACT_UADDR 0x0105
#define DTRACEACT_PROC_DESTRUCTIVE 0x0200
#define DTRACEACT_STOP 0x0201
#define DTRACEACT_RAISE 0x0202
#define DTRACEACT_SYSTEM 0x0203
#define DTRACEACT_FREOPEN 0x0204
#define DTRACEACT_KERNEL 0x0400
#define DTRACEACT_STACK 0x0401
#define DTRACEACT_SYM 0x0402
#define DTRACEACT_MOD 0x0403
#define DTRACEACT_KERNEL_DESTRUCTIVE 0x0500
#define DTRACEACT_BREAKPOINT 0x0501
#define DTRACEACT_PANIC 0x0502
#define DTRACEACT_CHILL 0x0503
#define DTRACEACT_SPECULATIVE 0x0600
#define DTRACEACT_SPECULATE 0x0601
#define DTRACEACT_COMMIT 0x0602
#define DTRACEACT_DISCARD 0x0603
#define DTRACEACT_AGGREGATION 0x0700
#define DTRACEAGG_COUNT 0x0701
#define DTRACEAGG_MIN 0x0702
#define DTRACEAGG_MAX 0x0703
#define DTRACEAGG_AVG 0x0704
#define DTRACEAGG_SUM 0x0705
#define DTRACEAGG_STDDEV 0x0706
#define DTRACEAGG_QUANTIZE 0x0707
#define DTRACEAGG_LQUANTIZE 0x0708
#define DTRACEAGG_LLQUANTIZE 0x0709

#define DTRACEACT_CLASS(kind) ((kind)&0xff00)
#define DTRACEACT_ISAGG(kind) (DTRACEACT_CLASS(kind) == DTRACEACT_AGGREGATION)
#define DTRACEACT_ISPRINTFLIKE(kind)                                                                                   \
    ((kind) == DTRACEACT_PRINTF || (kind) == DTRACEACT_PRINTA || (kind) == DTRACEACT_SYSTEM ||                         \
     (kind) == DTRACEACT_FREOPEN)

#define DTRACE_USTACK_NFRAMES(arg) ((uint32_t)(arg))
#define DTRACE_USTACK_STRSIZE(arg) ((uint32_t)((arg) >> 32))

typedef struct dtrace_recdesc {
    dtrace_actkind_t dtrd_action;
    uint32_t dtrd_size;
    uint32_t dtrd_offset;
    uint16_t dtrd_alignment;
    uint16_t dtrd_format; /* not 0 if the action has a format string */
    uint64_t dtrd_arg;
    uint64_t dtrd_uarg;
} dtrace_recdesc_t;

typedef struct dtrace_eprobedesc {
    dtrace_epid_t dtepd_epid;
    dtrace_id_t dtepd_probeid;
    uint64_t dtepd_uarg;
    uint32_t dtepd_size;
    int dtepd_nrecs;
    __extension__ dtrace_recdesc_t dtepd_rec[];
} dtrace_eprobedesc_t;

typedef enum dtrace_flowkind {
    DTRACEFLOW_ENTRY,
    DTRACEFLOW_RETURN,
    DTRACEFLOW_NONE
} dtrace_flowkind_t;

typedef struct dtrace_probedata {
    dtrace_hdl_t *dtpda_handle;
    dtrace_eprobedesc_t *dtpda_edesc;
    dtrace_probedesc_t *dtpda_pdesc;
    processorid_t dtpda_cpu;
    char *dtpda_data; /* the firing, to which dtrd_offset is added; in a record callback, that record */
    dtrace_flowkind_t dtpda_flow;
    const char *dtpda_prefix;
    int dtpda_indent;
    uint64_t dtpda_timestamp;
} dtrace_probedata_t;

#define DTRACE_CONSUME_ERROR (-1)
#define DTRACE_CONSUME_THIS 0 /* the library prints it */
#define DTRACE_CONSUME_NEXT 1 /* it is skipped */
#define DTRACE_CONSUME_ABORT 2

typedef int dtrace_consume_probe_f(const dtrace_probedata_t *data, void *arg);
/* Called for each record of a firing, and then with NULL. */
typedef int dtrace_consume_rec_f(const dtrace_probedata_t *data, const dtrace_recdesc_t *record, void *arg);

/* ---- Running ---- */

#define DTRACE_STATUS_NONE 0
#define DTRACE_STATUS_OKAY 1
#define DTRACE_STATUS_EXITED 2 /* exit(), the end of the processes or of the guest, or the timeout */
#define DTRACE_STATUS_FILLED 3
#define DTRACE_STATUS_STOPPED 4

typedef enum dtrace_workstatus {
    DTRACE_WORKSTATUS_ERROR = -1,
    DTRACE_WORKSTATUS_OKAY,
    DTRACE_WORKSTATUS_DONE
} dtrace_workstatus_t;

/* Boots or restores the guest and fires BEGIN. From then on the guest runs on a thread of the library. */
int dtrace_go(dtrace_hdl_t *dtp);
/* Stops the guest for good and fires END. */
int dtrace_stop(dtrace_hdl_t *dtp);
/* Returns when there is work, on a signal, or after a second. */
void dtrace_sleep(dtrace_hdl_t *dtp);
/* A DTRACE_STATUS_ value, or -1. A consumer that spends `deadman` (30 s) outside the library without it is halted. */
int dtrace_status(dtrace_hdl_t *dtp);
/* The callbacks may be NULL. With `out` NULL the text goes to the buffered handler. */
int dtrace_consume(dtrace_hdl_t *dtp, FILE *out, dtrace_consume_probe_f *on_probe, dtrace_consume_rec_f *on_record,
                   void *arg);
/* dtrace_status and then dtrace_consume. */
dtrace_workstatus_t dtrace_work(dtrace_hdl_t *dtp, FILE *out, dtrace_consume_probe_f *on_probe,
                                dtrace_consume_rec_f *on_record, void *arg);

/* ---- Aggregations ---- */

typedef uint32_t dtrace_aggid_t;
typedef int64_t dtrace_aggvarid_t;

#define DTRACE_AGGIDNONE 0
#define DTRACE_AGGVARIDNONE 0
#define DTRACE_AGD_PRINTED 0x1 /* a printa() has printed it */

/* A value is int64_t words: one for count, sum, min and max; count and sum for avg; buckets for quantize. */
#define DTRACE_QUANTIZE_NBUCKETS 127
#define DTRACE_QUANTIZE_ZEROBUCKET 63
#define DTRACE_QUANTIZE_BUCKETVAL(bucket)                                                                              \
    ((bucket) < 63 ? -(INT64_C(1) << (62 - (bucket))) : (bucket) == 63 ? 0 : INT64_C(1) << ((bucket)-64))

/* The first word of lquantize's and llquantize's value holds their parameters; the buckets follow. */
#define DTRACE_LQUANTIZE_STEP(word) ((uint16_t)((uint64_t)(word) >> 48))
#define DTRACE_LQUANTIZE_LEVELS(word) ((uint16_t)((uint64_t)(word) >> 32))
#define DTRACE_LQUANTIZE_BASE(word) ((int32_t)(word))
#define DTRACE_LLQUANTIZE_FACTOR(word) ((uint16_t)((uint64_t)(word) >> 48))
#define DTRACE_LLQUANTIZE_LOW(word) ((uint16_t)((uint64_t)(word) >> 32))
#define DTRACE_LLQUANTIZE_HIGH(word) ((uint16_t)((uint64_t)(word) >> 16))
#define DTRACE_LLQUANTIZE_NSTEP(word) ((uint16_t)(word))

/* The first record is the variable's id, the last is the value, and the keys lie between. */
typedef struct dtrace_aggdesc {
    char *dtagd_name;
    dtrace_aggvarid_t dtagd_varid;
    int dtagd_flags;
    dtrace_aggid_t dtagd_id;
    dtrace_epid_t dtagd_epid;
    uint32_t dtagd_size;
    int dtagd_nrecs;
    __extension__ dtrace_recdesc_t dtagd_rec[];
} dtrace_aggdesc_t;

typedef struct dtrace_aggdata {
    dtrace_hdl_t *dtada_handle;
    dtrace_aggdesc_t *dtada_desc;
    dtrace_eprobedesc_t *dtada_edesc; /* NULL: an entry is not tied to one probe */
    dtrace_probedesc_t *dtada_pdesc;  /* likewise */
    char *dtada_data;                 /* valid until the callback returns */
    uint64_t dtada_normal;
    size_t dtada_size;
} dtrace_aggdata_t;

#define DTRACE_AGGWALK_ERROR (-1)
#define DTRACE_AGGWALK_NEXT 0
#define DTRACE_AGGWALK_ABORT 1
#define DTRACE_AGGWALK_CLEAR 2
#define DTRACE_AGGWALK_NORMALIZE 3 /* by the dtada_normal that the callback has set */
#define DTRACE_AGGWALK_DENORMALIZE 4
#define DTRACE_AGGWALK_REMOVE 5

typedef int dtrace_aggregate_f(const dtrace_aggdata_t *entry, void *arg);
typedef int dtrace_aggregate_walk_f(dtrace_hdl_t *dtp, dtrace_aggregate_f *func, void *arg);

/* Brings the aggregations that the other calls see up to the guest's present. */
int dtrace_aggregate_snap(dtrace_hdl_t *dtp);
void dtrace_aggregate_clear(dtrace_hdl_t *dtp);
/* Prints those that no printa() has printed, in the order of `walk`: one of the walks below, or NULL. */
int dtrace_aggregate_print(dtrace_hdl_t *dtp, FILE *out, dtrace_aggregate_walk_f *walk);

dtrace_aggregate_walk_f dtrace_aggregate_walk;
dtrace_aggregate_walk_f dtrace_aggregate_walk_sorted; /* as the aggsort options say */
dtrace_aggregate_walk_f dtrace_aggregate_walk_keysorted;
dtrace_aggregate_walk_f dtrace_aggregate_walk_valsorted;
dtrace_aggregate_walk_f dtrace_aggregate_walk_keyvarsorted;
dtrace_aggregate_walk_f dtrace_aggregate_walk_valvarsorted;
dtrace_aggregate_walk_f dtrace_aggregate_walk_keyrevsorted;
dtrace_aggregate_walk_f dtrace_aggregate_walk_valrevsorted;
dtrace_aggregate_walk_f dtrace_aggregate_walk_keyvarrevsorted;
dtrace_aggregate_walk_f dtrace_aggregate_walk_valvarrevsorted;

/* ---- Handlers ---- */

#define DTRACE_HANDLE_ABORT (-1)
#define DTRACE_HANDLE_OK 0

#define DTRACEFLT_UNKNOWN 0
#define DTRACEFLT_BADADDR 1
#define DTRACEFLT_BADALIGN 2
#define DTRACEFLT_ILLOP 3
#define DTRACEFLT_DIVZERO 4
#define DTRACEFLT_NOSCRATCH 5
#define DTRACEFLT_KPRIV 6
#define DTRACEFLT_UPRIV 7
#define DTRACEFLT_TUPOFLOW 8
#define DTRACEFLT_BADSTACK 9
#define DTRACEFLT_LIBRARY 1000

typedef struct dtrace_errdata {
    dtrace_hdl_t *dteda_handle;
    dtrace_eprobedesc_t *dteda_edesc;
    dtrace_probedesc_t *dteda_pdesc;
    processorid_t dteda_cpu;
    int dteda_action;
    int dteda_offset;
    int dteda_fault;
    uint64_t dteda_addr;
    const char *dteda_msg;
} dtrace_errdata_t;

typedef enum dtrace_dropkind {
    DTRACEDROP_PRINCIPAL,
    DTRACEDROP_AGGREGATION,
    DTRACEDROP_DYNAMIC,
    DTRACEDROP_DYNRINSE,
    DTRACEDROP_DYNDIRTY,
    DTRACEDROP_SPEC,
    DTRACEDROP_SPECBUSY,
    DTRACEDROP_SPECUNAVAIL,
    DTRACEDROP_STKSTROVERFLOW,
    DTRACEDROP_DBLERROR,
    DTRACEDROP_CUTSTRING, /* these two are vdtrace's own: a limit has cut a value short */
    DTRACEDROP_CUTSTACK
} dtrace_dropkind_t;

typedef struct dtrace_dropdata {
    dtrace_hdl_t *dtdda_handle;
    processorid_t dtdda_cpu;
    dtrace_dropkind_t dtdda_kind;
    uint64_t dtdda_drops;
    uint64_t dtdda_total;
    const char *dtdda_msg;
} dtrace_dropdata_t;

#define DTRACE_BUFDATA_AGGKEY 0x1
#define DTRACE_BUFDATA_AGGVAL 0x2
#define DTRACE_BUFDATA_AGGFORMAT 0x4
#define DTRACE_BUFDATA_AGGLAST 0x8

typedef struct dtrace_bufdata {
    dtrace_hdl_t *dtbda_handle;
    const char *dtbda_buffered;
    dtrace_probedata_t *dtbda_probe;       /* NULL outside a firing */
    const dtrace_recdesc_t *dtbda_recdesc; /* likewise */
    const dtrace_aggdata_t *dtbda_aggdata; /* NULL: an aggregation's text comes whole */
    uint32_t dtbda_flags;
} dtrace_bufdata_t;

typedef struct dtrace_setoptdata {
    dtrace_hdl_t *dtsda_handle;
    const dtrace_probedata_t *dtsda_probe;
    const char *dtsda_option;
    dtrace_optval_t dtsda_oldval;
    dtrace_optval_t dtsda_newval;
} dtrace_setoptdata_t;

typedef int dtrace_handle_err_f(const dtrace_errdata_t *data, void *arg);
typedef int dtrace_handle_drop_f(const dtrace_dropdata_t *data, void *arg);
typedef int dtrace_handle_buffered_f(const dtrace_bufdata_t *data, void *arg);
typedef int dtrace_handle_setopt_f(const dtrace_setoptdata_t *data, void *arg);
/* `message` is NULL when the process has exited. */
typedef void dtrace_handle_proc_f(struct ps_prochandle *process, const char *message, void *arg);

/* With no handler for them, a fault or a drop fails the call that finds it. */
int dtrace_handle_err(dtrace_hdl_t *dtp, dtrace_handle_err_f *handler, void *arg);
int dtrace_handle_drop(dtrace_hdl_t *dtp, dtrace_handle_drop_f *handler, void *arg);
int dtrace_handle_buffered(dtrace_hdl_t *dtp, dtrace_handle_buffered_f *handler, void *arg);
int dtrace_handle_setopt(dtrace_hdl_t *dtp, dtrace_handle_setopt_f *handler, void *arg);
int dtrace_handle_proc(dtrace_hdl_t *dtp, dtrace_handle_proc_f *handler, void *arg);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
