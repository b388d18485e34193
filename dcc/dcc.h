/*
 * The D compiler: text in, dif/program.h's structs out. It knows no kernel and no probe of its own, and asks its host
 * for both through `struct dcc_host`, only when a script needs the answer.
 */
#pragma once

#include <dtrace.h>

#include "base/error.h"
#include "base/text.h"

#define DCC_MAX_SOURCE (16 * MIB)
#define DCC_MAX_NESTING 1000
#define DCC_MAX_PROBE_ARGS 64

struct btf;
struct dcc;
struct dif_dialect;
struct dif_program;

/* The BTF must outlive the compiler. Id 0 is void. */
struct dcc_btf_type {
    const struct btf *btf;
    uint32_t id;
};

/* A probe description with its macro variables expanded. No field is NULL, and an empty one matches anything. */
struct dcc_probe_desc {
    const char *provider, *module, *function, *name;
    uint32_t id; /* not 0 if the script gave a probe's number instead */
};

/* The types of args[]; the count is 0 if the provider has none. Strings must stay valid until the next callback. */
struct dcc_probe_args {
    uint32_t count;
    struct dcc_probe_arg {
        uint32_t mapping;         /* which of the probe's native arguments this is */
        struct dcc_btf_type type; /* the native type, if `btf` is set */
        const char *native;       /* or else its name in D: "struct file *" */
        const char *translated;   /* what args[] shows, through a translator: "psinfo_t *"; or NULL */
        uint32_t shape;           /* a digest of its type, for the probe to check: see dif/argument.h */
        const char *refusal;      /* why this one cannot be read, or NULL */
    } args[DCC_MAX_PROBE_ARGS];
};

struct dcc_local {
    uint16_t handle;
    uint32_t shape;           /* as in struct dcc_probe_arg; 0 if it is only known to be an integer or a pointer */
    struct dcc_btf_type type; /* unless the shape is 0 */
};

struct dcc_symbol {
    uint64_t address;
    uint64_t size;            /* or the distance to the next symbol; 0 if it is unknown */
    struct dcc_btf_type type; /* `btf` is NULL if it is unknown */
    bool function;
    bool per_cpu; /* `address` is an offset into each CPU's area, for the dialect's percpu() */
    bool late;    /* `address` is only a handle, from which the dialect's __module_address() gets it at each use */
};

enum dcc_match {
    DCC_MATCH_SOME,    /* some probe matches, or may once a module or a library is loaded */
    DCC_MATCH_NONE,    /* `err` may hold a hint for the next line: "did you mean syscall::openat:entry?" */
    DCC_MATCH_BAD_PID, /* for this one and the next, `err` says why */
    DCC_MATCH_FAILED,
};

enum dcc_type_kind {
    DCC_TYPE_PLAIN, /* a typedef or a base type */
    DCC_TYPE_STRUCT,
    DCC_TYPE_UNION,
    DCC_TYPE_ENUM,
};

/* The options that bear on compiling. They are read again after each pragma. Strings are borrowed. */
struct dcc_settings {
    uint32_t flags;                 /* DTRACE_C_* that options ask for, added to the source's own */
    uint32_t strsize, jstackframes; /* 0 for the default */
    const char *amin, *version;     /* as the user wrote them, or NULL */
    const char *cpp_path;           /* NULL for "cpp" */
    bool cpp_headers;               /* -H */
    struct dcc_strings {
        char *const *items;
        size_t count;
    } defines, undefines, include_dirs, library_dirs;
    const char *system_library_dir; /* where the D libraries of dcc/lib/ and os/ are installed */
};

/* Any callback but `settings` and `dialect` may be NULL, and then finds nothing. */
struct dcc_host {
    void *context;

    /* `settings` arrives zeroed. */
    void (*settings)(void *context, struct dcc_settings *settings);
    /* Gives the built-ins of the guest's OS. It is asked often, since the answer may change when `match` opens a guest.
     */
    const struct dif_dialect *(*dialect)(void *context);
    /* #pragma D option. `value` is NULL if there is no '='. */
    bool (*set_option)(void *context, const char *name, const char *value, struct error *err);
    /* $target, $pid, $ppid, $pgid, $sid, $uid, $euid, $gid, $egid, $projid, $taskid. False if it is not defined. */
    bool (*macro)(void *context, const char *name, int64_t *value);

