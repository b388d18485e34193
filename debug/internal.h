/*
 * The parts of the stub.
 *
 *     link.c, packet.c, request.c   bytes, packets and their syntax
 *     debugger.c                    its life, and the turns of the conversation
 *     commands.c                    what each request does; with registers.c, files.c and monitor.c
 *     points.c                      breakpoints and watchpoints
 *     motion.c, search.c            from a resumption to the next stop, forward and backward
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "debug/debugger.h"
#include "debug/link.h"
#include "debug/packet.h"
#include "debug/request.h"
#include "vmm/debugging.h"

/* Of two at one moment, gdb hears of the later in this list. */
enum stop_reason {
    STOP_NONE,
    STOP_INTERRUPTED,
    STOP_AT_BEGINNING, /* of the history */
    STOP_STEPPED,
    STOP_AT_POINT,
    STOP_MODULE,
    STOP_SCRIPT, /* breakpoint() */
    STOP_CRASH,
    STOP_FAULT, /* a crash, shown at the instruction that has faulted */
};

struct debug_stop {
    enum stop_reason reason;
    struct vm_moment moment;
    uint32_t cpu;
    enum gdb_point_kind point;
    uint64_t address;    /* of the point, or in its range */
    const char *message; /* for the user, or NULL */
};

struct debug_point {
    struct debugger *debugger;
    enum gdb_point_kind kind;
    uint64_t address, size;
    struct vm_watchpoint *watchpoint;
    bool is_removed; /* see points_sweep */
};

enum debug_motion {
    MOTION_NOT_ATTACHED,
    MOTION_HELD,
    MOTION_FORWARD,
    MOTION_TO_TIME,   /* until the timer fires */
    MOTION_TO_WINDOW, /* these two are a search's */
    MOTION_SCANNING,
    MOTION_TO_STOP, /* to the moment of `stop` */
};

/* Looks for the last event before `origin`, in one window after another. */
struct debug_search {
    struct vm_moment origin, start, end;
    uint64_t width; /* of a window in steps, while a vCPU is stepped through it */
    bool for_fault; /* the event is the vCPU's last arrival at the place of the crash */
    struct debug_stop found;
};

struct debug_crash {
    struct debug_stop stop; /* STOP_NONE once it has been dealt with */
    struct probes_fault fault;
};

/*
 * The thread that the user has selected. The protocol never names it, yet a monitor command and a step backward are
 * meant for it. gdb asks whether a thread lives before it selects it, and asks for the details only of one that it
 * lists.
 */
struct debug_selection {
    uint32_t cpu;
    uint32_t before_request;
    bool has_listed; /* since the last stop, so that gdb's choice of registers no longer tells */
};

struct debugger {
    struct debugger_host host;
    struct arena arena;

    struct gdb_link *link;
    bool is_own_child; /* gdb has started this process */
    struct text received, last_sent;
    size_t read_size; /* how much of `received` the reader has had */
    struct packet_reader reader;
    bool acknowledges, has_complained;
    enum debugger_presence presence;
    struct error failure;
    enum {
        OWES_NOTHING,
        OWES_STOP,
        OWES_MONITOR,
        OWES_KILL,
    } owes;

    uint32_t cpu; /* whose registers and memory are meant */
    struct debug_selection selection;
    uint64_t moving_thread; /* for a resumption that names none */
    bool is_physical;
    VEC(struct debug_point *) points;
    struct map file_names; /* by the address of a file's bytes */
    VEC(int) file_descriptors;

    enum debug_motion motion;
    struct vm_focus focus;
    bool is_backward;
    struct vm_moment goal; /* or VM_MOMENT_NEVER */
    struct vm_timer *timer;
    struct debug_search search;
    struct debug_stop stop;
    /* The emulator runs all vCPUs while gdb steps one alone. gdb hears of this event of another at its next resumption.
     */
    struct debug_stop missed;
    bool has_jumped; /* gdb still shows the place from before `monitor goto` */

