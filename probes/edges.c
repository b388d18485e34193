/* Where a function is entered and left, found by decoding it in live memory. */
#include <inttypes.h>

#include "probes/decode.h"
#include "probes/sites.h"
#include "vmm/x86.h"

#define MAX_FUNCTION_SIZE MIB
#define MAX_PARTS 8
#define ENDBR_SIZE 4
#define FTRACE_SITE_SIZE 5

/* A function's own code: its symbol, and the .cold parts that the compiler has moved away. */
struct extent {
    struct part {
        uint64_t start, end;
    } parts[MAX_PARTS];
    size_t count;
};

struct function_code {
    struct probes *probes;
    const struct linux_module *module;
    uint64_t body;
    struct extent extent;
    VEC(struct instruction) jumps; /* of every kind, and returns */
};

static bool extent_holds(const struct extent *extent, uint64_t address)
{
    for (size_t i = 0; i < extent->count; i++)
        if (address >= extent->parts[i].start && address < extent->parts[i].end)
            return true;
    return false;
}

static void add_part(struct extent *extent, uint64_t start, uint64_t size)
{
    if (extent->count < MAX_PARTS && !extent_holds(extent, start))
        extent->parts[extent->count++] = (struct part){start, start + MIN(size, MAX_FUNCTION_SIZE)};
}

size_t read_text(struct probes *probes, uint64_t address, void *out, size_t size)
{
    struct linux_view view = linux_view_of(&probes->guest, probes->cpu);
    const size_t got = linux_read(&view, address, out, size);
    /* Before it has turned paging on, a kernel's text is as the image has it. */
    return got == 0 && linux_image_read(&probes->guest, address, out, size) ? size : got;
}

uint64_t function_body(struct probes *probes, uint64_t address)
{
    /* endbr64, and the no-ops that the kernel puts in its place. */
    static const uint8_t landing_pads[][ENDBR_SIZE] = {
        {0xf3, 0x0f, 0x1e, 0xfa}, {0x66, 0x0f, 0x1f, 0x00}, {0x0f, 0x1f, 0x40, 0xd6}};
    const struct linux_module *const module = linux_module_with_code(&probes->modules, address);
    uint8_t first[ENDBR_SIZE];
    if (!module || read_text(probes, address, first, sizeof first) != sizeof first)
        return address;
    for (size_t i = 0; i < ARRAY_LEN(landing_pads); i++)
        if (memcmp(first, landing_pads[i], sizeof first) == 0)
            address += ENDBR_SIZE;
    return linux_is_ftrace_site(&probes->modules, module, address) ? address + FTRACE_SITE_SIZE : address;
}

/* ---- Decoding ---- */

static void note_jump(struct function_code *code, const struct instruction *insn)
{
    struct symbol target;
    if (insn->target && !extent_holds(&code->extent, insn->target) &&
        symtab_at(code->module->symbols, insn->target, &target) && strstr(target.name, ".cold"))
        add_part(&code->extent, target.address, target.size);
    VEC_PUSH(&code->jumps, *insn);
}

/* Returns where it met something that it cannot decode, or 0. */
static uint64_t sweep(struct function_code *code, uint64_t start, uint64_t end)
{
    if (start >= end)
        return 0;
    AUTO_FREE uint8_t *bytes = must_malloc(end - start);
    const size_t size = read_text(code->probes, start, bytes, end - start);
    bool reachable = true;
    struct instruction insn;
    for (size_t at = 0; at < size; at += insn.size) {
        /* What follows a function's last jump may be padding of any kind. */
        if (!decode_instruction(code->probes->decoder, (struct span){bytes + at, size - at}, start + at, &insn))
            return reachable && size - at >= X86_MAX_INSTRUCTION_LENGTH ? start + at : 0;
        if (insn.flow != FLOW_NEXT && insn.flow != FLOW_CALL && insn.flow != FLOW_TRAP)
            note_jump(code, &insn);
        reachable = insn.flow == FLOW_NEXT || insn.flow == FLOW_CALL || insn.flow == FLOW_BRANCH;
    }
    return 0;
}

/* A .cold part that only a static branch or an exception leads to is known by its name alone. */
static void add_cold_part_by_name(struct function_code *code, const char *name)
{
    AUTO_FREE char *cold_name = must_asprintf("%s.cold", name);
    struct symbol cold, twin;
    if (symtab_find(code->module->symbols, name, &twin) && !symtab_find_next(code->module->symbols, &twin) &&
        symtab_find(code->module->symbols, cold_name, &cold))
        add_part(&code->extent, cold.address, cold.size);
}