    /* `attributes` arrives as Stable/Stable/Common, to be lowered to those of the matching probes' names. */
    enum dcc_match (*match)(void *context, const struct dcc_probe_desc *desc, dtrace_attribute_t *attributes,
                            struct error *err);
    /* Optional. For a description that matches nothing: the function that does that job in this guest, or NULL. */
    const char *(*successor)(void *context, const struct dcc_probe_desc *desc);
    /* Optional. A description that matches nothing has been let pass. */
    void (*passed_over)(void *context, const struct dcc_probe_desc *desc);
    /* Asked only if a clause uses args[]. False, with the cause, if the matching probes do not agree on types. */
    bool (*probe_args)(void *context, const struct dcc_probe_desc *desc, struct dcc_probe_args *args,
                       struct error *err);
    /* Gives locals.NAME, or false with the cause. */
    bool (*local)(void *context, const struct dcc_probe_desc *desc, const char *name, struct dcc_local *local,
                  struct error *err);

    /*
     * In these three `scope` is what stood before the last backquote: "" for the kernel and its modules, a module,
     * or with `user` an object of $target's or "pid123`libc.so.6". `pid123` alone is the process's executable.
     * False if there is none; `err`, which arrives empty, may then give a cause ("the kernel has no BTF").
     */
    bool (*symbol)(void *context, const char *scope, const char *name, bool user, struct dcc_symbol *symbol,
                   struct error *err);
    /* Prefers a definition to a forward declaration. */
    bool (*type)(void *context, const char *scope, const char *name, enum dcc_type_kind kind, bool user,
                 struct dcc_btf_type *type, struct error *err);
    /* The core kernel's types, for its enumerators; NULL if it has none. */
    const struct btf *(*kernel_btf)(void *context);
};

struct dcc_source {
    struct span text;
    const char *path;        /* of a script; NULL for a program on the command line */
    dtrace_probespec_t spec; /* what a description's last field stands for */
    uint32_t flags;          /* DTRACE_C_*; DTRACE_C_DIFV is left to the caller */
    int argc;                /* argv[0] is $0 */
    char *const *argv;
};

struct dcc_result {
    struct dif_program *program; /* the compiler's, until it is destroyed */
    dtrace_attribute_t description_attributes, statement_attributes;
};

/* The host's table is copied. Declarations and variables last from one program to the next. */
struct dcc *dcc_create(const struct dcc_host *host);
void dcc_destroy(struct dcc *dcc);

/*
 * On failure the message reads as follows, with the tag only under DTRACE_C_ETAGS. The caller puts DTrace's
 * "failed to compile script PATH: " or "invalid probe specifier TEXT: " in front. As in DTrace, a program with no
 * path has "in predicate: " or "in action list: " in place of the line.
 *
 *     [D_IDENT_UNDEF] line 3: failed to resolve exename: Unknown variable name
 *         3 |     trace(exename);
 *           |           ^
 *     did you mean 'execname'?
 */
bool dcc_compile(struct dcc *dcc, const struct dcc_source *source, struct dcc_result *result, struct error *err);

/*
 * Applies a source's option pragmas and does nothing else, so that they can choose the guest before its types are
 * read. Mistakes are left for dcc_compile to report, which does not set the same options of the same text again.
 */
void dcc_apply_options(struct dcc *dcc, const struct dcc_source *source);
/* Returns the text that would be compiled, after any preprocessor. It lasts as long as the compiler. */
const char *dcc_preprocess(struct dcc *dcc, const struct dcc_source *source, struct error *err);

/* The C header for the providers defined so far. `name` gives the include guard, and may be NULL. */
void dcc_write_header(struct dcc *dcc, const char *name, struct text *out);

/* Whether the options `amin` and `version` could take these values. */
bool dcc_parse_attributes(const char *text, dtrace_attribute_t *attributes);
bool dcc_version_is_known(const char *text);
