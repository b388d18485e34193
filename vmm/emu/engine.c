/* The emulator as an engine of the machine. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "vmm/emu/emu.h"
#include "vmm/emu/fp/saved_state.h"
#include "vmm/emu/interp/system.h"
#include "vmm/emu/jit/jit.h"
#include "vmm/emu/state.h"

static struct emu_vcpu *vcpu_of(struct vcpu *cpu)
{
    return CONTAINER_OF(cpu, struct emu_vcpu, vcpu);
}

/* ---- Life ---- */

static size_t size_with(uint32_t vcpus)
{
    return align_up(sizeof(struct emu), VM_PAGE_SIZE) + vcpus * sizeof(struct emu_vcpu);
}

static void emu_destroy(struct engine *engine)
{
    struct emu *emu = emu_of(engine);
    if (emu->cpu->jit)
        jit_destroy(emu->cpu->jit);
    breakpoint_free_all(emu);
    watchpoints_free(emu);
    versions_free(&emu->ram_versions);
    versions_free(&emu->sharing_versions);
    code_cache_deinit(&emu->code);
    sharing_deinit(emu);
    mmu_deinit(emu);
    munmap(emu, size_with(emu->vcpu_count));
}

static bool emu_boot(struct engine *engine, const struct boot_state *state, struct error *err)
{
    struct emu *emu = emu_of(engine);
    (void)err;
    cpu_boot(&emu->cpu->regs, state);
    emu->vcpus[0].activity = ACTIVITY_RUNNING;
    mmu_sync(emu->cpu);
    return true;
}

static void emu_reseed(struct engine *engine, uint64_t seed)
{
    schedule_reseed(emu_of(engine), seed);
}

/* ---- Running ---- */

static enum engine_stop emu_run_op(struct engine *engine, uint64_t until, uint32_t *cpu, struct error *err)
{
    struct emu *emu = emu_of(engine);
    (void)err;
    const enum engine_stop stop = emu_run(emu, until);
    *cpu = stop == ENGINE_STOP_TRIPLE_FAULT ? emu->cpu->regs.index : 0;
    return stop;
}

static void emu_request_stop(struct engine *engine)
{
    struct emu *emu = emu_of(engine);
    emu->stop_requested = true;
    cpu_yield(emu->cpu);
}

static void emu_interrupt(struct engine *engine)
{
    atomic_store(&emu_of(engine)->interrupted, true);
}

static uint64_t emu_time(struct engine *engine)
{
    const struct emu *const emu = emu_of(engine);
    return emu->is_running ? cpu_time(emu->cpu) : emu->schedule.now;
}

static void emu_set_irq(struct engine *engine, uint32_t pin, bool level)
{
    struct emu *emu = emu_of(engine);
    irqchip_set_line(&emu->irqchip, pin, level);
    schedule_note_news(emu);
}

static void emu_send_msi(struct engine *engine, uint64_t address, uint32_t data)
{
    struct emu *emu = emu_of(engine);
    irqchip_send_msi(&emu->irqchip, address, data);
    schedule_note_news(emu);
}

static void emu_before_outside_access(struct engine *engine, uint64_t physical, uint64_t size,
                                      enum outside_access access)
{
    struct emu *emu = emu_of(engine);
    for (uint64_t done = 0, piece; done < size; done += piece) {
        piece = MIN(size - done, bytes_left_in_page(physical + done));
        watchpoints_note(emu, physical + done, piece, access != DEVICE_READ,
                         access == OUTSIDE_CHANGE ? BY_OBSERVER : BY_DEVICE, 0);
        if (access != DEVICE_READ)
            mmu_before_write(emu, physical + done, piece);
    }
}

static void emu_count_step(struct engine *engine)
{
    struct emu *emu = emu_of(engine);
    emu->other_steps++;
    /* The budget was reckoned without this step. */
    cpu_yield(emu->cpu);
    if (!emu->is_running && emu->watchpoints.has_news)
        watchpoints_report(emu);
}

/* ---- Observing ---- */

