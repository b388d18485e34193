#include "tests/unit/jit/agree.h"

#include <inttypes.h>
#include <xxhash.h>

#include "tests/unit/jit/generate.h"
#include "tests/unit/unit.h"
#include "vmm/emu/jit/cache.h"
#include "vmm/emu/jit/jit.h"

/* ---- Running ---- */

struct observation {
    uint64_t time, rip, rflags;
    uint64_t gpr[VM_GPR_COUNT];
    uint64_t fp_hash;
};

struct run {
    struct sandbox box;
    const struct program *program;
    uint64_t room; /* added to the addresses of its code */
    VEC(struct observation) seen;
};

struct fault_frame {
    uint64_t rip, cs, rflags, rsp, ss;
};

static struct observation *observe(struct run *run)
{
    const struct cpu_regs *regs = &run->box.cpu->regs;
    VEC_PUSH(&run->seen, (struct observation){cpu_time(run->box.cpu), regs->rip, cpu_rflags(regs),
                                              .fp_hash = XXH3_64bits(&regs->fp, sizeof regs->fp)});
    memcpy(VEC_LAST(&run->seen).gpr, regs->gpr, sizeof run->seen.items->gpr);
    return &VEC_LAST(&run->seen);
}

static void on_breakpoint(void *context, struct vcpu *cpu)
{
    (void)cpu;
    observe(context);
}

/* Skips the instruction, or starts again if the program has gone astray. */
static void on_fault(void *context, struct vcpu *cpu)
{
    struct run *run = context;
    const uint32_t vector = (run->box.cpu->regs.rip - SANDBOX_HANDLER) / SANDBOX_HANDLER_SIZE;
    const uint64_t frame_address = cpu->gpr[VM_RSP] + 8 * has_error_code(vector);
    struct observation *seen = observe(run);
    struct insn insn;

    if (frame_address != SANDBOX_HANDLER - sizeof(struct fault_frame))
        return; /* the program has jumped here, or has moved the handlers' stack */
    struct fault_frame *frame = (void *)sandbox_at(&run->box, frame_address);
    seen->rip = frame->rip;
    seen->rflags = frame->rflags;
    const uint64_t offset = frame->rip - run->room - SANDBOX_CODE;
    if (offset < SANDBOX_CODE_SIZE &&
        insn_decode(run->program->code + offset, SANDBOX_CODE_SIZE - offset, 0, 8, &insn) && !insn_ends_block(&insn))
        frame->rip += insn.length;
    else
        frame->rip = run->room + PROGRAM_START;
    frame->rflags &= ~RFLAGS_RF;
}

static void start(struct run *run, const struct program *program, bool jit, uint8_t cpl)
{
    uint64_t random = program->random;
    struct error err;

    *run = (struct run){.program = program, .room = program->alias};
    sandbox_init(&run->box, jit, cpl);
    struct engine *engine = run->box.engine;
    struct cpu_regs *regs = &run->box.cpu->regs;

    memcpy(sandbox_at(&run->box, SANDBOX_CODE), program->code, sizeof program->code);
    for (uint64_t offset = 0; offset < SANDBOX_DATA_SIZE; offset += sizeof(union vector))
        *(union vector *)sandbox_at(&run->box, SANDBOX_DATA + offset) = generate_vector(&random);
    for (uint32_t i = 0; i < VM_GPR_COUNT; i++) {
        regs->gpr[i] = generate_integer(&random);
        regs->fp.ymm[i][0] = generate_vector(&random);
    }
    regs->rip = program->alias + PROGRAM_START;
    regs->segment[SEG_GS].base = 32;
    regs->syscall_mask = random_next(&random) & (RFLAGS_STATUS | RFLAGS_DF | RFLAGS_IF);

    VEC_FOREACH (address, &program->breakpoints)
        vm_breakpoint_set(emu_of(engine)->vm, 0, program->roams ? *address % SANDBOX_ROOM + SANDBOX_ROOM : *address,
                          on_breakpoint, run, &err);
    for (uint32_t vector = 0; vector <= X86_XM; vector++)
        vm_breakpoint_set(emu_of(engine)->vm, 0, SANDBOX_HANDLER + vector * SANDBOX_HANDLER_SIZE, on_fault, run, &err);
}

