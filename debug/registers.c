/* The registers, as gdb's description of x86-64 names and orders them. */
#include <inttypes.h>

#include "debug/internal.h"

#define X87_SIZE 10
#define X87_EXPONENT 0x7fff

/* By the two bits that each register has in the x87's tag word. */
enum x87_tag {
    TAG_VALID,
    TAG_ZERO,
    TAG_SPECIAL,
    TAG_EMPTY,
};

/* All that gdb sees of a vCPU. Only `own` and the tags can be written. */
struct register_file {
    struct vm_registers own;
    uint64_t tags;
    uint64_t fixed[VM_CPL]; /* by enum vm_register */
};

/* With a count above 1, the name is followed by a number from `first` on. */
struct register_row {
    const char *name, *type;
    uint16_t offset;
    uint8_t size, stored_size; /* gdb's is larger for the x87's words */
    uint8_t count, first, stride;
};

/* clang-format off */
#define OWN(member) offsetof(struct register_file, own.member)
#define GENERAL(name, type, index) {name, type, OWN(gpr[index]), 8, 8, .count = 1}
#define FIXED(name, type, size, which) {name, type, offsetof(struct register_file, fixed[which]), size, size, .count = 1}
#define X87(name, member, extra, size) {name, "int32", OWN(floats.member) + (extra), 4, size, .count = 1}
#define FEATURE(name) {name, .count = 0}

static const struct register_row rows[] = {
    FEATURE("org.gnu.gdb.i386.core"),
    GENERAL("rax", "int64", VM_RAX), GENERAL("rbx", "int64", VM_RBX), GENERAL("rcx", "int64", VM_RCX),
    GENERAL("rdx", "int64", VM_RDX), GENERAL("rsi", "int64", VM_RSI), GENERAL("rdi", "int64", VM_RDI),
    GENERAL("rbp", "data_ptr", VM_RBP), GENERAL("rsp", "data_ptr", VM_RSP),
    {"r", "int64", OWN(gpr[VM_R8]), 8, 8, 8, 8, 8},
    {"rip", "code_ptr", OWN(rip), 8, 8, .count = 1},
    {"eflags", "flags", OWN(rflags), 4, 4, .count = 1},
    FIXED("cs", "int32", 4, VM_CS), FIXED("ss", "int32", 4, VM_SS), FIXED("ds", "int32", 4, VM_DS),
    FIXED("es", "int32", 4, VM_ES), FIXED("fs", "int32", 4, VM_FS), FIXED("gs", "int32", 4, VM_GS),
    {"st", "i387_ext", OWN(floats.x87), X87_SIZE, X87_SIZE, 8, 0, 16},
    X87("fctrl", control, 0, 2), X87("fstat", status, 0, 2),
    {"ftag", "int32", offsetof(struct register_file, tags), 4, 2, .count = 1},
    X87("fiseg", instruction_pointer, 4, 4), X87("fioff", instruction_pointer, 0, 4),
    X87("foseg", data_pointer, 4, 4), X87("fooff", data_pointer, 0, 4), X87("fop", opcode, 0, 2),

    FEATURE("org.gnu.gdb.i386.sse"),
    {"xmm", "vec128", OWN(floats.xmm), 16, 16, 16, 0, 16},
    X87("mxcsr", mxcsr, 0, 4),

    FEATURE("org.gnu.gdb.i386.avx"),
    {"ymm", "uint128", OWN(floats.ymm_upper), 16, 16, 16, 0, 16},

    FEATURE("org.gnu.gdb.i386.segments"),
    {"fs_base", "int64", OWN(fs_base), 8, 8, .count = 1},
    {"gs_base", "int64", OWN(gs_base), 8, 8, .count = 1},

    FEATURE("vdtrace.system"),
    FIXED("k_gs_base", "uint64", 8, VM_KERNEL_GS_BASE),
    FIXED("cr0", "uint64", 8, VM_CR0), FIXED("cr2", "uint64", 8, VM_CR2), FIXED("cr3", "uint64", 8, VM_CR3),
    FIXED("cr4", "uint64", 8, VM_CR4), FIXED("efer", "uint64", 8, VM_EFER),
};
/* clang-format on */

#define FOR_ROWS(row) for (const struct register_row *row = rows; row < rows + ARRAY_LEN(rows); row++)

/* ---- The description ---- */

static void describe_flags(struct text *xml)
{
    static const char *const names[] = {"CF", [2] = "PF",  [4] = "AF",  [6] = "ZF", "SF", "TF",  "IF",  "DF",
                                        "OF", [14] = "NT", [16] = "RF", "VM",       "AC", "VIF", "VIP", "ID"};
    text_puts(xml, "<flags id='flags' size='4'>");
    for (size_t bit = 0; bit < ARRAY_LEN(names); bit++)
        if (names[bit])
            text_printf(xml, "<field name='%s' start='%zu' end='%zu'/>", names[bit], bit, bit);
    text_puts(xml, "</flags>");
}

static void describe_vectors(struct text *xml)
{
    static const struct {
        const char *name, *element;
        uint32_t count;
    } views[] = {
        {"v4_float", "ieee_single", 4}, {"v2_double", "ieee_double", 2}, {"v16_int8", "int8", 16},
        {"v8_int16", "int16", 8},       {"v4_int32", "int32", 4},        {"v2_int64", "int64", 2},
    };
    for (size_t i = 0; i < ARRAY_LEN(views); i++)
        text_printf(xml, "<vector id='%s' type='%s' count='%" PRIu32 "'/>", views[i].name, views[i].element,
                    views[i].count);
    text_puts(xml, "<union id='vec128'>");
    for (size_t i = 0; i < ARRAY_LEN(views); i++)
        text_printf(xml, "<field name='%s' type='%s'/>", views[i].name, views[i].name);
    text_puts(xml, "<field name='uint128' type='uint128'/></union>");
}

