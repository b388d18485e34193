/* The cache of decoded blocks. */
#include "vmm/emu/access.h"
#include "vmm/emu/emu.h"
#include "vmm/emu/interp/interp.h"
#include "vmm/emu/jit/jit.h"

#define CACHE_LIMIT (56 * MIB)
#define LINE_SIZE (VM_PAGE_SIZE / 64)

static struct block **bucket_of(struct block_cache *cache, const uint8_t *code, uint64_t rip)
{
    const uint64_t hash = ((uintptr_t)code + (rip >> 12)) * UINT64_C(0x9e3779b97f4a7c15);
    return &cache->buckets[(hash >> 40) % BLOCK_BUCKETS];
}

static struct block **virtual_page_bucket(struct block_cache *cache, uint64_t rip)
{
    return &cache->by_virtual_page[rip / VM_PAGE_SIZE % VIRTUAL_PAGE_BUCKETS];
}

static struct mmu_page *page_of_code(struct emu *emu, const uint8_t *code)
{
    return &emu->mmu.pages[(code - emu->ram->base) / VM_PAGE_SIZE];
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

static uint32_t decode_run(const struct emu *emu, const uint8_t *code, uint64_t rip, struct insn *insns, size_t *length)
{
    const uint32_t code_size = emu->cpu->regs.code_size;
    const size_t available = bytes_left_in_page(code - emu->ram->base);
    uint32_t count = 0;

    for (*length = 0; count < BLOCK_MAX_INSNS;) {
        struct insn *insn = &insns[count];
        if (count && breakpoint_at(emu, rip + *length))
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
    uint64_t physical;
    if (cpu->regs.code_size != 8 || !mmu_peek_fetch(cpu, address, &physical))
        return NULL;
    return tlb_lookup(cpu, address, 1, ACCESS_FETCH);
}

static uint32_t decode_overhanging(struct cpu *cpu, const uint8_t *code, uint64_t rip, struct insn *insn,
                                   uint64_t *beyond)
{
    const uint8_t *next = next_page(cpu, rip);
    const size_t length = bytes_left_in_page(rip);
    uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH + sizeof *beyond];

    if (!next || length >= X86_MAX_INSTRUCTION_LENGTH)
        return 0;
    memcpy(bytes, code, length);
    memcpy(bytes + length, next, sizeof *beyond);
    if (!insn_decode(bytes, length + sizeof *beyond, rip, 8, insn) || insn->length <= length)
        return 0;
    prepare(cpu->emu, insn, 8);
    *beyond = load_u64(next) & size_mask(insn->length - length);
    return 1;
}

static __attribute__((noinline)) bool overhang_matches(struct cpu *cpu, const struct block *block)
{
    const uint8_t *next = next_page(cpu, block->rip);
    return next && (load_u64(next) & size_mask(block->overhang)) == block->beyond;
}

static void enter(struct emu *emu, struct block *block)
{
    const uint64_t physical = block->code - emu->ram->base;
    struct block **bucket = bucket_of(&emu->blocks, block->code, block->rip);
    struct block **neighbours = virtual_page_bucket(&emu->blocks, block->rip);
    struct mmu_page *page = page_of_code(emu, block->code);

    if (!page->blocks) {
        page->code_lines = 0;
        mmu_protect(emu, physical);
    }
    page->code_lines |= lines_of(page_offset(physical), block->length);
    block->next_in_page = page->blocks;
    block->next_in_bucket = *bucket;
    block->next_in_virtual_page = *neighbours;
    page->blocks = *bucket = *neighbours = block;
}

static __attribute__((noinline)) struct block *create(struct emu *emu, const uint8_t *code, uint64_t rip)
{
    struct insn insns[BLOCK_MAX_INSNS];
    size_t length;
    uint64_t beyond = 0;
    const uint32_t count =
        decode_run(emu, code, rip, insns, &length) ?: decode_overhanging(emu->cpu, code, rip, insns, &beyond);
    if (!count)
        return NULL;

    const size_t size = sizeof(struct block) + count * sizeof *insns;
    struct block *block = arena_alloc(&emu->blocks.memory, size);
    block->rip = rip;
    block->code = code;
    block->mode = cpu_mode(&emu->cpu->regs);
    block->count = count;
    block->length = length ?: bytes_left_in_page(rip);
    block->overhang = length ? 0 : insns->length - block->length;
    block->beyond = beyond;
    block->breakpoint = breakpoint_at(emu, rip);
    memcpy(block->insns, insns, count * sizeof *insns);
    enter(emu, block);

    emu->blocks.bytes += size;
    emu->blocks.flush_wanted |= emu->blocks.bytes > CACHE_LIMIT;
    return block;
}

ALWAYS_INLINE struct block *find(struct emu *emu, const uint8_t *code, uint64_t rip)
{
    const uint32_t mode = cpu_mode(&emu->cpu->regs);
    for (struct block *block = *bucket_of(&emu->blocks, code, rip); block; block = block->next_in_bucket)
        if (block->code == code && block->rip == rip && block->mode == mode &&
            (likely(!block->overhang) || overhang_matches(emu->cpu, block)))
            return block;
    return create(emu, code, rip);
}

struct block *block_peek(struct cpu *cpu, uint64_t rip)
{
    uint64_t physical;
    if (!mmu_peek_fetch(cpu, fetch_address(&cpu->regs, rip), &physical))
        return NULL;
    return find(cpu->emu, cpu->emu->ram->base + physical, rip);
}

struct block *block_fetch(struct cpu *cpu)
{
    struct emu *emu = cpu->emu;
    const uint64_t rip = cpu->regs.rip, address = fetch_address(&cpu->regs, rip);
    const uint8_t *code = tlb_lookup(cpu, address, 1, ACCESS_FETCH);

