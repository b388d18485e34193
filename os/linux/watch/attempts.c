#include "os/linux/watch/attempts.h"

#include <errno.h>
#include <linux/ptrace.h>
#include <signal.h>

#include "os/linux/watch/watches.h"
#include "vmm/emu/decode.h"
#include "vmm/x86.h"

#define TS_COMPAT 2
#define USER_CODE_32 0x23
#define MAX_WATCHES 2
/* A comparison with a constant between these, in the native gate, is that with the size of the table. */
#define LEAST_TABLE_SIZE 300
#define MOST_TABLE_SIZE 2000

/* In the kernel's order. */
enum call_check {
    CHECK_NONE,
    CHECK_DISPATCH,
    CHECK_PTRACE,
    CHECK_SECCOMP,
    CHECK_NEVER_PASSED, /* its ptracer emulates it */
};

struct open_attempt {
    struct attempt attempt;
    uint64_t thread;
    enum call_check last_check;
    bool begun; /* false for the return of a new task */
    bool dispatched;
    bool signalled; /* refused with SIGSYS, which leaves the number of the call where its result would be */
};

struct attempts {
    /* Most attempts end before the next begins, so the newest is not in the map. */
    struct open_attempts {
        struct map older; /* task_struct -> struct open_attempt */
        uint64_t task;    /* of the newest, or 0 */
        struct open_attempt newest;
    } open;
    const struct attempt_watch *watches[MAX_WATCHES];
    uint32_t watch_count;
    bool at_gates, at_detours, at_checks, at_ends;
};

struct attempts *attempts_create(void)
{
    return must_calloc(1, sizeof(struct attempts));
}

static void forget_open(struct attempts *attempts)
{
    MAP_FOREACH (entry, &attempts->open.older)
        free(entry->value);
    map_free(&attempts->open.older);
    attempts->open = (struct open_attempts){0};
}

void attempts_destroy(struct attempts *attempts)
{
    forget_open(attempts);
    free(attempts);
}

void attempts_unwatch(struct probes *probes, bool forget)
{
    struct attempts *const attempts = linux_of(&probes->guest)->attempts;
    if (forget)
        forget_open(attempts);
    *attempts = (struct attempts){.open = attempts->open};
}

bool attempts_see_all(const struct attempts *attempts)
{
    return attempts->at_gates;
}

#define FOR_WATCHES(watch, attempts)                                                                                   \
    for (const struct attempt_watch *const *watch = (attempts)->watches;                                               \
         watch < (attempts)->watches + (attempts)->watch_count; watch++)

/* ---- Reading a call ---- */

static void describe(struct attempt *attempt, uint64_t frame, const struct guest_regs *regs, bool ia32)
{
    const uint32_t number = (uint32_t)regs->orig_ax;
    attempt->abi = ia32 ? LINUX_ABI_IA32 : number - LINUX_X32_BIT < LINUX_X32_BIT ? LINUX_ABI_X32 : LINUX_ABI_NATIVE;
    attempt->number = (int32_t)number;
    attempt->frame = frame;
    linux_system_call_arguments(regs, attempt->abi, attempt->args);
}

/* For a call that is past its gate. A 64-bit process can make 32-bit calls too, which only its thread's status shows.
 */
static bool read_current(struct guest_view *view, struct attempt *attempt)
{
    struct guest_regs regs;
    uint64_t status;
    const uint64_t frame = linux_user_frame(view, &regs);
    if (frame)
        describe(attempt, frame, &regs,
                 linux_current_get(view, LINUX_TASK_THREAD_STATUS, &status) ? status & TS_COMPAT
                                                                            : (uint16_t)regs.cs == USER_CODE_32);
    return frame != 0;
}

