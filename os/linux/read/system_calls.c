#include "os/linux/read/system_calls.h"

#include "os/linux/read/module.h"
#include "probes/guest/scratch.h"

#define MAX_DISPATCH_STEPS 1024

/* ---- Handlers ---- */

/* Runs the dispatcher's switch in the image, until it leaves for a handler. There is no stack, and none is needed. */
static uint64_t dispatch(struct probes *probes, const struct linux_finding *dispatcher, uint32_t number)
{
    struct guest *const guest = &probes->guest;
    struct scratch *const scratch = probes->scratch;
    struct step_regs *const regs = scratch_regs(scratch);
    scratch_begin_on_image(scratch, guest);
    regs->rip = dispatcher->value;
    regs->gpr[VM_RSI] = number;

    struct insn insn;
    for (uint32_t step = 0; step < MAX_DISPATCH_STEPS && scratch_fetch(scratch, &insn); step++) {
        if (insn.op == OP_CALL && !linux_is_ftrace_site(guest, guest->core, regs->rip))
            return insn.imm;
        if (insn.op == OP_CALL || insn.op == OP_PUSH || insn.op == OP_POP)
            regs->rip += insn.length;
        else if (!scratch_execute(scratch, &insn))
            break;
        /* The jump table of a relocatable kernel has not been moved in the image. */
        if (insn.op == OP_JMP_INDIRECT)
            regs->rip += kernel_slide(guest->kernel);
        if (regs->rip - dispatcher->value >= dispatcher->size)
            return regs->rip;
    }
    return 0;
}

/* The symbol that starts at that address, or NULL. */
static const char *symbol_at(const struct guest *guest, uint64_t address)
{
    struct symbol symbol;
    return address && symtab_at(guest->symbols, address, &symbol) && symbol.address == address ? symbol.name : NULL;
}

/* The part of a handler's symbol after "sys_", or NULL. `compat` says whether it takes 32-bit structures. */
static const char *handler_name(const struct guest *guest, uint64_t handler, bool *compat)
{
    const char *const symbol = symbol_at(guest, handler), *const mark = symbol ? strstr(symbol, "sys_") : NULL;
    *compat = mark && strstr(symbol, "_compat_sys_");
    return mark ? mark + strlen("sys_") : NULL;
}

/* The fact is a table of handlers, or else the function that dispatches to them. */
static void read_handlers(struct probes *probes, enum linux_fact fact, struct linux_system_call *calls)
{
    const struct linux_finding *const source = linux_find(&probes->guest, fact);
    for (uint32_t number = 0; source->found && number < LINUX_SYSTEM_CALLS; number++) {
        const uint64_t offset = number * sizeof(uint64_t);
        const uint64_t handler = source->alternative     ? dispatch(probes, source, number)
                                 : offset < source->size ? guest_image_pointer(&probes->guest, source->value + offset)
                                                         : 0;
        const char *const symbol = symbol_at(&probes->guest, handler);
        if (symbol && strstr(symbol, "sys_") && !linux_name_in(LINUX_NO_CALL_HANDLERS, symbol))
            calls[number].handler = handler;
    }
}

/* ---- Names ---- */

static bool handles_native(const struct guest *guest, uint64_t handler, const char *name)
{
    AUTO_FREE char *symbol = linux_name_for(LINUX_CALL_HANDLERS, linux_system_call_source_name(name));
    return symtab_address(guest->symbols, symbol) == handler;
}

static const struct linux_system_call *call_named(const struct linux_system_call *calls, const char *name)
{
    for (uint32_t number = 0; number < LINUX_SYSTEM_CALLS; number++)
        if (calls[number].name && streq(calls[number].name, name))
            return &calls[number];
    return NULL;
}

/* A kernel may be newer than our list, or use a number for a call of its own. Its handler's name then counts. */
static void name_calls(const struct guest *guest, struct linux_system_calls *table, enum linux_abi abi)
{
    struct linux_system_call *const calls = table->calls[abi];
    for (uint32_t number = 0; number < LINUX_SYSTEM_CALLS; number++) {
        const char *const name = linux_system_call_name(abi, number);
        const uint64_t handler = calls[number].handler;
        if (name && (abi != LINUX_ABI_NATIVE || !handler || handles_native(guest, handler, name)))
            calls[number].name = name;
    }
    for (uint32_t number = 0; number < LINUX_SYSTEM_CALLS; number++) {
        bool compat;
        const char *const name = calls[number].name ? NULL : handler_name(guest, calls[number].handler, &compat);
        if (name && !call_named(calls, name))
            calls[number].name = name;
    }
}

static void name_x32_calls(struct linux_system_calls *table)
{
    struct linux_system_call *const calls = table->calls[LINUX_ABI_X32];
    uint32_t end = LINUX_FIRST_X32_ONLY;
    while ((calls[end].name = linux_system_call_name(LINUX_ABI_X32, end)))
        end++;
    for (uint32_t number = 0; number < LINUX_FIRST_X32_ONLY; number++) {
        const char *name = table->calls[LINUX_ABI_NATIVE][number].name;
        for (uint32_t own = LINUX_FIRST_X32_ONLY; name && own < end; own++)
            name = streq(calls[own].name, name) ? NULL : name;
        calls[number].name = name;
    }
}

