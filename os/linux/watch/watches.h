/* What the tracer follows in the guest for itself, whatever probes are enabled. Each starts once there is a machine. */
#pragma once

#include "probes/provider.h"

/* ---- Panics, oopses and starvation (crash.c) ---- */

struct crash_watch *crash_watch_create(void);
void crash_watch_destroy(struct crash_watch *watch);
void crash_watch_attach(struct probes *probes);
/* Called when tracing is armed and when it is disarmed. */
void crash_watch_starvation(struct probes *probes);
/* A clause of this firing has called panic(). */
void crash_on_request(struct firing *firing);

/* ---- The kernel's changes to its own text (patching.c) ---- */

struct patching *patching_create(void);
void patching_destroy(struct patching *patching);
void patching_attach(struct probes *probes, enum probes_stage stage);

/* ---- Modules that come and go (modules.c) ---- */

void modules_attach(struct probes *probes, enum probes_stage stage);

/* ---- Time on a CPU (run_times.c) ---- */

struct run_times *run_times_create(void);
void run_times_destroy(struct run_times *times);
/* D's vtimestamp. Context switches are followed from the first call on. */
uint64_t run_times_of_current(struct firing *firing);

/* ---- Who is who (lives.c) ---- */

struct lives *lives_create(void);
void lives_destroy(struct lives *lives);
/* For a clause that calls progenyof(): from now on, or from when there is a machine, every fork is noted. */
void lives_need_ancestry(struct probes *probes);
void lives_attach(struct probes *probes);
/* To progenyof(), this pid means the first process that has it. */
void lives_note_target(struct probes *probes, uint32_t pid);
/* No two threads have the same key, and a thread keeps its own through execve. */
uint64_t lives_thread_key(struct firing *firing);
/* Whether the current process is `pid`, or was forked by it or by its progeny. */
bool lives_descends_from(struct firing *firing, uint32_t pid);

/* ---- The ends of processes (providers/proc.c) ---- */

/* The function at whose entry an exiting task still has its memory, and no longer counts as live. */
#define EXITING_FUNCTION "exit_mm_release"

/* There: whether its whole process is ending. Threads that exit together may all be told so. */
bool linux_process_is_ending(struct firing *firing);