/* With no ABI, gdb takes its list of libraries from us. */
void registers_describe(struct text *xml)
{
    text_puts(xml, "<target version='1.0'><architecture>i386:x86-64</architecture><osabi>none</osabi>");
    FOR_ROWS(row)
    {
        if (!row->count)
            text_printf(xml, "%s<feature name='%s'>", row == rows ? "" : "</feature>", row->name);
        if (ends_with(row->name, ".core"))
            describe_flags(xml);
        if (ends_with(row->name, ".sse"))
            describe_vectors(xml);
        for (uint32_t i = 0; i < row->count; i++) {
            text_printf(xml, "<reg name='%s", row->name);
            if (row->count > 1)
                text_printf(xml, "%" PRIu32 "%s", row->first + i, streq(row->name, "ymm") ? "h" : "");
            text_printf(xml, "' bitsize='%d' type='%s'/>", 8 * row->size, row->type);
        }
    }
    text_puts(xml, "</feature></target>");
}

/* ---- Values ---- */

static uint16_t tags_of(const struct vm_float_registers *floats)
{
    const uint32_t count = ARRAY_LEN(floats->x87), top = floats->status >> 11 & 7;
    uint16_t tags = 0;
    for (uint32_t physical = 0; physical < count; physical++) {
        const uint64_t *const value = floats->x87[(physical + count - top) % count], exponent = value[1] & X87_EXPONENT;
        const enum x87_tag tag = !(floats->valid >> physical & 1)                         ? TAG_EMPTY
                                 : !exponent && !value[0]                                 ? TAG_ZERO
                                 : exponent && exponent != X87_EXPONENT && value[0] >> 63 ? TAG_VALID
                                                                                          : TAG_SPECIAL;
        tags |= tag << 2 * physical;
    }
    return tags;
}

static bool shows_fault(const struct debugger *debugger)
{
    return debugger->shows_fault && debugger->cpu == debugger->stop.cpu;
}

static bool fill(struct debugger *debugger, struct register_file *file, struct error *err)
{
    struct vcpu *const cpu = debugger_cpu(debugger);
    if (!vcpu_get_registers(cpu, &file->own, err))
        return false;
    file->tags = tags_of(&file->own.floats);
    for (enum vm_register which = 0; which < ARRAY_LEN(file->fixed); which++)
        file->fixed[which] = vcpu_register(cpu, which);
    if (shows_fault(debugger)) {
        const struct guest_regs r = debugger->crash.fault.regs;
        const uint64_t gpr[VM_GPR_COUNT] = {r.ax, r.cx, r.dx,  r.bx,  r.sp,  r.bp,  r.si,  r.di,
                                            r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
        memcpy(file->own.gpr, gpr, sizeof gpr);
        file->own.rip = r.ip;
        file->own.rflags = r.flags;
    }
    return true;
}

bool registers_read(struct debugger *debugger, uint64_t number, struct text *bytes, struct error *err)
{
    struct register_file file;
    uint64_t index = 0;
    if (!fill(debugger, &file, err))
        return false;
    FOR_ROWS(row)
    {
        for (size_t i = 0; i < row->count; i++) {
            if (index++ != number && number != REGISTERS_ALL)
                continue;
            text_append(bytes, (const uint8_t *)&file + row->offset + i * row->stride, row->stored_size);
            text_repeat(bytes, '\0', row->size - row->stored_size);
        }
    }
    return bytes->length || error_set(err, "there is no register %" PRIu64, number);
}

/* Returns whether the bytes were just as many as those registers take. */
static bool store(struct register_file *file, uint64_t number, const struct text *bytes)
{
    uint64_t index = 0;
    size_t used = 0;
    FOR_ROWS(row)
    {
        for (size_t i = 0; i < row->count; i++) {
            if (index++ != number && number != REGISTERS_ALL)
                continue;
            if (row->size > bytes->length - used)
                return false;
            memcpy((uint8_t *)file + row->offset + i * row->stride, bytes->data + used, row->stored_size);
            used += row->size;
        }
    }
    return used && used == bytes->length;
}

bool registers_write(struct debugger *debugger, uint64_t number, const struct text *bytes, struct error *err)
{
    struct register_file before, after;
    if (!fill(debugger, &before, err))
        return false;
    after = before;
    if (!store(&after, number, bytes))
        return error_set(err, "there is no such register, or it has another size");
    if (memcmp(before.fixed, after.fixed, sizeof after.fixed) != 0)
        return error_set(err, "selectors and system registers cannot be written");
    after.own.floats.valid = 0;
    for (uint32_t physical = 0; physical < ARRAY_LEN(after.own.floats.x87); physical++)
        after.own.floats.valid |= ((after.tags >> 2 * physical & 3) != TAG_EMPTY) << physical;
    if (memcmp(&before.own, &after.own, sizeof after.own) == 0)
        return true;
    if (shows_fault(debugger))
        return error_set(err, "these are the registers that the exception has saved, and they cannot be written");
    return vcpu_set_registers(debugger_cpu(debugger), &after.own, err);
}
