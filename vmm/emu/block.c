/* Making blocks, finding them and dropping them. */
#include "vmm/emu/access.h"
#include "vmm/emu/emu.h"
#include "vmm/emu/interp/interp.h"
#include "vmm/emu/jit/jit.h"

#define LINE_SIZE (VM_PAGE_SIZE / 64)
#define BUCKET_SIZE (VM_PAGE_SIZE / CODE_PAGE_BUCKETS)
/* A page that keeps being rewritten starts afresh when this much of its memory is wasted. */
#define MAX_GARBAGE (128 * KIB)

_Static_assert(sizeof(struct block) + BLOCK_MAX_INSNS * sizeof(struct insn) <= CODE_CHUNK_SIZE, "a block must fit");

static struct block *block_at(const struct emu *emu, uint32_t offset)
{
    return (struct block *)(void *)(emu->code.memory + offset);
}

static size_t size_of_block(uint32_t count)
{
    return sizeof(struct block) + count * sizeof(struct insn);
}

static uint64_t lines_of(size_t offset, size_t size)
{
    return (UINT64_MAX << offset / LINE_SIZE) & (UINT64_MAX >> (63 - (offset + size - 1) / LINE_SIZE));
}

/* ---- Making blocks ---- */

static void prepare(const struct emu *emu, struct insn *insn, uint32_t code_size)
{
    if (emu->isa == VM_ISA_V2)
        insn_restrict_to_v2(insn);
    interp_bind(insn, code_size);
}

static uint32_t decode_run(const struct emu *emu, const struct code_page *page, uint32_t offset, struct insn *insns,
                           size_t *length)
{
    const uint8_t *const code = page->bytes + offset;
    const uint64_t rip = page->address + offset;
    const uint32_t code_size = emu->cpu->regs.code_size;
    const size_t available = VM_PAGE_SIZE - offset;
    const bool has_breakpoints = !page->roams && (code_size != 8 || code_has_breakpoints(&emu->code, rip));
    uint32_t count = 0;

    for (*length = 0; count < BLOCK_MAX_INSNS;) {
        struct insn *insn = &insns[count];
        if (count && has_breakpoints && breakpoint_at(emu, rip + *length))
            break;
        if (!insn_decode(code + *length, available - *length, rip + *length, code_size, insn) ||
            (unlikely(emu->engine.delays) && chaos_excludes(emu, code + *length, insn, emu->cpu->regs.cpl == 3)))
            break;
        prepare(emu, insn, code_size);
        *length += insn->length;
        count++;
        if (insn_ends_block(insn))
            break;
    }
    return count;
}

/* The start of the page after the one at `rip`, if it can be fetched from with no side effect. */
static const uint8_t *next_page(struct cpu *cpu, uint64_t rip)
{
    const uint64_t address = rip + bytes_left_in_page(rip);
    return cpu->regs.code_size == 8 ? mmu_peek(cpu, address, ACCESS_FETCH, privilege_of(cpu)) : NULL;
}

static uint32_t decode_overhanging(struct cpu *cpu, const struct code_page *page, uint64_t rip, struct insn *insn,
                                   uint64_t *beyond)
{
    const uint8_t *next = next_page(cpu, rip);
    const size_t length = bytes_left_in_page(rip);
    uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH + sizeof *beyond];

    if (!next || length >= X86_MAX_INSTRUCTION_LENGTH)
        return 0;
    memcpy(bytes, page->bytes + page_offset(rip), length);
    memcpy(bytes + length, next, sizeof *beyond);
    if (!insn_decode(bytes, length + sizeof *beyond, page->address + page_offset(rip), 8, insn) ||
        insn->length <= length)
        return 0;
    prepare(cpu->emu, insn, 8);
    *beyond = load_u64(next) & size_mask(insn->length - length);
    return 1;
}

static __attribute__((noinline)) bool overhang_matches(struct cpu *cpu, const struct block *block, uint64_t rip)
{
    const uint8_t *next = next_page(cpu, rip);
    return next && (load_u64(next) & size_mask(block->overhang)) == block->beyond;
}

