#include "probes/code/function_code.h"

#include "vmm/x86.h"

/* Neither is an instruction in 64-bit code. */
#define FAR_JUMP_32 0xea
#define UDB 0xd6
#define FAR_JUMP_32_SIZE 7

bool code_extent_holds(const struct code_extent *extent, uint64_t address)
{
    for (size_t i = 0; i < extent->count; i++)
        if (address >= extent->parts[i].start && address < extent->parts[i].end)
            return true;
    return false;
}

static void add_part(struct code_extent *extent, uint64_t start, uint64_t size)
{
    if (extent->count < MAX_PARTS && !code_extent_holds(extent, start))
        extent->parts[extent->count++] = (struct part){start, start + MIN(size, MAX_FUNCTION_SIZE)};
}

size_t code_read(struct probes *probes, uint64_t address, void *out, size_t size)
{
    struct guest_view view = view_of(&probes->guest, probes->cpu);
    const size_t got = view_read(&view, address, out, size);
    /* Before it has turned paging on, a kernel's text is as the image has it. */
    return got == 0 && guest_image_read(&probes->guest, address, out, size) ? size : got;
}

bool code_decode(struct probes *probes, uint64_t address, struct instruction *out)
{
    uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH];
    const struct span code = {bytes, code_read(probes, address, bytes, sizeof bytes)};
    return decode_instruction(code, address, out);
}

uint64_t code_body(struct probes *probes, uint64_t address)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    const struct guest_module *const module = guest_module_with_code(&probes->guest, address);
    uint8_t first[sizeof endbr64];
    if (!module || code_read(probes, address, first, sizeof first) != sizeof first)
        return address;
    if (memcmp(first, endbr64, sizeof first) == 0)
        address += sizeof endbr64;
    return probes->guest.os->code ? probes->guest.os->code->skip_patched_start(probes, module, address) : address;
}

struct fixups code_fixups(struct probes *probes)
{
    return probes->guest.os->code ? probes->guest.os->code->fixups(probes) : (struct fixups){0};
}

/* ---- Decoding ---- */

static void note_jump(struct function_code *code, const struct instruction *insn)
{
    struct symbol target;
    if (insn->target && !code_extent_holds(&code->extent, insn->target) &&
        symtab_at(code->module->symbols, insn->target, &target) && strstr(target.name, ".cold"))
        add_part(&code->extent, target.address, target.size);
    VEC_PUSH(&code->jumps, *insn);
}

/* Whether the rest of a function is only what assemblers and linkers put between functions, or a trap of the next. */
static bool is_filler(struct span rest)
{
    for (size_t i = 0; i < rest.size; i++)
        if (rest.data[i] != 0 && rest.data[i] != X86_INT3 && rest.data[i] != FAR_JUMP_32)
            return false;
    return true;
}

/*
 * A jump into the middle of an instruction shows that the bytes there have a second reading, in which a breakpoint
 * would be part of another instruction. Returns the start of the first such instruction, or 0. A second reading that is
 * one byte long and traps does no harm: Linux's checks of indirect calls fail in that way.
 */
static uint64_t first_overlap(const struct function_code *code, struct part swept, const uint8_t *bytes,
                              const bool *starts)
{
    uint64_t first = UINT64_MAX;
    VEC_FOREACH (jump, &code->jumps)
        if (jump->target >= swept.start && jump->target < swept.end && !starts[jump->target - swept.start] &&
            bytes[jump->target - swept.start] != UDB && bytes[jump->target - swept.start] != FAR_JUMP_32)
            first = MIN(first, jump->target);
    if (first == UINT64_MAX)
        return 0;
    while (!starts[first - swept.start])
        first--;
    return first;
}

static void forget_jumps(struct function_code *code, struct part doubtful)
{
    size_t kept = 0;
    VEC_FOREACH (jump, &code->jumps)
        if (jump->address < doubtful.start || jump->address >= doubtful.end)
            code->jumps.items[kept++] = *jump;
    code->jumps.count = kept;
}

/* Returns the address from which on it cannot tell where instructions begin, or 0. */
static uint64_t sweep(struct function_code *code, uint64_t start, uint64_t end)
{
    if (start >= end)
        return 0;
    AUTO_FREE uint8_t *bytes = must_malloc(end - start);
    AUTO_FREE bool *starts = must_calloc(end - start, sizeof *starts);
    const size_t size = code_read(code->probes, start, bytes, end - start);
    struct ending ending = {.runs_on = true};
    size_t at = 0;
    for (struct instruction insn; decode_instruction((struct span){bytes + at, size - at}, start + at, &insn);
         at += insn.size) {
        starts[at] = true;
        if (insn.flow != FLOW_NEXT && insn.flow != FLOW_CALL && insn.flow != FLOW_TRAP)
            note_jump(code, &insn);
        decode_follow_ending(&ending, &insn, end);
    }

    /* Code that changes the processor's mode is not all 64-bit code, and leaves by jumps alone. */
    if (size - at >= FAR_JUMP_32_SIZE && bytes[at] == FAR_JUMP_32) {
        forget_jumps(code, (struct part){start, end});
        return 0;
    }
    const uint64_t overlap = first_overlap(code, (struct part){start, start + at}, bytes, starts);
    if (overlap) {
        forget_jumps(code, (struct part){overlap, end});
        return overlap;
    }
    if (!is_filler((struct span){bytes + at, size - at}))
        return start + at;
    if (ending.runs_on && start + at == end && start == code->body)
        code->last = ending.last;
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

/* Code that the faults of several functions lead to has no symbol, and so looks like the end of the last of them. */
static uint64_t own_end(struct probes *probes, uint64_t start, uint64_t end)
{
    const struct fixups fixups = code_fixups(probes);
    VEC_FOREACH (fixup, &fixups)
        if (fixup->target > start && fixup->target < end)
            end = fixup->target;
    return end;
}

uint64_t code_decode_function(struct probes *probes, uint64_t address, struct function_code *code)
{
    *code = (struct function_code){.probes = probes, .module = guest_module_with_code(&probes->guest, address)};
    struct symbol symbol;
    if (!code->module || !symtab_at(code->module->symbols, address, &symbol))
        return 0;
    code->body = code_body(probes, address);
    add_part(&code->extent, address, own_end(probes, address, symbol.address + symbol.size) - address);
    add_cold_part_by_name(code, symbol.name);

    uint64_t failure = 0;
    for (size_t i = 0; i < code->extent.count && !failure; i++)
        failure = sweep(code, i == 0 ? code->body : code->extent.parts[i].start, code->extent.parts[i].end);
    return failure;
}
