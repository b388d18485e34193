#include "vmm/emu/chaos.h"

#include <xxhash.h>

#include "vmm/emu/access.h"
#include "vmm/emu/emu.h"
#include "vmm/emu/mmu_walk.h"
#include "vmm/emu/state.h"

#define KERNEL_STACK_SIZE (16 * KIB)

static uint32_t site_of(const uint8_t *code, const struct insn *insn, bool in_program)
{
    const uint32_t hash = (uint32_t)XXH3_64bits(code, insn->length) & -(2 * SITE_IN_PROGRAM);
    return (hash ?: 2 * SITE_IN_PROGRAM) | (in_program ? SITE_IN_PROGRAM : 0) | (uint32_t)page_offset((uintptr_t)code);
}

/* A program's threads differ in their FS base, or with 32 bits in their GS base. A kernel's differ in their stacks. */
static struct chaos_thread thread_for(const struct cpu_regs *regs, bool in_program)
{
    if (!in_program)
        return (struct chaos_thread){.own = (uint32_t)((regs->gpr[VM_RSP] - 1) / KERNEL_STACK_SIZE)};
    const uint64_t base = regs->segment[SEG_FS].base ^ (regs->cpl ? regs->segment[SEG_GS].base : regs->kernel_gs_base);
    return (struct chaos_thread){(uint32_t)(regs->cr3 / VM_PAGE_SIZE) | 1, (uint32_t)(base ^ base >> 32)};
}

/* False for an instruction that lies in two pages, or not in RAM. */
static bool describe(struct cpu *cpu, const struct insn *insn, uint64_t rip, struct chaos_access *out)
{
    const bool in_program = cpu->regs.cpl == 3;
    const uint8_t *const code = mmu_peek(cpu, fetch_address(&cpu->regs, rip), ACCESS_FETCH, privilege_of(cpu));
    if (!code || insn->length > bytes_left_in_page((uintptr_t)code))
        return false;
    *out = (struct chaos_access){
        .cpu = &vcpu_of_cpu(cpu)->vcpu,
        .serial = cpu_instructions(cpu),
        .time = cpu_time(cpu),
        .thread = thread_for(&cpu->regs, in_program),
        .rip = rip,
        .code_page = code - page_offset((uintptr_t)code),
        .site = site_of(code, insn, in_program),
    };
    return true;
}

/* ---- Blocks ---- */

bool chaos_excludes(const struct emu *emu, const uint8_t *code, const struct insn *insn, bool in_program)
{
    return delays_watch_offset(emu->engine.delays, page_offset((uintptr_t)code)) &&
           delays_watch_site(emu->engine.delays, site_of(code, insn, in_program));
}

static bool holds_watched_site(const struct emu *emu, const struct block *block)
{
    const uint64_t *const offsets = emu->engine.delays->state.offsets;
    const size_t start = block->offset;
    uint64_t near = 0;
    for (size_t word = start / 64; word <= (start + block->length - 1) / 64; word++)
        near |= offsets[word];
    const uint8_t *code = block_bytes(block);
    for (uint32_t i = 0; near && !block->overhang && i < block->count; code += block->insns[i++].length)
        if (chaos_excludes(emu, code, &block->insns[i], block->page->mode & 1))
            return true;
    return false;
}

static void set_observing(struct emu *emu, bool observes)
{
    emu->observes = observes;
    if (observes)
        emu_forget_translations(&emu->engine);
}

void emu_delays_changed(struct engine *engine)
{
    struct emu *const emu = emu_of(engine);
    set_observing(emu, false);
    if (engine->delays && engine->delays->state.phase == DELAYS_ON && engine->delays->schedule.count)
        block_drop_if(emu, holds_watched_site);
}

void emu_begin_delays(struct engine *engine)
{
    struct emu *const emu = emu_of(engine);
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        engine->delays->state.first_serials[index] = cpu_instructions(&emu->vcpus[index].cpu);
    delays_begin(engine->delays);
    emu_delays_changed(engine);
    cpu_yield(emu->cpu);
}

/* ---- Holding ---- */

static uint64_t steps_left(const struct emu *emu)
{
    return delays_steps_left(emu->engine.delays, emu->cpu->regs.index, cpu_instructions(emu->cpu));
}