/* The caller frees `jumps`. Returns where decoding failed, or 0. */
static uint64_t decode_function(struct probes *probes, uint64_t address, struct function_code *code)
{
    *code = (struct function_code){.probes = probes, .module = linux_module_with_code(&probes->modules, address)};
    struct symbol symbol;
    if (!code->module || !symtab_at(code->module->symbols, address, &symbol))
        return 0;
    code->body = function_body(probes, address);
    add_part(&code->extent, address, symbol.address + symbol.size - address);
    add_cold_part_by_name(code, symbol.name);

    uint64_t failure = 0;
    for (size_t i = 0; i < code->extent.count && !failure; i++)
        failure = sweep(code, i == 0 ? code->body : code->extent.parts[i].start, code->extent.parts[i].end);
    return failure;
}

/* ---- Entries ---- */

static bool jump_is_taken(struct vcpu *cpu, int8_t condition)
{
    return condition < 0 || condition_holds(condition, vcpu_register(cpu, VM_RFLAGS));
}

static void on_jump_to_body(struct firing *firing, void *context, uint64_t body)
{
    const struct instruction *const jump = context;
    if (jump_is_taken(firing->view.cpu, jump->condition))
        sites_note_loop(firing, body);
}

static bool may_head_loop(struct probes *probes, uint64_t body)
{
    uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH];
    struct instruction first;
    const struct span code = {bytes, read_text(probes, body, bytes, sizeof bytes)};
    return decode_instruction(probes->decoder, code, body, &first) && !first.moves_stack;
}

/* If a function starts with a loop, only its first round is an entry. */
static void watch_loops(struct probes *probes, uint64_t address)
{
    struct function_code code;
    decode_function(probes, address, &code);
    bool claimed = false;
    VEC_FOREACH (jump, &code.jumps) {
        if (jump->target != code.body || !(claimed = claimed || sites_claim_loop_head(probes->sites, code.body)))
            continue;
        void *const kept = arena_memdup(&probes->arena, jump, sizeof *jump);
        trap_instruction(probes, jump->address, TRAP_LEAVING, (struct trap){on_jump_to_body, kept, code.body, true});
    }
    VEC_FREE(&code.jumps);
}

void trap_entry(struct probes *probes, uint64_t address, struct trap trap)
{
    if (!linux_module_with_code(&probes->modules, address))
        return;
    const uint64_t body = function_body(probes, address);
    trap_instruction(probes, body, TRAP_ENTRY, trap);
    if (may_head_loop(probes, body))
        watch_loops(probes, address);
}

bool trap_entry_named(struct probes *probes, const char *name, struct trap trap)
{
    struct symbol symbol;
    bool found = false;
    for (bool more = symtab_find(probes->guest.symbols, name, &symbol); more;
         more = symtab_find_next(probes->guest.symbols, &symbol)) {
        if (symbol_is_text(&symbol)) {
            trap_entry(probes, symbol.address, trap);
            found = true;
        }
    }
    return found;
}

/* ---- Instructions ---- */

static bool starts_instruction(struct probes *probes, uint64_t start, uint64_t address)
{
    const size_t wanted = address - start + X86_MAX_INSTRUCTION_LENGTH;
    AUTO_FREE uint8_t *bytes = must_malloc(wanted);
    const size_t size = read_text(probes, start, bytes, wanted);
    size_t at = 0;
    for (struct instruction insn; start + at < address; at += insn.size)
        if (at >= size || !decode_instruction(probes->decoder, (struct span){bytes + at, size - at}, start + at, &insn))
            return false;
    return start + at == address && at < size && bytes[at] != X86_INT3;
}

/* What lies before the body changes no register, so its traps can wait until there. */
void trap_checked_instruction(struct probes *probes, uint64_t address, struct trap trap)
{
    const struct linux_module *const module = linux_module_with_code(&probes->modules, address);
    struct symbol symbol;
    if (!module || !symtab_at(module->symbols, address, &symbol) || address - symbol.address > MAX_FUNCTION_SIZE)
        return;
    const uint64_t body = function_body(probes, symbol.address);
    if (address <= body)
        trap_instruction(probes, body, TRAP_INSTRUCTION, trap);
    else if (!vm_breakpoints_visible(probes->vm) || starts_instruction(probes, body, address))
        trap_instruction(probes, address, TRAP_INSTRUCTION, trap);
}

/* ---- Exits ---- */

struct function_exit {
    struct trap trap;
    uint64_t offset;
    int8_t condition;
    bool tail_call;
    const struct extent *extent; /* of an indirect jump, which may stay inside */
    struct jump_operand operand;
};

