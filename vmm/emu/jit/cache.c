#include "vmm/emu/jit/cache.h"

#include <sys/mman.h>

#include "vmm/emu/jit/jit.h"
#include "vmm/emu/jit/translator.h"

#define HOT_SIZE (24 * MIB)
#define COLD_SIZE (8 * MIB)
#define MAX_EXITS (512 * KIB)
#define MAX_CODE_PER_STEP 512
#define DEFAULT_THRESHOLD 32

/* ---- Pages ---- */

static uint16_t first_page_at(const struct jit *jit, uint64_t address)
{
    const struct code_page *page = map_get(&jit->pages_by_address, address / VM_PAGE_SIZE);
    return page ? page - jit->pages : 0;
}

static uint16_t find_page(struct jit *jit, const struct block *block)
{
    const uint8_t *host = block->code - block->rip % VM_PAGE_SIZE;
    const uint16_t first = first_page_at(jit, block->rip);

    for (uint16_t number = first; number; number = jit->pages[number].next)
        if (jit->pages[number].host == host && jit->pages[number].mode == block->mode)
            return number;
    if (jit->page_count == JIT_MAX_PAGES)
        return 0;
    jit->pages[jit->page_count] = (struct code_page){.host = host, .mode = block->mode, .next = first};
    map_put(&jit->pages_by_address, block->rip / VM_PAGE_SIZE, &jit->pages[jit->page_count]);
    return jit->page_count++;
}

bool jit_cache_map_page(struct jit *jit, struct block *block)
{
    if (!block->jit.page)
        block->jit.page = find_page(jit, block);
    const uint16_t number = block->jit.page;
    if (!number)
        return false;
    struct jit_frame *const frame = &jit->cpu->jit_frame;
    if (!frame->listed[number])
        VEC_PUSH(&frame->maybe_mapped[block->rip >> 63], number);
    frame->listed[number] = frame->mapped[number] = true;
    return true;
}

void jit_unmap_page(struct cpu *cpu, uint64_t address)
{
    for (uint16_t number = first_page_at(cpu->jit, address); number; number = cpu->jit->pages[number].next)
        cpu->jit_frame.mapped[number] = false;
}

static void unmap_half(struct jit_frame *frame, uint32_t half)
{
    VEC_FOREACH (number, &frame->maybe_mapped[half])
        frame->listed[*number] = frame->mapped[*number] = false;
    frame->maybe_mapped[half].count = 0;
}

void jit_unmap_lower_half(struct cpu *cpu)
{
    unmap_half(&cpu->jit_frame, 0);
}

void jit_unmap_all(struct cpu *cpu)
{
    unmap_half(&cpu->jit_frame, 0);
    unmap_half(&cpu->jit_frame, 1);
}

/* ---- Traces ---- */

bool jit_cache_has_room(const struct jit *jit)
{
    const ptrdiff_t most = (ptrdiff_t)TRACE_MAX_STEPS * MAX_CODE_PER_STEP;
    return jit->hot.end - jit->hot.next > most && jit->cold.end - jit->cold.next > most &&
           jit->exit_count + TRACE_MAX_STUBS + TRACE_MAX_STEPS < MAX_EXITS;
}

struct trace *jit_cache_add_trace(struct jit *jit, struct block *head)
{
    head->jit.trace = arena_alloc(&jit->traces, sizeof(struct trace));
    head->jit.trace->head = head;
    return head->jit.trace;
}

void jit_cache_add_use(struct jit *jit, struct block *block, struct trace *trace)
{
    struct trace_use *use = arena_alloc(&jit->traces, sizeof *use);
    *use = (struct trace_use){trace, block->jit.uses};
    block->jit.uses = use;
}