static uint64_t emu_cpu_register(struct vcpu *cpu, enum vm_register which)
{
    const struct cpu_regs *regs = &vcpu_of(cpu)->cpu.regs;
    switch (which) {
    case VM_RIP: return regs->rip;
    case VM_RFLAGS: return cpu_rflags(regs);
    case VM_CS: return regs->segment[SEG_CS].selector;
    case VM_SS: return regs->segment[SEG_SS].selector;
    case VM_DS: return regs->segment[SEG_DS].selector;
    case VM_ES: return regs->segment[SEG_ES].selector;
    case VM_FS: return regs->segment[SEG_FS].selector;
    case VM_GS: return regs->segment[SEG_GS].selector;
    case VM_CR0: return regs->cr0;
    case VM_CR2: return regs->cr2;
    case VM_CR3: return regs->cr3;
    case VM_CR4: return regs->cr4;
    case VM_EFER: return regs->efer;
    case VM_FS_BASE: return regs->segment[SEG_FS].base;
    case VM_GS_BASE: return regs->segment[SEG_GS].base;
    case VM_KERNEL_GS_BASE: return regs->kernel_gs_base;
    case VM_CPL: return regs->cpl;
    }
    return 0;
}

static const uint8_t *emu_cpu_recent_page(struct vcpu *cpu, uint64_t cr3, uint64_t address)
{
    const struct tlb_entry *const sides = vcpu_of(cpu)->cpu.tlb[tlb_index(address)];
    const struct tlb_entry *const entry = &sides[sides->tag[ACCESS_READ] != tlb_tag(address)];
    return vcpu_of(cpu)->tlb.root == cr3 && entry->tag[ACCESS_READ] == tlb_tag(address) ? entry->host : NULL;
}

static bool emu_cpu_float_registers(struct vcpu *cpu, struct vm_float_registers *out)
{
    saved_state_export(&vcpu_of(cpu)->cpu.regs.fp, out);
    return true;
}

static void emu_cpu_set_registers(struct vcpu *vcpu, const struct vm_registers *registers)
{
    struct cpu *const cpu = &vcpu_of(vcpu)->cpu;
    if (registers->rip != cpu->regs.rip) {
        vcpu_of(vcpu)->waits = false;
        cpu->emu->breakpoint_fired &= cpu != cpu->emu->cpu;
    }
    memcpy(cpu->regs.gpr, registers->gpr, sizeof registers->gpr);
    cpu->regs.rip = registers->rip;
    cpu->regs.status = registers->rflags & RFLAGS_STATUS;
    cpu->regs.flags = registers->rflags & ~RFLAGS_STATUS;
    cpu->regs.segment[SEG_FS].base = registers->fs_base;
    cpu->regs.segment[SEG_GS].base = registers->gs_base;
    saved_state_import(&cpu->regs.fp, &registers->floats);
    if (vcpu_of(vcpu)->activity != ACTIVITY_RUNNING)
        schedule_note_news(cpu->emu);
}

static bool emu_cpu_online(struct vcpu *cpu)
{
    return vcpu_of(cpu)->activity != ACTIVITY_AWAITING_STARTUP;
}

static uint64_t emu_cpu_time(struct vcpu *vcpu)
{
    const struct cpu *const cpu = &vcpu_of(vcpu)->cpu;
    return MAX(cpu_time(cpu), cpu->emu->schedule.now);
}

static uint64_t emu_cpu_instructions(struct vcpu *vcpu)
{
    const struct cpu *const cpu = &vcpu_of(vcpu)->cpu;
    return (cpu->handlers.depth ? cpu->handlers.entered : cpu_instructions(cpu)) - cpu->handlers.instructions;
}

static uint32_t emu_cpu_swap_nesting(struct vcpu *vcpu, uint32_t depth)
{
    struct cpu *const cpu = &vcpu_of(vcpu)->cpu;
    const uint32_t old = cpu->handlers.depth;
    interrupt_set_depth(cpu, depth);
    return old;
}

static void emu_cpu_stall(struct vcpu *vcpu, uint64_t duration)
{
    struct cpu *const cpu = &vcpu_of(vcpu)->cpu;
    if (cpu->shadow_time == cpu_time(cpu))
        cpu->shadow_time += duration;
    cpu_spend(cpu, emu_cpu_time(vcpu) - cpu_time(cpu) + duration);
    cpu_yield(cpu);
    schedule_note_news(cpu->emu);
}

