/* What the tracer follows in the guest for itself, whatever probes are enabled. Each starts once there is a machine.
 * A function named go_back forgets what has not happened yet, when the machine has gone back in time. */
#pragma once

#include "os/linux/linux.h"

/* ---- Panics and oopses (crashes.c) ---- */

struct crashes *crashes_create(void);
void crashes_destroy(struct crashes *crashes);
void crashes_attach(struct probes *probes, enum probes_stage stage);
void crashes_go_back(struct crashes *crashes);
/* Warns of a report that the run's end has cut short. */
void crashes_report(struct probes *probes);

/* ---- Guests that are hung (hangs.c) ---- */

void hangs_watch(struct probes *probes);
void hangs_go_back(struct hangs *hangs);
void hangs_destroy(struct hangs *hangs);

/* ---- The kernel's changes to its own text (patching.c) ---- */

struct patching *patching_create(void);
void patching_destroy(struct patching *patching);
void patching_attach(struct probes *probes, enum probes_stage stage);

/* ---- Modules that come and go (modules.c) ---- */

void modules_attach(struct probes *probes, enum probes_stage stage);

/* ---- BPF's programs (bpf.c) ---- */

void bpf_attach(struct probes *probes);
/* This is os.generated_symbol. */
struct probes_symbol bpf_symbol(struct probes *probes, uint64_t address);

/* ---- Time on a CPU (run_times.c) ---- */

struct run_times *run_times_create(void);
void run_times_destroy(struct run_times *times);
/* A clause reads vinstrs, so every thread is followed from the start of tracing. */
void run_times_need_instructions(struct probes *probes);
bool run_times_count_instructions(struct probes *probes);
void run_times_attach(struct probes *probes);
void run_times_go_back(struct probes *probes);

/* D's vtimestamp and vinstrs. */
struct run_amounts {
    uint64_t time, instructions;
};

/* Context switches are followed from the first call on. */
struct run_amounts run_times_of_current(struct firing *firing);

/* ---- Who is who (lives.c) ---- */

struct lives *lives_create(void);
void lives_destroy(struct lives *lives);
/* For a clause that calls progenyof(): from now on, or from when there is a machine, every fork is noted. */
void lives_need_ancestry(struct probes *probes);
bool lives_follow_ancestry(struct probes *probes);
void lives_attach(struct probes *probes);
void lives_go_back(struct probes *probes);
/* To progenyof(), this pid means the first process that has it. */
void lives_note_target(struct probes *probes, uint32_t pid);
/* No two threads have the same key, and a thread keeps its own through execve. */
uint64_t lives_thread_key(struct firing *firing);
/* Whether the current process is `pid`, or was forked by it or by its progeny. */
bool lives_descends_from(struct firing *firing, uint32_t pid);

/* ---- The ends of processes (process_ends.c) ---- */

void process_ends_attach(struct probes *probes);
void process_ends_go_back(struct probes *probes);
/* These three serve probes_watch_process, probes_process_exists and probes_process_was_seen. */
void process_ends_watch(struct probes *probes, uint32_t pid);
bool process_ends_exists(struct probes *probes, uint32_t pid);
bool process_ends_was_seen(struct probes *probes, uint32_t pid);
/* At LINUX_FN_TASK_LEAVES_MEMORY: whether the whole process is ending. Threads that exit together may all be told so.
 */
bool process_ends_now(struct firing *firing);
