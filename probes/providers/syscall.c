/*
 * System calls. Each is trapped at its own handler, so that one that no script names costs nothing on entry. A handler
 * takes the saved registers, and may serve several numbers and both ABIs.
 */
#include <errno.h>

#include "probes/linux/system_calls.h"
#include "probes/scratch.h"
#include "probes/sites.h"

#define MAX_DISPATCH_STEPS 1024
#define TS_COMPAT 2
#define USER_CODE_32 0x23
/* With these the kernel tells itself to deliver a signal, and then perhaps to restart the call. */
#define FIRST_RESTART_ERROR 512
#define LAST_RESTART_ERROR 516

static const struct abi {
    const char *module, *table, *dispatcher, *not_implemented;
} abis[LINUX_ABI_COUNT] = {
    [LINUX_ABI_NATIVE] = {LINUX_CORE_NAME, "sys_call_table", "x64_sys_call", "__x64_sys_ni_syscall"},
    [LINUX_ABI_IA32] = {"ia32", "ia32_sys_call_table", "ia32_sys_call", "__ia32_sys_ni_syscall"},
};

/* A probe's id says all about it. */
struct call {
    enum linux_abi abi;
    uint32_t number;
    bool is_return;
};

#define ID_COUNT (LINUX_ABI_COUNT * LINUX_SYSTEM_CALLS * 2)
_Static_assert(FIRST_SYSCALL_ID + ID_COUNT <= FIRST_STABLE_ID, "the ids fit");

static struct call call_of(uint32_t id)
{
    const uint32_t index = id - FIRST_SYSCALL_ID;
    return (struct call){index / 2 / LINUX_SYSTEM_CALLS, index / 2 % LINUX_SYSTEM_CALLS, index % 2};
}

static bool has_abi(const struct linux_guest *guest, enum linux_abi abi)
{
    return abi == LINUX_ABI_NATIVE || symtab_address(guest->symbols, abis[abi].dispatcher) ||
           symtab_address(guest->symbols, abis[abi].table);
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    if (!probes->guest.is_linux || !field_matches(pattern->provider, "syscall") ||
        !(field_matches(pattern->name, "entry") || field_matches(pattern->name, "return")))
        return;
    for (uint32_t id = FIRST_SYSCALL_ID; id < FIRST_SYSCALL_ID + ID_COUNT; id++) {
        const struct call call = call_of(id);
        const struct probe_info info = {id, "syscall", abis[call.abi].module,
                                        linux_system_call_name(call.abi, call.number),
                                        call.is_return ? "return" : "entry"};
        if (info.function && pattern_matches(pattern, &info) && has_abi(&probes->guest, call.abi))
            probe_add(probes, &(struct probe){info, .provider = PROVIDER_SYSCALL});
    }
}

/* ---- Finding handlers ---- */

/* Runs the dispatcher's switch in the image, until it leaves for a handler. There is no stack, and none is needed. */
static uint64_t dispatch(struct probes *probes, const struct symbol *dispatcher, uint32_t number)
{
    struct step_regs *const regs = scratch_regs(probes->scratch);
    scratch_begin_on_image(probes->scratch, &probes->guest);
    regs->rip = dispatcher->address;
    regs->gpr[VM_RSI] = number;

    struct insn insn;
    for (int step = 0; step < MAX_DISPATCH_STEPS && scratch_fetch(probes->scratch, &insn); step++) {
        if (insn.op == OP_CALL && !linux_is_ftrace_site(&probes->modules, &probes->modules.core, regs->rip))
            return insn.imm;
        if (insn.op == OP_CALL || insn.op == OP_PUSH || insn.op == OP_POP)
            regs->rip += insn.length;
        else if (!scratch_execute(probes->scratch, &insn))
            break;
        /* The jump table of a relocatable kernel has not been moved in the image. */
        if (insn.op == OP_JMP_INDIRECT)
            regs->rip += kernel_slide(probes->guest.kernel);
        if (regs->rip - dispatcher->address >= dispatcher->size)
            return regs->rip;
    }
    return 0;
}