void jit_cache_link(struct jit *jit, uint32_t exit_number, struct trace *trace)
{
    struct trace_exit *exit = &jit->exits[exit_number];
    uint8_t *jump = jit->memory + exit->code;
    const bool linked = load_u32(jump - sizeof(uint32_t));
    if (linked)
        return;
    asm_aim(jump, exit->page == trace->head->jit.page ? trace->body : trace->entry);
    exit->next_link = trace->links;
    trace->links = exit_number;
}

static struct jit_jump no_jump(const struct jit *jit, bool user)
{
    return (struct jit_jump){.code = jit->gates[user].unknown_jump};
}

void jit_cache_unlink(struct cpu *cpu, struct trace *trace)
{
    struct jit *const jit = cpu->jit;
    for (; trace->links; trace->links = jit->exits[trace->links].next_link) {
        uint8_t *jump = jit->memory + jit->exits[trace->links].code;
        asm_aim(jump, jump);
    }
    struct jit_jump *entry = jump_entry(cpu, is_user(trace->head), trace->head->rip);
    if (entry->code == trace->entry)
        *entry = no_jump(jit, is_user(trace->head));
}

void jit_drop_block(struct jit *jit, struct block *block)
{
    for (; block->jit.uses; block->jit.uses = block->jit.uses->next) {
        struct trace *trace = block->jit.uses->trace;
        if (!trace->head)
            continue;
        VEC_FOREACH (cpu, &jit->cpus)
            jit_cache_unlink(*cpu, trace);
        trace->head->jit.trace = NULL;
        trace->head->jit.runs = 0;
        trace->head = NULL;
    }
}

/* ---- The whole ---- */

static void reset_frame(struct cpu *cpu)
{
    jit_unmap_all(cpu);
    for (uint32_t user = 0; user < 2; user++)
        for (size_t i = 0; i < 1 << JIT_JUMP_BITS; i++)
            cpu->jit_frame.jumps[user][i] = no_jump(cpu->jit, user);
}

void jit_attach(struct jit *jit, struct cpu *cpu)
{
    cpu->jit = jit;
    jit->cpu = cpu;
    VEC_PUSH(&jit->cpus, cpu);
    flags_prepare_frame(&cpu->jit_frame);
    vector_prepare_frame(&cpu->jit_frame);
    reset_frame(cpu);
}

void jit_flush(struct jit *jit)
{
    VEC_FOREACH (cpu, &jit->cpus)
        reset_frame(*cpu);
    map_free(&jit->pages_by_address);
    arena_free(&jit->traces);
    jit->page_count = jit->exit_count = 1;
    jit->hot.next = jit->hot.start;
    jit->cold.next = jit->cold.start;
    jit->interpreted = NULL;
    jit->unlinked = 0;
}

struct jit *jit_create(void)
{
    struct jit *jit = must_calloc(1, sizeof *jit);
    void *memory = MAP_FAILED;
    if (jit_host_is_suitable(jit))
        memory =
            mmap(NULL, HOT_SIZE + COLD_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        free(jit);
        return NULL;
    }
    madvise(memory, HOT_SIZE, MADV_HUGEPAGE);

    jit->threshold = DEFAULT_THRESHOLD;
    jit->memory = memory;
    jit->hot = (struct code_section){.start = jit_build_gates(jit), .end = jit->memory + HOT_SIZE};
    jit->cold = (struct code_section){.start = jit->hot.end, .end = jit->hot.end + COLD_SIZE};
    jit->exits = must_calloc(MAX_EXITS, sizeof *jit->exits);
    jit_flush(jit);
    return jit;
}

void jit_destroy(struct jit *jit)
{
    munmap(jit->memory, HOT_SIZE + COLD_SIZE);
    free(jit->exits);
    arena_free(&jit->traces);
    map_free(&jit->pages_by_address);
    VEC_FOREACH (cpu, &jit->cpus) {
        VEC_FREE(&(*cpu)->jit_frame.maybe_mapped[0]);
        VEC_FREE(&(*cpu)->jit_frame.maybe_mapped[1]);
    }
    VEC_FREE(&jit->cpus);
    free(jit);
}