static bool stays_inside(struct firing *firing, const struct function_exit *exit)
{
    uint64_t target = jump_operand_value(&exit->operand, firing->view.cpu->gpr);
    if (exit->operand.in_memory && !linux_read_u64(&firing->view, target, &target))
        return true;
    return target != exit->extent->parts[0].start && extent_holds(exit->extent, target);
}

TRAP(on_exit_site)
{
    const struct function_exit *const exit = context;
    struct vcpu *const cpu = firing->view.cpu;
    if (!jump_is_taken(cpu, exit->condition) || (exit->extent && stays_inside(firing, exit)))
        return;
    if (exit->tail_call) {
        trap_return_of_exit(firing, exit->offset, exit->trap);
        return;
    }
    firing->place = FIRING_AT_EDGE;
    firing->arg_count = 2;
    firing->args[0] = exit->offset;
    firing->args[1] = cpu->gpr[VM_RAX];
    exit->trap.run(firing, exit->trap.context, exit->trap.datum);
}

/* The register of a retpoline such as __x86_indirect_thunk_rax. */
static int8_t thunk_register(const char *name)
{
    static const char *const registers[VM_GPR_COUNT] = {"_rax", "_rcx", "_rdx", "_rbx", "_rsp", "_rbp", "_rsi", "_rdi",
                                                        "_r8",  "_r9",  "_r10", "_r11", "_r12", "_r13", "_r14", "_r15"};
    if (!starts_with(name, "__x86_indirect_"))
        return NO_REGISTER;
    if (ends_with(name, "_array"))
        return VM_RAX;
    for (int i = 0; i < VM_GPR_COUNT; i++)
        if (ends_with(name, registers[i]))
            return (int8_t)i;
    return NO_REGISTER;
}

/* Assembly code also jumps from symbol to symbol with a frame on the stack, or with nowhere to return to. */
static bool has_frame(const struct function_code *code, uint64_t address)
{
    const struct orc_table *const table =
        code->module->address ? &code->module->orc : kernel_orc(code->probes->guest.kernel);
    struct orc_rule rule;
    return table && table->ips.size &&
           !(orc_find(table, address, &rule) && rule.frame == ORC_FRAME_CALL && rule.sp_base == ORC_BASE_SP &&
             rule.sp_offset == sizeof(uint64_t));
}

/* Fills in how the instruction leaves the function. False if it never does. */
static bool classify_exit(const struct function_code *code, const struct instruction *insn, struct function_exit *exit)
{
    if (insn->flow == FLOW_RETURN)
        return true;
    bool indirect = insn->flow == FLOW_INDIRECT;
    exit->operand = insn->operand;
    if (!indirect) {
        const uint64_t start = code->extent.parts[0].start;
        const bool calls_itself = insn->target >= start && insn->target < code->body;
        if ((extent_holds(&code->extent, insn->target) && !calls_itself) ||
            (insn->flow == FLOW_BRANCH && insn->condition < 0))
            return false;
        struct symbol target;
        if (symtab_at(code->probes->guest.symbols, insn->target, &target)) {
            if (ends_with(target.name, "_return_thunk"))
                return true;
            /* Until the boot has patched it, a test of a CPU feature jumps out to init text and back. */
            if (streq(target.name, "_einittext"))
                return false;
            exit->operand = (struct jump_operand){.base = thunk_register(target.name), .index = NO_REGISTER};
            indirect = exit->operand.base != NO_REGISTER;
        }
    }
    if (has_frame(code, insn->address))
        return false;
    exit->tail_call = true;
    if (indirect)
        exit->extent = arena_memdup(&code->probes->arena, &code->extent, sizeof code->extent);
    return true;
}

void trap_exits(struct probes *probes, uint64_t address, struct trap trap)
{
    struct function_code code;
    const uint64_t failure = decode_function(probes, address, &code);
    struct symbol symbol;
    if (failure && symtab_at(code.module->symbols, failure, &symbol))
        probes_warn(probes, "returns past %s`%s+%#" PRIx64 " are not traced: that instruction is unknown",
                    code.module->name, symbol.name, failure - symbol.address);

    VEC_FOREACH (insn, &code.jumps) {
        struct function_exit exit = {.trap = trap, .offset = insn->address - address, .condition = insn->condition};
        if (!classify_exit(&code, insn, &exit))
            continue;
        void *const kept = arena_memdup(&probes->arena, &exit, sizeof exit);
        trap_instruction(probes, insn->address, TRAP_LEAVING, (struct trap){on_exit_site, kept, .watch = trap.watch});
    }
    VEC_FREE(&code.jumps);
}