    if (unlikely(!code)) {
        emu->fetching = true;
        code = ram_at(emu->ram, mmu_translate(cpu, address, ACCESS_FETCH, privilege_of(cpu)), 1);
        emu->fetching = false;
        if (!code)
            return NULL;
    }
    return find(emu, code, rip);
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

/* ---- Dropping them ---- */

/* `link` points to the block in its page's list. */
static void drop(struct emu *emu, struct block **link)
{
    struct block *block = *link;
    struct block **in_bucket = bucket_of(&emu->blocks, block->code, block->rip);
    while (*in_bucket != block)
        in_bucket = &(*in_bucket)->next_in_bucket;
    *in_bucket = block->next_in_bucket;
    *link = block->next_in_page;

    block->dropped = true;
    if (emu->cpu->jit)
        jit_drop_block(emu->cpu->jit, block);
    cpu_yield(emu->cpu);
}

void block_drop_written(struct emu *emu, uint64_t physical, size_t size)
{
    const uint8_t *start = emu->ram->base + physical;
    struct mmu_page *page = page_of_code(emu, start);
    if (!(page->code_lines & lines_of(page_offset(physical), size)))
        return;

    page->code_lines = 0;
    for (struct block **link = &page->blocks, *block; (block = *link);) {
        if (block->code < start + size && start < block->code + block->length) {
            drop(emu, link);
        } else {
            page->code_lines |= lines_of(page_offset(block->code - emu->ram->base), block->length);
            link = &block->next_in_page;
        }
    }
}

/* `link` points to the block in the list of its virtual page. Returns the link to the next. */
static struct block **drop_neighbour(struct emu *emu, struct block **link, bool is_unwanted)
{
    struct block *const block = *link;
    if (is_unwanted && !block->dropped) {
        struct block **in_page = &page_of_code(emu, block->code)->blocks;
        while (*in_page != block)
            in_page = &(*in_page)->next_in_page;
        drop(emu, in_page);
    }
    if (!block->dropped)
        return &block->next_in_virtual_page;
    *link = block->next_in_virtual_page;
    return link;
}

/* Outside 64-bit code a segment's base can make a block's addresses run on into the next virtual page. */
void block_drop_at(struct emu *emu, uint64_t rip)
{
    for (uint64_t back = 0; back <= VM_PAGE_SIZE; back += VM_PAGE_SIZE) {
        for (struct block **link = virtual_page_bucket(&emu->blocks, rip - back), *block; (block = *link);) {
            link = drop_neighbour(emu, link, rip - block->rip < block->length);
        }
    }
}

void block_drop_if(struct emu *emu, bool (*unwanted)(const struct emu *emu, const struct block *block))
{
    for (size_t i = 0; i < VIRTUAL_PAGE_BUCKETS; i++)
        for (struct block **link = &emu->blocks.by_virtual_page[i], *block; (block = *link);)
            link = drop_neighbour(emu, link, !block->dropped && unwanted(emu, block));
}

void block_request_flush(struct cpu *cpu)
{
    cpu->emu->blocks.flush_wanted = true;
    cpu_yield(cpu);
}

void block_flush_all(struct emu *emu)
{
    struct block_cache *cache = &emu->blocks;
    for (size_t i = 0; i < VIRTUAL_PAGE_BUCKETS; i++)
        for (const struct block *block = cache->by_virtual_page[i]; block; block = block->next_in_virtual_page)
            page_of_code(emu, block->code)->blocks = NULL;
    arena_free(&cache->memory);
    memset(cache, 0, sizeof *cache);
    if (emu->cpu->jit)
        jit_flush(emu->cpu->jit);
}