uint64_t chaos_allowance(struct emu *emu)
{
    const struct delays *const delays = emu->engine.delays;
    const uint64_t now = cpu_time(emu->cpu);
    if (!delays->observer || emu->observes || delays->state.phase != DELAYS_ON)
        return steps_left(emu);
    set_observing(emu, now >= delays->observer->since);
    return emu->observes ? steps_left(emu) : MIN(steps_left(emu), delays->observer->since - now);
}

static void find_operand(struct cpu *cpu, const struct insn *insn, struct chaos_access *at)
{
    struct mmu_walk walk;
    const uint64_t address = insn->rm == OPERAND_MEMORY ? insn_address(cpu, insn) : 0;
    if (address && is_canonical(address) && mmu_walk_tables(&cpu->regs, cpu->emu->ram, address, &walk)) {
        at->address = address;
        at->physical = walk.physical;
    }
}

/* An instruction that goes on after a fault, a pause, a wait or a hit has arrived already. */
bool chaos_arrive(struct emu *emu, const struct insn *insn)
{
    struct cpu *const cpu = emu->cpu;
    struct emu_vcpu *const vcpu = current_vcpu(emu);
    struct delays *const delays = emu->engine.delays;
    const bool is_due = steps_left(emu) == 0;
    struct chaos_access at;
    if ((!is_due && !delays_watch_offset(delays, page_offset(fetch_address(&cpu->regs, cpu->regs.rip)))) ||
        emu->breakpoint_fired || cpu->regs.flags & RFLAGS_RF || cpu->shadow_time == cpu_time(cpu) ||
        vcpu->passed_at == cpu_time(cpu) || !describe(cpu, insn, cpu->regs.rip, &at) ||
        (!is_due && !delays_watch_site(delays, at.site)))
        return false;

    if (delays->observer)
        find_operand(cpu, insn, &at);
    vcpu->held_until = delays_arrive(delays, &at, thread_at_instruction(&cpu->regs), cpu->regs.flags & RFLAGS_IF);
    if (vcpu->held_until)
        vcpu->activity = ACTIVITY_HELD;
    else
        vcpu->passed_at = cpu_time(cpu);
    if (vcpu->held_until && is_due)
        block_drop_if(emu, holds_watched_site);
    emu->other_steps++;
    emu->in_focus = false;
    cpu_yield(cpu);
    return true;
}

/* ---- Observing ---- */

static void tell(struct emu *emu, const struct chaos_access *access)
{
    struct cpu_regs *const regs = &emu->cpu->regs;
    struct delays *const delays = emu->engine.delays;
    const uint64_t next = regs->rip;
    regs->rip = access->rip;
    if (!delays->observer->access(delays->observer, access)) {
        delays->observer = NULL;
        set_observing(emu, false);
    }
    regs->rip = next;
}

void chaos_note_system_call(struct emu *emu)
{
    struct chaos_access access;
    if (emu->engine.delays->state.phase == DELAYS_AWAIT_SYSTEM_CALL)
        emu_begin_delays(&emu->engine);
    if (emu->observes && describe(emu->cpu, emu->cpu->insn, emu->cpu->insn_rip, &access)) {
        access.kind = CHAOS_SYSTEM_CALL;
        tell(emu, &access);
    }
}

static enum chaos_access_kind kind_of(const struct insn *insn)
{
    if (insn->op == OP_CALL || insn->op == OP_CALL_INDIRECT)
        return CHAOS_CALL;
    if (insn->op == OP_MOVS || insn->op == OP_STOS)
        return CHAOS_BULK;
    return insn->lock || insn->op == OP_XCHG ? CHAOS_LOCKED : CHAOS_PLAIN;
}

void chaos_note_access(struct emu *emu, uint64_t address, uint64_t physical, bool write)
{
    struct cpu *const cpu = emu->cpu;
    const struct insn *const insn = cpu->insn;
    struct chaos_access access;
    if (!insn || insn->op == OP_PUSH || insn->op == OP_POP || insn->op == OP_RET || insn->segment == SEG_FS ||
        insn->segment == SEG_GS || !describe(cpu, insn, cpu->insn_rip, &access))
        return;
    access.kind = kind_of(insn);
    if (access.kind == CHAOS_CALL && !write)
        access.kind = CHAOS_PLAIN;
    if (access.kind != CHAOS_CALL) {
        access.thread = thread_for(&cpu->regs, cpu->regs.cpl == 3 || (int64_t)address >= 0);
        access.write = write;
        access.address = address;
        access.physical = physical;
    }
    tell(emu, &access);
}