    VEC(struct debug_stop) marks; /* events that a quiet replay does not repeat */
    struct debug_crash crash;
    struct vm_moment first_place; /* where gdb is yet to find the guest, or VM_MOMENT_NEVER */
    bool shows_fault;             /* the stop's vCPU shows the registers of `crash`, and not its own */
};

static inline struct vcpu *debugger_cpu(const struct debugger *debugger)
{
    return vm_cpu(debugger->host.vm, debugger->cpu);
}

static inline struct vcpu *debugger_selected_cpu(const struct debugger *debugger)
{
    return vm_cpu(debugger->host.vm, debugger->selection.cpu);
}

/* ---- debugger.c ---- */

void debugger_send(struct debugger *debugger, const struct text *payload);
/* Has gdb print it. That is possible only while it waits for the guest or a monitor command. */
void debugger_print(struct debugger *debugger, const char *text);

/* ---- commands.c ---- */

void commands_run(struct debugger *debugger, const struct gdb_request *request, const struct text *payload);
void commands_describe_stop(const struct debugger *debugger, struct text *reply);

/* ---- registers.c ---- */

/* The number that stands for all of them, in order. */
#define REGISTERS_ALL UINT64_MAX

void registers_describe(struct text *xml);
bool registers_read(struct debugger *debugger, uint64_t number, struct text *bytes, struct error *err);
bool registers_write(struct debugger *debugger, uint64_t number, const struct text *bytes, struct error *err);

/* ---- files.c ---- */

/* The name by which gdb can open the kernel, with its symbols. */
const char *files_kernel_name(struct debugger *debugger, struct error *err);
void files_list_modules(struct debugger *debugger, struct text *xml);
void files_close(struct debugger *debugger);

/* ---- monitor.c ---- */

/* Appends what the command prints. It may set the guest in motion. */
void monitor_run(struct debugger *debugger, const char *command, struct text *out);
/* The same when that motion has ended. */
void monitor_arrive(struct debugger *debugger, struct text *out);

/* ---- points.c ---- */

bool points_insert(struct debugger *debugger, const struct gdb_request *request, struct error *err);
void points_remove(struct debugger *debugger, const struct gdb_request *request);
/*
 * gdb removes all points at each stop, and one to step over it. So a removed point stays in the machine until this is
 * called, at a resumption of all vCPUs.
 */
void points_sweep(struct debugger *debugger, bool all);
/* False if the event is of a point that has been removed. */
bool points_still_want(const struct debugger *debugger, const struct debug_stop *event);
/* This is vm_debugger.arrived. */
void points_arrive(void *context, struct vcpu *cpu);

/* ---- motion.c ---- */

/* Takes an event that has happened just now. With `is_unwanted`, gdb has its point out for this step. */
void motion_note(struct debugger *debugger, struct debug_stop event, bool is_unwanted);
/* This is vm_debugger.stepped. */
void motion_step_done(void *context, struct vcpu *cpu);
void motion_resume(struct debugger *debugger, struct vm_focus focus, bool is_backward);
void motion_go_to_time(struct debugger *debugger, uint64_t time);
void motion_set(struct debugger *debugger, enum debug_motion motion, struct vm_moment goal);
/* Restores a checkpoint if it must, and sets out for `goal`. */
void motion_head_for(struct debugger *debugger, enum debug_motion motion, struct vm_moment goal);
void motion_go_to_stop(struct debugger *debugger, struct debug_stop stop);
/* The crash is to be shown at `place`, or with NULL where it was noted. */
void motion_show_crash(struct debugger *debugger, const struct debug_stop *place);
void motion_follow(struct debugger *debugger, enum vm_stop stop);
void motion_interrupt(struct debugger *debugger);
/* Takes all that gdb has put into the machine out again. */
void motion_end(struct debugger *debugger);

/* ---- search.c ---- */

void search_begin(struct debugger *debugger, struct vm_moment origin, bool for_fault);
void search_note(struct debugger *debugger, struct debug_stop event, bool is_unheard);
/* The machine has come to the goal of MOTION_TO_WINDOW or MOTION_SCANNING. */
void search_go_on(struct debugger *debugger);
