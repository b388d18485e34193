/*
 * A stub for gdb. It never runs the machine: it says where the session is to run it, and hears how that has gone.
 *
 *     debugger_open      as early as can be, so that gdb has someone to talk to
 *     debugger_prepare   once there is a machine; from here on it takes notes
 *     debugger_attach    where gdb is to find the guest
 *     again and again:
 *         debugger_serve, while debugger_holds_guest
 *         a run up to debugger_goal, and debugger_follow
 *     debugger_let_go    when the run ends
 *     debugger_close
 *
 * A new future that gdb starts shows in vm_future_number after debugger_serve.
 */
#pragma once

#include "probes/probes.h"

struct debugger;

/* What it points to outlives the debugger. */
struct debugger_host {
    struct vm *vm;
    const struct vm_config *config;
    struct probes *probes;
    struct kernel_image *kernel;

    void *context;
    /* Tells the user why a request has failed, which the protocol cannot. */
    void (*complain)(void *context, const char *message);
    /* Appends a vCPU's kernel stack. */
    void (*describe_stack)(void *context, uint32_t cpu, struct text *out);
};

/* `where` is "-", or the path of a socket to make. */
struct debugger *debugger_open(const char *where, struct error *err);
/* Takes gdb's points out of the machine. */
void debugger_let_go(struct debugger *debugger);
/* If gdb waits for the guest, it hears of an exit with this status. */
void debugger_close(struct debugger *debugger, uint8_t status);

/* The descriptor on which gdb's requests come, or -1 until it has connected. */
int debugger_descriptor(const struct debugger *debugger);

void debugger_prepare(struct debugger *debugger, const struct debugger_host *host);
/* gdb finds the guest at `place`, or with NULL at the crash that has been noted. */
void debugger_attach(struct debugger *debugger, const struct vm_moment *place);

/* ---- Notes, from the machine's hooks or right after a run. Each stops a guest that runs for gdb. ---- */

void debugger_note_crash(struct debugger *debugger, const char *title);
void debugger_note_breakpoint(struct debugger *debugger, const char *message);
void debugger_note_module(struct debugger *debugger);
/* A new future has begun where the machine stands. */
void debugger_forget_future(struct debugger *debugger);

/* ---- Turns ---- */

bool debugger_holds_guest(const struct debugger *debugger);
/* Whether requests have been received that debugger_serve has yet to see. */
bool debugger_has_work(const struct debugger *debugger);

enum debugger_presence {
    DEBUGGER_STAYS,
    DEBUGGER_DETACHED, /* the guest is to go on */
    DEBUGGER_KILLED,
    DEBUGGER_VANISHED,
    DEBUGGER_FAILED, /* `err` says why */
};

/* Answers what gdb has sent, without waiting. Once gdb has left, only the last two steps remain. */
enum debugger_presence debugger_serve(struct debugger *debugger, struct error *err);

/* Where the next run must end, or NULL. */
const struct vm_moment *debugger_goal(const struct debugger *debugger);
enum debugger_presence debugger_follow(struct debugger *debugger, enum vm_stop stop, struct error *err);