static void emu_get_stats(struct engine *engine, struct vm_stats *stats)
{
    const struct emu *emu = emu_of(engine);
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        stats->instructions += cpu_instructions(&emu->vcpus[index].cpu);
    stats->breakpoint_hits = emu->breakpoint_hits;
}

static const struct engine_ops emu_ops = {
    .destroy = emu_destroy,
    .boot = emu_boot,
    .transfer = emu_transfer,
    .reseed = emu_reseed,
    .run = emu_run_op,
    .request_stop = emu_request_stop,
    .interrupt = emu_interrupt,
    .time = emu_time,
    .set_irq = emu_set_irq,
    .send_msi = emu_send_msi,
    .before_access = emu_before_outside_access,
    .cpu_recent_page = emu_cpu_recent_page,
    .cpu_register = emu_cpu_register,
    .cpu_float_registers = emu_cpu_float_registers,
    .cpu_set_registers = emu_cpu_set_registers,
    .cpu_online = emu_cpu_online,
    .cpu_time = emu_cpu_time,
    .cpu_instructions = emu_cpu_instructions,
    .cpu_swap_nesting = emu_cpu_swap_nesting,
    .cpu_stall = emu_cpu_stall,
    .breakpoint_set = emu_breakpoint_set,
    .breakpoint_clear = emu_breakpoint_clear,
    .watchpoint_set = emu_watchpoint_set,
    .watchpoint_clear = emu_watchpoint_clear,
    .get_stats = emu_get_stats,
    .moment = emu_moment,
    .count_step = emu_count_step,
    .transfer_observations = emu_transfer_observations,
    .forget_translations = emu_forget_translations,
    .begin_delays = emu_begin_delays,
    .delays_changed = emu_delays_changed,
    .digest_pages = emu_digest_pages,
};

static void create_vcpus(struct emu *emu, uint32_t count, struct jit *jit)
{
    emu->vcpus = (struct emu_vcpu *)((uint8_t *)emu + size_with(0));
    emu->vcpu_count = count;
    emu->cpu = &emu->vcpus[0].cpu;
    for (uint32_t index = 0; index < count; index++) {
        struct emu_vcpu *vcpu = &emu->vcpus[index];
        const struct cpu_regs *const regs = &vcpu->cpu.regs;
        vcpu->vcpu = (struct vcpu){
            .vm = emu->vm,
            .index = index,
            .gpr = regs->gpr,
            .others = {[VM_RIP] = &regs->rip, [VM_CR3] = &regs->cr3, [VM_GS_BASE] = &regs->segment[SEG_GS].base},
            .alarm = VM_NEVER,
        };
        vcpu->activity = ACTIVITY_AWAITING_STARTUP;
        vcpu->cpu.emu = emu;
        vcpu->cpu.on_exception = &emu->on_exception;
        vcpu->cpu.shadow_time = VM_NEVER;
        cpu_prepare(&vcpu->cpu);
        cpu_power_on(&vcpu->cpu.regs, index);
        if (jit)
            jit_attach(jit, &vcpu->cpu);
        emu->engine.cpus[index] = &vcpu->vcpu;
    }
    irqchip_init(&emu->irqchip, count);
}

struct engine *emu_engine_create(const struct engine_config *config, struct error *err)
{
    struct emu *emu = mmap(NULL, size_with(config->cpus), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (emu == MAP_FAILED) {
        error_format_errno(err, "cannot allocate the emulator");
        return NULL;
    }
    emu->engine.ops = &emu_ops;
    emu->vm = config->vm;
    emu->ram = config->ram;
    emu->isa = config->isa;
    emu->delivering = NO_VECTOR;
    /* Where the host limits our memory, the script needs it more than the caches do. */
    const uint32_t cache_divisor = alloc_is_possible(GIB) ? 1 : 4;
    create_vcpus(emu, config->cpus, config->jit ? jit_create(cache_divisor) : NULL);
    schedule_init(emu);
    if (!mmu_init(emu, err) || !sharing_init(emu, err) || !code_cache_init(&emu->code, cache_divisor, err)) {
        emu_destroy(&emu->engine);
        return NULL;
    }
    /* A restart takes a new seed, which resets who has which page. */
    if (config->history || config->restarts)
        emu_add_versions(emu, config->history);
    return &emu->engine;
}
