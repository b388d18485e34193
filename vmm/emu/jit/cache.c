#include "vmm/emu/jit/cache.h"

#include <sys/mman.h>

#include "vmm/emu/jit/jit.h"
#include "vmm/emu/jit/translator.h"

#define GATES_SIZE (16 * KIB)
#define HOT_PER_SEGMENT (3 * MIB)
#define COLD_PER_SEGMENT (4 * MIB)
#define EXITS_PER_SEGMENT (96 * KIB)
#define CODE_PER_SEGMENT (HOT_PER_SEGMENT + COLD_PER_SEGMENT)
#define BYTES_PER_SEGMENT (CODE_PER_SEGMENT + EXITS_PER_SEGMENT * sizeof(struct trace_exit))
#define MAX_CODE_PER_STEP 1024
#define DEFAULT_THRESHOLD 8

/* ---- Links ---- */

static void aim_link(struct jit *jit, const struct trace_exit *exit, const uint8_t *target, int8_t charge,
                     uint16_t page)
{
    uint8_t *const jump = jit->memory + exit->code;
    const int32_t place = jit_place_of_page(page).disp;
    *jit_charge_of(jit, exit) = charge;
    if (!exit->page)
        memcpy(jump - exit->page_back, &place, sizeof place);
    asm_aim(jump, target);
}

static void leave_ring(struct jit *jit, struct trace_exit *exit)
{
    jit->exits[exit->previous].next = exit->next;
    jit->exits[exit->next].previous = exit->previous;
    exit->next = exit->previous = 0;
}

void jit_cache_link(struct jit *jit, uint32_t exit_number, struct trace *trace)
{
    struct trace_exit *const exit = &jit->exits[exit_number], *const ring = &jit->exits[trace->first_exit];
    const bool is_checked = exit->checked.low <= trace->stack.low && exit->checked.high >= trace->stack.high;
    const uint8_t *const target = is_checked ? trace->past_stack_check : trace->body;
    const uint8_t *const jump = jit->memory + exit->code;
    if (jump + (int32_t)load_u32(jump - sizeof(uint32_t)) == target)
        return;
    if (exit->next)
        leave_ring(jit, exit);
    aim_link(jit, exit, target, (int8_t)(trace->length - exit->unrun), trace->head->page->number);
    exit->next = ring->next;
    exit->previous = trace->first_exit;
    jit->exits[ring->next].previous = exit_number;
    ring->next = exit_number;
}

void jit_cache_forget_jumps(struct cpu *cpu)
{
    uint8_t *const jumps = (uint8_t *)cpu->jit_frame.jumps;
    cpu->jit_frame.jumps[0][0] = cpu->jit->gates.missed_jump;
    for (size_t filled = sizeof(uint8_t *); filled < sizeof cpu->jit_frame.jumps; filled *= 2)
        memcpy(jumps + filled, jumps, filled);
    cpu->jit_frame.has_jumps = true;
}

/* ---- Traces ---- */

void jit_cache_add_use(struct jit *jit, struct block *block, struct trace *trace)
{
    struct trace_use *const use = ARENA_NEW(&jit->segments[jit->segment].memory, struct trace_use);
    *use = (struct trace_use){trace, block->jit.uses, &block->jit.uses, trace->uses};
    if (use->next)
        use->next->link = &use->next;
    block->jit.uses = trace->uses = use;
}

static void drop_trace(struct jit *jit, struct trace *trace)
{
    const struct trace_exit *const ring = &jit->exits[trace->first_exit];
    while (ring->next != trace->first_exit) {
        struct trace_exit *const exit = &jit->exits[ring->next];
        aim_link(jit, exit, jit->memory + exit->code, 0, 0);
        leave_ring(jit, exit);
    }
    for (struct trace_exit *exit = &jit->exits[trace->first_exit + 1]; exit < &jit->exits[trace->end_exit]; exit++)
        if (exit->kind == EXIT_JUMP && exit->next)
            leave_ring(jit, exit);
    for (const struct trace_use *use = trace->uses; use; use = use->next_of_trace) {
        *use->link = use->next;
        if (use->next)
            use->next->link = use->link;
    }
    if (trace->landing)
        asm_jump(&(struct assembler){trace->landing}, ALWAYS, jit->gates.missed_jump);
    trace->head->jit.traces[trace->kind] = NULL;
    trace->head->jit.runs[trace->kind] = jit->threshold / 2;
    trace->head = NULL;
    jit->arrival.jump = 0;
}