/* Where there is a dispatcher, the table is left over for tracers, and may be missing. */
static uint64_t find_handler(struct probes *probes, struct call call)
{
    const struct symtab *const symbols = probes->guest.symbols;
    const struct abi *const abi = &abis[call.abi];
    struct symbol source, handler;
    uint64_t address = 0;
    if (symtab_find(symbols, abi->dispatcher, &source))
        address = dispatch(probes, &source, call.number);
    if (!address && symtab_find(symbols, abi->table, &source)) {
        const uint64_t offset = call.number * sizeof address;
        address = offset < source.size ? linux_image_pointer(&probes->guest, source.address + offset) : 0;
        if (!linux_module_with_code(&probes->modules, address))
            address = symtab_address(symbols, abi->not_implemented);
    }
    return symtab_at(symbols, address, &handler) && handler.address == address ? address : 0;
}

/* ---- Firing ---- */

/* A 64-bit process can make 32-bit calls too, which only its thread's status shows. */
static enum linux_abi abi_in_use(struct linux_view *view, const struct linux_regs *regs)
{
    uint64_t status;
    const bool compat = linux_current_get(view, LINUX_TASK_THREAD_STATUS, &status) ? status & TS_COMPAT
                                                                                   : (uint16_t)regs->cs == USER_CODE_32;
    return compat ? LINUX_ABI_IA32 : LINUX_ABI_NATIVE;
}

TRAP(on_return)
{
    const uint64_t raw = firing->args[0];
    const int64_t value = datum == LINUX_ABI_IA32 ? (int32_t)raw : (int64_t)raw;
    const bool failed = value < 0 && value >= -LINUX_MAX_ERRNO;
    if (failed)
        firing->error_number = -value >= FIRST_RESTART_ERROR && -value <= LAST_RESTART_ERROR ? EINTR : (int32_t)-value;
    const uint64_t result = failed ? UINT64_MAX : datum == LINUX_ABI_IA32 ? (uint32_t)raw : raw;
    PROBE_FIRE(context, firing, result, result);
}

TRAP(on_handler)
{
    struct probe *const probe = context;
    const struct call call = call_of(probe->info.id);
    struct linux_regs regs;
    if (linux_read(&firing->view, firing->view.cpu->gpr[VM_RDI], &regs, sizeof regs) != sizeof regs ||
        (uint32_t)regs.orig_ax != call.number || abi_in_use(&firing->view, &regs) != call.abi)
        return;
    if (call.is_return)
        trap_return(firing, (struct trap){on_return, probe, .datum = call.abi});
    else if (call.abi == LINUX_ABI_NATIVE)
        PROBE_FIRE(probe, firing, regs.di, regs.si, regs.dx, regs.r10, regs.r8, regs.r9);
    else
        PROBE_FIRE(probe, firing, (uint32_t)regs.bx, (uint32_t)regs.cx, (uint32_t)regs.dx, (uint32_t)regs.si,
                   (uint32_t)regs.di, (uint32_t)regs.bp);
}

static void plant(struct probe *probe)
{
    struct probes *const probes = probe->probes;
    const uint64_t handler = find_handler(probes, call_of(probe->info.id));
    if (handler)
        trap_instruction(probes, function_body(probes, handler), TRAP_ENTRY,
                         (struct trap){on_handler, .context = probe});
    else
        probes_warn(probes,
                    "some system calls are not traced: their handlers were not found (is CONFIG_KALLSYMS_ALL on?)");
}

/* ---- Hints ---- */

static bool is_named_by_script(struct probes *probes, const char *name)
{
    VEC_FOREACH (enabling, &probes->enablings)
        if (streq(enabling->pattern.provider, "syscall") && streq(enabling->pattern.function, name))
            return true;
    return false;
}

static bool any_probe(struct probes *probes, const char *name, bool fired)
{
    VEC_FOREACH (probe, &probes->all)
        if ((*probe)->provider == PROVIDER_SYSCALL && (*probe)->clauses && (!fired || (*probe)->firings) &&
            streq((*probe)->info.function, name))
            return true;
    return false;
}

static void report(struct probes *probes)
{
    static const struct {
        const char *old, *modern;
    } successors[] = {
        {"open", "openat"}, {"stat", "newfstatat"}, {"lstat", "newfstatat"}, {"fstat", "newfstatat"}, {"fork", "clone"},
    };
    for (size_t i = 0; i < ARRAY_LEN(successors); i++)
        if (is_named_by_script(probes, successors[i].old) && !any_probe(probes, successors[i].old, true) &&
            !any_probe(probes, successors[i].modern, false))
            probes_warn(probes, "syscall::%s never fired: today's libc calls %s in its place", successors[i].old,
                        successors[i].modern);
}

const struct provider syscall_provider = {
    .provide = provide,
    .plant = plant,
    .report = report,
    .in_kernel_text = true,
};