/* Before Linux 5.11 these bits were among the thread's flags, at other places. */
static enum call_check last_check(struct guest_view *view)
{
    static const struct work_bits {
        uint8_t seccomp, ptrace, emulation;
        uint64_t dispatch_mask;
    } in_work = {0, 2, 3, 1 << 5}, in_flags = {8, 0, 6, 0};
    uint64_t work;
    if (!linux_current_get(view, LINUX_TASK_SYSCALL_WORK, &work))
        return CHECK_NONE;
    const struct work_bits *const bits =
        linux_fact(view->guest, LINUX_TASK_SYSCALL_WORK)->alternative ? &in_flags : &in_work;
    return work >> bits->emulation & 1  ? CHECK_NEVER_PASSED
           : work >> bits->seccomp & 1  ? CHECK_SECCOMP
           : work >> bits->ptrace & 1   ? CHECK_PTRACE
           : work & bits->dispatch_mask ? CHECK_DISPATCH
                                        : CHECK_NONE;
}

/* ---- Open attempts ---- */

static struct open_attempt *find_open(struct firing *firing)
{
    struct open_attempts *const all = &linux_of(firing->view.guest)->attempts->open;
    const uint64_t task = linux_current(&firing->view);
    struct open_attempt *const open = task && task == all->task ? &all->newest : map_get(&all->older, task);
    return open && open->thread == lives_thread_key(firing) ? open : NULL;
}

static void close_current(struct firing *firing)
{
    struct open_attempts *const all = &linux_of(firing->view.guest)->attempts->open;
    if (all->task == linux_current(&firing->view))
        all->task = 0;
    else if (all->older.count)
        free(map_remove(&all->older, linux_current(&firing->view)));
}

static void open_current(struct firing *firing, const struct open_attempt *model)
{
    struct open_attempts *const all = &linux_of(firing->view.guest)->attempts->open;
    close_current(firing);
    if (all->older.count == LINUX_MAX_PIDS)
        return;
    if (all->task)
        map_put(&all->older, all->task, memcpy(must_malloc(sizeof all->newest), &all->newest, sizeof all->newest));
    all->task = linux_current(&firing->view);
    all->newest = *model;
    all->newest.thread = lives_thread_key(firing);
}

bool attempt_is_untold(struct firing *firing, struct attempt *attempt)
{
    return !linux_of(firing->view.guest)->attempts->at_gates && !find_open(firing) &&
           read_current(&firing->view, attempt);
}

/* ---- Ends ---- */

/* The datum says whether only system calls come here. */
TRAP(on_end)
{
    const struct open_attempt *const open = find_open(firing);
    struct guest_regs regs;
    const uint64_t frame = open || datum ? linux_user_frame(&firing->view, &regs) : 0;
    if (!frame)
        return;
    FOR_WATCHES (watch, linux_of(firing->view.guest)->attempts) {
        if ((*watch)->ended && open && open->begun)
            (*watch)->ended(firing, &open->attempt, open->signalled ? -(uint64_t)ENOSYS : regs.ax);
        if ((*watch)->leaving && !(open && open->dispatched))
            (*watch)->leaving(firing, frame, &regs);
    }
    close_current(firing);
}

/* (exit code, message) */
TRAP(on_ptrace_stop)
{
    if (trap_argument(firing, 1) == PTRACE_EVENTMSG_SYSCALL_EXIT)
        on_end(firing, context, datum);
}

TRAP(on_new_task)
{
    open_current(firing, &(struct open_attempt){0});
}

/* The functions through which system calls come into the kernel. */
static const enum linux_fact gates[] = {LINUX_FN_NATIVE_GATE, LINUX_FN_INTERRUPT_GATE, LINUX_FN_OLD_INTERRUPT_GATE,
                                        LINUX_FN_FAST_GATE};

/*
 * The result must be read before a ptracer or a signal changes it. Where the kernel has inlined its way out, that is at
 * the first of the functions that may change it, or else when the gate returns.
 */