void jit_drop_block(struct jit *jit, struct block *block)
{
    while (block->jit.uses)
        drop_trace(jit, block->jit.uses->trace);
    jit->arrival.interpreted = NULL;
}

/* ---- Segments ---- */

static void start_segment(struct jit *jit, uint32_t number)
{
    struct jit_segment *const segment = &jit->segments[number];
    for (struct trace *trace = segment->newest; trace; trace = trace->older)
        if (trace->head)
            drop_trace(jit, trace);
    VEC_FOREACH (cpu, &jit->cpus)
        if (segment->newest && (*cpu)->jit_frame.has_jumps)
            jit_cache_forget_jumps(*cpu);
    arena_free(&segment->memory);
    segment->newest = NULL;

    uint8_t *const hot = jit->memory + number * HOT_PER_SEGMENT;
    uint8_t *const cold = jit->memory + jit->segment_count * HOT_PER_SEGMENT + number * COLD_PER_SEGMENT;
    jit->segment = number;
    jit->hot = (struct code_section){hot + (number ? 0 : GATES_SIZE), hot + HOT_PER_SEGMENT};
    jit->cold = (struct code_section){cold, cold + COLD_PER_SEGMENT};
    jit->next_exit = number * EXITS_PER_SEGMENT + 1;
}

static bool has_room(const struct jit *jit)
{
    const ptrdiff_t most = (ptrdiff_t)TRACE_MAX_STEPS * MAX_CODE_PER_STEP;
    return jit->hot.end - jit->hot.next > most && jit->cold.end - jit->cold.next > most &&
           jit->next_exit % EXITS_PER_SEGMENT <= jit->exits_per_segment;
}

struct trace *jit_cache_add_trace(struct jit *jit, struct block *head, enum trace_kind kind)
{
    if (!has_room(jit))
        start_segment(jit, (jit->segment + 1) % jit->segment_count);
    struct jit_segment *const segment = &jit->segments[jit->segment];
    struct trace *const trace = ARENA_NEW(&segment->memory, struct trace);
    const uint32_t ring = jit->next_exit++;
    *trace = (struct trace){.head = head, .kind = kind, .first_exit = ring, .older = segment->newest};
    jit->exits[ring] = (struct trace_exit){.next = ring, .previous = ring};
    return head->jit.traces[kind] = segment->newest = trace;
}

/* ---- The whole ---- */

void jit_attach(struct jit *jit, struct cpu *cpu)
{
    cpu->jit = jit;
    jit->cpu = cpu;
    VEC_PUSH(&jit->cpus, cpu);
    flags_prepare_frame(&cpu->jit_frame);
    vector_prepare_frame(&cpu->jit_frame);
    system_call_prepare_frame(cpu);
}

struct jit *jit_create(uint32_t divisor)
{
    struct jit *jit = must_calloc(1, sizeof *jit);
    jit->segment_count = JIT_SEGMENTS / divisor;
    const size_t size = jit->segment_count * BYTES_PER_SEGMENT, code_size = jit->segment_count * CODE_PER_SEGMENT;
    uint8_t *memory = MAP_FAILED;
    if (jit_host_is_suitable(jit))
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, code_size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
        if (memory != MAP_FAILED)
            munmap(memory, size);
        free(jit);
        return NULL;
    }
    madvise(memory, size, MADV_HUGEPAGE);

    jit->threshold = DEFAULT_THRESHOLD;
    jit->exits_per_segment = EXITS_PER_SEGMENT - 2 * TRACE_MAX_STUBS;
    jit->memory = memory;
    jit->exits = (struct trace_exit *)(void *)(memory + code_size);
    if (jit_build_gates(jit) > memory + GATES_SIZE)
        abort();
    start_segment(jit, 0);
    return jit;
}

void jit_destroy(struct jit *jit)
{
    munmap(jit->memory, jit->segment_count * BYTES_PER_SEGMENT);
    for (size_t i = 0; i < JIT_SEGMENTS; i++)
        arena_free(&jit->segments[i].memory);
    VEC_FREE(&jit->cpus);
    free(jit);
}