static __attribute__((noinline)) struct block *create(struct emu *emu, struct code_page *page, uint32_t offset,
                                                      uint64_t rip)
{
    struct insn insns[BLOCK_MAX_INSNS];
    size_t length;
    uint64_t beyond = 0;
    const uint32_t count =
        decode_run(emu, page, offset, insns, &length) ?: decode_overhanging(emu->cpu, page, rip, insns, &beyond);
    const uint32_t place = count ? code_page_allocate(emu, page, size_of_block(count)) : 0;
    if (!place)
        return NULL;

    struct block *const block = block_at(emu, place);
    *block = (struct block){.page = page,
                            .next = page->buckets[offset / BUCKET_SIZE],
                            .offset = offset,
                            .length = length ?: VM_PAGE_SIZE - offset,
                            .beyond = beyond,
                            .breakpoint = page->roams ? NULL : breakpoint_at(emu, rip),
                            .count = count,
                            .overhang = length ? 0 : insns->length - (VM_PAGE_SIZE - offset)};
    memcpy(block->insns, insns, count * sizeof *insns);
    page->buckets[offset / BUCKET_SIZE] = place;
    page->lines |= lines_of(offset, block->length);
    page->longest_block = MAX(page->longest_block, block->length);
    page->block_count++;
    return block;
}

/* ---- Finding them ---- */

ALWAYS_INLINE struct block *find(struct emu *emu, struct code_page *page, uint32_t offset, uint64_t rip)
{
    for (uint32_t place = page->buckets[offset / BUCKET_SIZE]; place;) {
        struct block *const block = block_at(emu, place);
        if (block->offset == offset && (likely(!block->overhang) || overhang_matches(emu->cpu, block, rip)))
            return block;
        place = block->next;
    }
    return create(emu, page, offset, rip);
}

static struct block *find_fetched(struct cpu *cpu, const uint8_t *code, uint64_t rip)
{
    struct code_page *const page = code ? code_page_find(cpu, code, rip) : NULL;
    return page ? find(cpu->emu, page, code - page->bytes, rip) : NULL;
}

struct block *block_peek(struct cpu *cpu, uint64_t rip)
{
    struct code_page *const page = code_page_mapped(cpu, cpu->emu->code.pages, rip);
    if (page)
        return find(cpu->emu, page, page_offset(rip), rip);
    return find_fetched(cpu, mmu_peek(cpu, fetch_address(&cpu->regs, rip), ACCESS_FETCH, privilege_of(cpu)), rip);
}

static __attribute__((noinline)) struct block *fetch_unmapped(struct cpu *cpu)
{
    struct emu *const emu = cpu->emu;
    emu->fetching = true;
    const uint64_t physical =
        mmu_translate(cpu, fetch_address(&cpu->regs, cpu->regs.rip), ACCESS_FETCH, privilege_of(cpu));
    emu->fetching = false;
    return find_fetched(cpu, ram_at(emu->ram, physical, 1), cpu->regs.rip);
}

struct block *block_fetch(struct cpu *cpu)
{
    const uint64_t rip = cpu->regs.rip;
    struct code_page *const page = code_page_mapped(cpu, cpu->emu->code.pages, rip);
    return likely(page) ? find(cpu->emu, page, page_offset(rip), rip) : fetch_unmapped(cpu);
}

struct block *block_around(struct cpu *cpu, uint32_t *index)
{
    const struct code_page *const page = code_page_mapped(cpu, cpu->emu->code.pages, cpu->regs.rip);
    const uint32_t offset = page_offset(cpu->regs.rip);
    for (uint32_t back = 0; page && back <= MIN(offset, page->longest_block); back += BUCKET_SIZE) {
        for (uint32_t place = page->buckets[(offset - back) / BUCKET_SIZE]; place;) {
            struct block *const block = block_at(cpu->emu, place);
            uint32_t at = block->offset;
            for (*index = 0; at < offset && offset < block->offset + block->length; ++*index)
                at += block->insns[*index].length;
            if (at == offset && !block->overhang)
                return block;
            place = block->next;
        }
    }
    return NULL;
}