static void trap_ends(struct probes *probes)
{
    struct attempts *const attempts = linux_of(&probes->guest)->attempts;
    if (attempts->at_ends)
        return;
    attempts->at_ends = true;
    if (linux_trap(probes, LINUX_FN_CALL_EXIT, (struct trap){on_end, .datum = true}))
        return;
    const struct trap trap = {.run = on_end};
    linux_trap(probes, LINUX_FN_CALL_EXIT_WORK, trap);
    linux_trap(probes, LINUX_FN_PTRACE_CHECK, (struct trap){.run = on_ptrace_stop});
    for (size_t i = 0; i < ARRAY_LEN(gates); i++)
        linux_trap_exits(probes, gates[i], trap);
    linux_trap_exits(probes, LINUX_FN_TASK_FIRST_RETURN, trap);
    linux_trap(probes, LINUX_FN_TASK_FIRST_RUN, (struct trap){.run = on_new_task});
}

/* ---- Beginnings and checks ---- */

static void trap_checks(struct probes *probes);

static void admit(struct firing *firing, const struct attempt *attempt)
{
    FOR_WATCHES (watch, linux_of(firing->view.guest)->attempts)
        if ((*watch)->admitted)
            (*watch)->admitted(firing, attempt);
}

static void begin(struct firing *firing, const struct attempt *attempt, enum call_check check)
{
    struct attempts *const attempts = linux_of(firing->view.guest)->attempts;
    bool followed = false;
    FOR_WATCHES (watch, attempts)
        followed |= (*watch)->begun(firing, attempt);

    /* At the gates every check is followed, as any call may be changed into one that is watched. */
    if (followed || (check != CHECK_NONE && attempts->at_gates))
        open_current(firing, &(struct open_attempt){*attempt, .last_check = check, .begun = true});
    else
        close_current(firing);
    if (followed)
        trap_ends(firing->probes);
    if (check == CHECK_NONE)
        admit(firing, attempt);
    else
        trap_checks(firing->probes);
}

static bool is_pending(struct guest_view *view, uint32_t signal)
{
    uint64_t pending;
    return linux_current_get(view, LINUX_TASK_PENDING, &pending) && pending >> (signal - 1) & 1;
}

TRAP(on_checked)
{
    struct open_attempt *const open = find_open(firing);
    const uint64_t answer = firing->args[0];
    if (!open)
        return;
    const bool refused = datum == CHECK_DISPATCH                                  ? (uint8_t)answer != 0
                         : datum == CHECK_PTRACE                                  ? is_pending(&firing->view, SIGKILL)
                         : linux_has(firing->view.guest, LINUX_FN_SECCOMP_PERMIT) ? (uint8_t)answer == 0
                                                                                  : (int32_t)answer == -1;
    open->dispatched = refused && datum == CHECK_DISPATCH;
    open->signalled = refused && is_pending(&firing->view, SIGSYS);
    if (!refused && datum != open->last_check)
        return;
    open->last_check = CHECK_NONE;

    struct attempt now;
    if (refused || !read_current(&firing->view, &now))
        return;
    /* A ptracer skips a call by giving it the number -1. */
    if (now.number == open->attempt.number || now.number == -1) {
        admit(firing, &now);
        return;
    }
    FOR_WATCHES (watch, linux_of(firing->view.guest)->attempts)
        if ((*watch)->replaced)
            (*watch)->replaced(firing, &open->attempt);
    begin(firing, &now, CHECK_NONE);
}

TRAP(on_check)
{
    const struct open_attempt *const open = find_open(firing);
    if (open && datum <= open->last_check)
        trap_return(firing, (struct trap){on_checked, .datum = datum});
}

static void trap_checks(struct probes *probes)
{
    if (linux_of(&probes->guest)->attempts->at_checks)
        return;
    linux_of(&probes->guest)->attempts->at_checks = true;
    linux_trap(probes, LINUX_FN_DISPATCH_CHECK, (struct trap){on_check, .datum = CHECK_DISPATCH});
    linux_trap(probes, LINUX_FN_PTRACE_CHECK, (struct trap){on_check, .datum = CHECK_PTRACE});
    linux_trap(probes, LINUX_FN_SECCOMP_CHECK, (struct trap){on_check, .datum = CHECK_SECCOMP});
    linux_trap(probes, LINUX_FN_SECCOMP_PERMIT, (struct trap){on_check, .datum = CHECK_SECCOMP});
}

/* ---- Gates ---- */