void linux_system_calls_read(struct probes *probes, struct linux_system_calls *table)
{
    struct guest *const guest = &probes->guest;
    read_handlers(probes, LINUX_NATIVE_CALLS, table->calls[LINUX_ABI_NATIVE]);
    read_handlers(probes, LINUX_IA32_CALLS, table->calls[LINUX_ABI_IA32]);
    table->has_ia32 = linux_has(guest, LINUX_IA32_CALLS) || linux_has(guest, LINUX_FN_FAST_GATE);
    name_calls(guest, table, LINUX_ABI_NATIVE);
    name_calls(guest, table, LINUX_ABI_IA32);
    name_x32_calls(table);
}

/* ---- Types ---- */

/* The start of struct syscall_metadata, which the kernel keeps for its own tracer. */
struct call_metadata {
    uint64_t name;
    int32_t number;
    uint8_t count; /* newer kernels keep a flag in the top bit */
    uint64_t types, names;
};

static bool read_metadata(const struct guest *guest, const char *source_name, struct linux_call_types *out)
{
    AUTO_FREE char *symbol = linux_name_for(LINUX_CALL_METADATA, source_name);
    const uint64_t address = symtab_address(guest->symbols, symbol);
    struct call_metadata metadata;
    if (!address || !guest_image_read(guest, address, &metadata, sizeof metadata))
        return false;
    *out = (struct linux_call_types){.count = MIN(metadata.count & 7, LINUX_SYSTEM_CALL_ARGS)};
    const uint64_t types = metadata.types + kernel_slide(guest->kernel),
                   names = metadata.names + kernel_slide(guest->kernel);
    for (uint32_t i = 0; i < out->count; i++)
        if (!(out->types[i] = guest_image_string(guest, guest_image_pointer(guest, types + i * sizeof types))) ||
            !(out->names[i] = guest_image_string(guest, guest_image_pointer(guest, names + i * sizeof names))))
            return false;
    return true;
}

static bool is_among(const char *type, const char *const *types, size_t count)
{
    const char *const plain = starts_with(type, "const ") ? type + strlen("const ") : type;
    for (size_t i = 0; i < count; i++)
        if (streq(plain, types[i]))
            return true;
    return false;
}

/* The arguments that a handler for 32-bit programs may take in another layout than the native one. */
static uint32_t compat_misfits(const struct linux_call_types *call)
{
    static const char *const same[] = {"char *",   "void *", "int *",         "u32 *",     "int",     "unsigned int",
                                       "unsigned", "size_t", "unsigned long", "umode_t",   "pid_t",   "u32",
                                       "uid_t",    "gid_t",  "key_t",         "clockid_t", "timer_t", "mqd_t"};
    /* These take two registers there, which moves all that follow. */
    static const char *const wide[] = {"loff_t", "u64", "__u64"};
    uint32_t misfits = 0;
    for (uint32_t i = 0; i < call->count; i++) {
        if (is_among(call->types[i], wide, ARRAY_LEN(wide)))
            return misfits | UINT32_MAX << i;
        misfits |= (uint32_t)!is_among(call->types[i], same, ARRAY_LEN(same)) << i;
    }
    return misfits;
}

bool linux_system_call_types(struct guest *guest, const struct linux_system_calls *table, enum linux_abi abi,
                             uint32_t number, struct linux_call_types *out)
{
    const struct linux_system_call *const call = &table->calls[abi][number];
    bool compat = false;
    const char *const own = handler_name(guest, call->handler, &compat);
    if (!call->name)
        return false;
    if (abi == LINUX_ABI_IA32 && !call_named(table->calls[LINUX_ABI_NATIVE], call->name))
        return own && !compat && read_metadata(guest, own, out);

    const char *const source_name = linux_system_call_source_name(call->name);
    if (!read_metadata(guest, source_name, out))
        return false;
    if (abi == LINUX_ABI_X32 && number >= LINUX_FIRST_X32_ONLY) {
        out->misfits = compat_misfits(out);
    } else if (abi == LINUX_ABI_IA32 && (compat || !own || !streq(own, source_name))) {
        AUTO_FREE char *with_old_time = must_asprintf("%s_time32", source_name);
        const bool same_order = own && (streq(own, source_name) || streq(own, with_old_time));
        out->misfits = same_order ? compat_misfits(out) : UINT32_MAX;
    }
    /* The native handlers read these in the caller's layout. */
    for (uint32_t i = 0; abi != LINUX_ABI_NATIVE && i < out->count; i++)
        out->misfits |= (uint32_t)(strstr(out->types[i], "struct iovec") != NULL) << i;
    return true;
}