/* If the old room stays, the code is in two at once. */
static void move(struct run *run, uint64_t room, bool old_stays)
{
    struct cpu_regs *const regs = &run->box.cpu->regs;
    if (run->room != run->program->alias)
        sandbox_map_room(&run->box, run->room, old_stays);
    sandbox_map_room(&run->box, room, true);
    if (regs->cpl == 3 && regs->rip - run->room - SANDBOX_CODE < SANDBOX_CODE_SIZE)
        regs->rip += room - run->room;
    run->room = room;
}

/* Now and then the caches are so small that they keep evicting. */
static void tune(struct cpu *cpu, uint64_t *random)
{
    cpu->jit->threshold = random_below(random, 4);
    if (one_in(random, 8))
        cpu->jit->exits_per_segment = 1;
    if (one_in(random, 8))
        cpu->emu->code.chunk_limit = 8 + random_below(random, 16);
}

static void finish(struct run *run)
{
    sandbox_deinit(&run->box);
    VEC_FREE(&run->seen);
}

static enum engine_stop run_until(struct run *run, uint64_t time)
{
    uint32_t cpu;
    struct error err;
    run->seen.count = 0;
    const enum engine_stop stop = run->box.engine->ops->run(run->box.engine, time, &cpu, &err);
    observe(run);
    return stop;
}

static void print_observation(const char *name, const struct observation *seen)
{
    print_error("%s: time %" PRIu64 " rip %" PRIx64 " rflags %" PRIx64 " fp %" PRIx64 "\n   ", name, seen->time,
                seen->rip, seen->rflags, seen->fp_hash);
    for (uint32_t i = 0; i < VM_GPR_COUNT; i++)
        print_error(" %" PRIx64, seen->gpr[i]);
    print_error("\n");
}

static void print_code(const struct program *program, uint64_t rip)
{
    print_error("code at %" PRIx64 ":", rip);
    for (uint64_t offset = rip % SANDBOX_ROOM - SANDBOX_CODE, n = 0; offset < SANDBOX_CODE_SIZE && n < 96; n++)
        print_error(" %02x", program->code[offset++]);
    print_error("\n");
}

static bool are_same(const struct run *expected, const struct run *found)
{
    for (size_t i = 0; i < MIN(expected->seen.count, found->seen.count); i++) {
        if (memcmp(&expected->seen.items[i], &found->seen.items[i], sizeof *found->seen.items) == 0)
            continue;
        print_observation("before", &expected->seen.items[i ? i - 1 : 0]);
        print_observation("interpreter", &expected->seen.items[i]);
        print_observation("JIT", &found->seen.items[i]);
        print_code(expected->program, expected->seen.items[i ? i - 1 : 0].rip);
        print_code(expected->program, expected->program->alias + PROGRAM_START);
        return false;
    }
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the digest covers the padding too */
    if (memcmp(&expected->box.cpu->regs, &found->box.cpu->regs, sizeof(struct cpu_regs)) == 0 &&
        memcmp(expected->box.ram.base, found->box.ram.base, SANDBOX_RAM_SIZE) == 0)
        return true;
    print_error("memory or a system register differs\n");
    return false;
}

bool agree_on(const struct program *program, uint8_t cpl, uint64_t instructions)
{
    uint64_t random = program->random;
    struct run interpreted, translated;

    start(&interpreted, program, false, cpl);
    start(&translated, program, true, cpl);
    if (!translated.box.cpu->jit) {
        print_message("this host cannot run the JIT\n");
        skip();
        return true; /* skip does not return, but the analyzer cannot know */
    }
    tune(translated.box.cpu, &random);

    bool same = true;
    enum engine_stop stop = ENGINE_STOP_TIME;
    for (uint64_t time = 0; same && time < instructions && stop == ENGINE_STOP_TIME;) {
        if (program->roams && (!time || one_in(&random, 3))) {
            const uint64_t room = (1 + random_below(&random, SANDBOX_ROOMS - 1)) * SANDBOX_ROOM;
            const bool old_stays = one_in(&random, 16);
            move(&interpreted, room, old_stays);
            move(&translated, room, old_stays);
        }
        time += 1 + random_below(&random, MIN(instructions, 4000));
        stop = run_until(&interpreted, time);
        same = run_until(&translated, time) == stop;
        same &= are_same(&interpreted, &translated);
    }
    finish(&interpreted);
    finish(&translated);
    return same;
}