TRAP(on_gate)
{
    struct guest_regs regs;
    const uint64_t frame = linux_user_frame(&firing->view, &regs);
    if (!frame)
        return;
    uint32_t sixth;
    /* At one gate the number is still in AX, and at another the sixth argument is on the program's stack. */
    if (datum == LINUX_FN_INTERRUPT_GATE)
        regs.orig_ax = regs.ax;
    if (datum == LINUX_FN_FAST_GATE && firing_read(firing, (uint32_t)regs.sp, &sixth, sizeof sixth) == sizeof sixth)
        regs.bp = sixth;
    struct attempt attempt;
    describe(&attempt, frame, &regs, datum != LINUX_FN_NATIVE_GATE);
    begin(firing, &attempt, last_check(&firing->view));
}

static void trap_gates(struct probes *probes)
{
    linux_of(&probes->guest)->attempts->at_gates = true;
    for (size_t i = 0; i < ARRAY_LEN(gates); i++)
        linux_trap(probes, gates[i], (struct trap){on_gate, .datum = gates[i]});
}

/* ---- Detours ---- */

TRAP(on_slow_path)
{
    struct attempt attempt;
    const enum call_check check = last_check(&firing->view);
    if (check != CHECK_NONE && attempt_is_untold(firing, &attempt))
        begin(firing, &attempt, check);
}

TRAP(on_past_table)
{
    struct attempt attempt;
    if (attempt_is_untold(firing, &attempt) && attempt.abi == LINUX_ABI_X32)
        begin(firing, &attempt, CHECK_NONE);
}

/* Traps where the native gate goes with a number that is past its table. False if there is no such place. */
static bool trap_past_table(struct probes *probes)
{
    enum {
        BELOW = 2,
        ABOVE_OR_EQUAL,
        BELOW_OR_EQUAL = 6,
        ABOVE
    };
    const struct linux_finding *const gate = linux_fact(&probes->guest, LINUX_FN_NATIVE_GATE);
    uint64_t size = 0;
    struct insn insn, before = {.op = OP_INVALID};
    uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH];
    for (uint64_t at = gate->value; at < gate->value + gate->size; at += insn.length, before = insn) {
        if (!guest_image_read(&probes->guest, at, bytes, sizeof bytes) ||
            !insn_decode(bytes, sizeof bytes, at, sizeof at, &insn))
            break;
        const uint8_t condition = insn.opcode & 0xf;
        const bool jumps_out = condition == ABOVE || condition == ABOVE_OR_EQUAL;
        if (insn.op != OP_JCC || !(jumps_out || condition == BELOW || condition == BELOW_OR_EQUAL) ||
            before.op != OP_CMP || before.src != OPERAND_IMMEDIATE || before.imm < LEAST_TABLE_SIZE ||
            before.imm > MOST_TABLE_SIZE || (size && before.imm != size))
            continue;
        size = before.imm;
        trap_checked_instruction(probes, jumps_out ? insn.imm : at + insn.length, (struct trap){.run = on_past_table});
    }
    return size != 0;
}

void attempts_watch(struct probes *probes, const struct attempt_watch *watch, enum attempt_scope scope)
{
    struct attempts *const attempts = linux_of(&probes->guest)->attempts;
    if (!linux_require(&probes->guest, LINUX_SYSTEM_CALL_PROBES))
        return;
    bool known = false;
    FOR_WATCHES (each, attempts)
        known |= *each == watch;
    if (!known && attempts->watch_count < MAX_WATCHES)
        attempts->watches[attempts->watch_count++] = watch;

    if (scope == ATTEMPTS_IRREGULAR && !attempts->at_gates && !attempts->at_detours)
        attempts->at_detours =
            linux_trap(probes, LINUX_FN_CALL_CHECKS, (struct trap){.run = on_slow_path}) && trap_past_table(probes);
    if (!attempts->at_gates && (scope == ATTEMPTS_ALL || !attempts->at_detours))
        trap_gates(probes);
    if (attempts->open.task || attempts->open.older.count) {
        trap_checks(probes);
        trap_ends(probes);
    }
}