void block_fetch_insn(struct cpu *cpu, struct insn *insn)
{
    const uint64_t rip = cpu->regs.rip, address = fetch_address(&cpu->regs, rip);
    const uint32_t code_size = cpu->regs.code_size;
    uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH];
    const size_t first_size = MIN(sizeof bytes, bytes_left_in_page(address));

    cpu->emu->fetching = true;
    mem_fetch(cpu, address, bytes, first_size);
    if (!insn_decode(bytes, first_size, rip, code_size, insn)) {
        mem_fetch(cpu, fetch_address(&cpu->regs, rip + first_size), bytes + first_size, sizeof bytes - first_size);
        insn_decode(bytes, sizeof bytes, rip, code_size, insn);
    }
    cpu->emu->fetching = false;
    prepare(cpu->emu, insn, code_size);
}

/* ---- Running them ---- */

void block_interpret(struct cpu *cpu, const struct block *block, uint32_t first, uint32_t end)
{
    const uint64_t slide = block_slide(block, cpu->regs.rip);
    for (const struct insn *insn = block->insns + first; insn < block->insns + end && cpu->budget > 0; insn++) {
        if (slide && insn_is_relative(insn)) {
            const struct insn moved = insn_moved_by(insn, slide);
            cpu_execute(cpu, &moved);
            cpu->insn = insn;
        } else {
            cpu_execute(cpu, insn);
        }
    }
}

/* ---- Dropping them ---- */

/* Drops those that hold any byte from `start` to before `end`, and are `unwanted` if that is not NULL. */
static void drop_range(struct emu *emu, struct code_page *page, uint32_t start, uint32_t end, block_test *unwanted)
{
    const uint32_t first = start - MIN(start, page->longest_block);
    for (uint32_t bucket = first / BUCKET_SIZE; bucket <= (end - 1) / BUCKET_SIZE; bucket++) {
        for (uint32_t *link = &page->buckets[bucket]; *link;) {
            struct block *const block = block_at(emu, *link);
            if (block->offset >= end || block->offset + block->length <= start || (unwanted && !unwanted(emu, block))) {
                link = &block->next;
                continue;
            }
            *link = block->next;
            page->block_count--;
            page->garbage += size_of_block(block->count);
            if (emu->cpu->jit)
                jit_drop_block(emu->cpu->jit, block);
            cpu_yield(emu->cpu);
        }
    }
}

void block_drop_page(struct emu *emu, struct code_page *page)
{
    if (page->block_count)
        drop_range(emu, page, 0, VM_PAGE_SIZE, NULL);
    code_page_release(emu, page);
}

static void drop_bytes(struct emu *emu, struct code_page *page, uint32_t offset, uint32_t size)
{
    if (page->lines & lines_of(offset, size))
        drop_range(emu, page, offset, offset + size, NULL);
    if (!page->block_count || page->garbage > MAX_GARBAGE)
        block_drop_page(emu, page);
}

void block_drop_written(struct emu *emu, uint64_t physical, size_t size)
{
    for (struct code_page *page = mmu_page_at(emu, physical)->code, *next; page; page = next) {
        next = page->next_of_ram;
        drop_bytes(emu, page, page_offset(physical), size);
    }
}

/* Outside 64-bit code a segment's base can make a page's addresses run on into the next virtual page. */
void block_drop_at(struct emu *emu, uint64_t rip)
{
    for (uint64_t back = 0; back <= VM_PAGE_SIZE; back += VM_PAGE_SIZE) {
        for (struct code_page *page = *code_pages_at(&emu->code, rip - back), *next; page; page = next) {
            next = page->next_at_address;
            if (rip - page->address < VM_PAGE_SIZE)
                drop_bytes(emu, page, rip - page->address, 1);
        }
    }
}

void block_drop_if(struct emu *emu, block_test *unwanted)
{
    for (struct code_page *page = emu->code.pages; page <= emu->code.pages + emu->code.pages_made; page++)
        if (page->bytes)
            drop_range(emu, page, 0, VM_PAGE_SIZE, unwanted);
}
