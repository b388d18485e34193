/* The emulator as an engine of the machine. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/random.h"
#include "vmm/emu/emu.h"
#include "vmm/emu/fp/x87.h"
#include "vmm/emu/jit/jit.h"

static struct emu_vcpu *vcpu_of(struct vcpu *cpu)
{
    return CONTAINER_OF(cpu, struct emu_vcpu, vcpu);
}

static void point_at_registers(struct emu *emu)
{
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        emu->vcpus[index].vcpu.gpr = vcpu_regs(emu, index)->gpr;
}

/* ---- Life ---- */

static void emu_destroy(struct engine *engine)
{
    struct emu *emu = emu_of(engine);
    if (emu->cpu.jit)
        jit_destroy(emu->cpu.jit);
    breakpoint_free_all(emu);
    arena_free(&emu->blocks.memory);
    mmu_deinit(emu);
    free(emu->vcpus);
    munmap(emu, sizeof *emu);
}

static bool emu_boot(struct engine *engine, const struct boot_state *state, struct error *err)
{
    struct emu *emu = emu_of(engine);
    (void)err;
    cpu_boot(&emu->cpu.regs, state);
    emu->vcpus[0].activity = ACTIVITY_RUNNING;
    mmu_sync(emu);
    return true;
}

/* The TLB and the blocks are pure caches, and so no part of the state. */
static void emu_transfer(struct engine *engine, struct snapshot *snapshot)
{
    struct emu *emu = emu_of(engine);
    bool in_shadow = emu->cpu.shadow_time == emu->cpu.deadline;

    SNAPSHOT_FIELD(snapshot, emu->cpu.deadline);
    SNAPSHOT_FIELD(snapshot, in_shadow);
    SNAPSHOT_FIELD(snapshot, emu->current);
    SNAPSHOT_FIELD(snapshot, emu->turn_end);
    SNAPSHOT_FIELD(snapshot, emu->random);
    SNAPSHOT_FIELD(snapshot, emu->spent_idle);
    SNAPSHOT_FIELD(snapshot, emu->irqchip.ioapic);
    for (uint32_t index = 0; index < emu->vcpu_count; index++) {
        SNAPSHOT_FIELD(snapshot, emu->vcpus[index].activity);
        SNAPSHOT_FIELD(snapshot, *vcpu_regs(emu, index));
        SNAPSHOT_FIELD(snapshot, emu->irqchip.lapics[index]);
    }
    if (!snapshot->restoring || snapshot->failed)
        return;

    emu->cpu.shadow_time = in_shadow ? emu->cpu.deadline : VM_NEVER;
    emu->breakpoint_fired = emu->shut_down = false;
    point_at_registers(emu);
    if (emu->blocks.bytes)
        block_flush_all(emu);
    mmu_flush(emu);
    mmu_sync(emu);
}

static void emu_reseed(struct engine *engine, uint64_t seed)
{
    emu_of(engine)->random = random_start(seed, RANDOM_SCHEDULER);
}

/* ---- Running ---- */

static enum engine_stop emu_run_op(struct engine *engine, uint64_t until, uint32_t *cpu, struct error *err)
{
    struct emu *emu = emu_of(engine);
    (void)err;
    const enum engine_stop stop = emu_run(emu, until);
    *cpu = stop == ENGINE_STOP_TRIPLE_FAULT ? emu->current : 0;
    return stop;
}

static void emu_request_stop(struct engine *engine)
{
    struct emu *emu = emu_of(engine);
    emu->stop_requested = true;
    cpu_yield(&emu->cpu);
}

static void emu_interrupt(struct engine *engine)
{
    atomic_store(&emu_of(engine)->interrupted, true);
}

static uint64_t emu_time(struct engine *engine)
{
    return cpu_time(&emu_of(engine)->cpu);
}

static void emu_set_irq(struct engine *engine, uint32_t pin, bool level)
{
    struct emu *emu = emu_of(engine);
    irqchip_set_line(&emu->irqchip, pin, level);
    cpu_yield(&emu->cpu);
}

static void emu_send_msi(struct engine *engine, uint64_t address, uint32_t data)
{
    struct emu *emu = emu_of(engine);
    irqchip_send_msi(&emu->irqchip, address, data);
    cpu_yield(&emu->cpu);
}

static void emu_ram_written(struct engine *engine, uint64_t physical, uint64_t size)
{
    struct emu *emu = emu_of(engine);
    for (uint64_t done = 0, piece; done < size; done += piece) {
        piece = MIN(size - done, bytes_left_in_page(physical + done));
        if (ram_at(emu->ram, physical + done, piece))
            mmu_after_write(emu, physical + done, piece);
    }
}

/* ---- Observing ---- */

static uint64_t emu_cpu_register(struct vcpu *cpu, enum vm_register which)
{
    const struct cpu_regs *regs = vcpu_regs(vcpu_of(cpu)->emu, cpu->index);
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

static bool emu_cpu_float_registers(struct vcpu *cpu, struct vm_float_registers *out)
{
    const struct fp_state *fp = &vcpu_regs(vcpu_of(cpu)->emu, cpu->index)->fp;
    *out = (struct vm_float_registers){0};
    for (uint32_t i = 0; i < ARRAY_LEN(out->x87); i++)
        memcpy(out->x87[i], &fp->x87[x87_physical(fp, i)], X87_REGISTER_BYTES);
    memcpy(out->xmm, fp->xmm, sizeof out->xmm);
    return true;
}

static bool emu_cpu_online(struct vcpu *cpu)
{
    return vcpu_of(cpu)->activity != ACTIVITY_AWAITING_STARTUP;
}

/* The vCPUs share the clock, so all of them wait. */
static void emu_cpu_stall(struct vcpu *cpu, uint64_t duration)
{
    struct emu *emu = vcpu_of(cpu)->emu;
    cpu_yield(&emu->cpu);
    if (emu->cpu.shadow_time == emu->cpu.deadline)
        emu->cpu.shadow_time += duration;
    emu->cpu.deadline += duration;
    emu->spent_idle += duration;
}

static void emu_get_stats(struct engine *engine, struct vm_stats *stats)
{
    const struct emu *emu = emu_of(engine);
    stats->instructions = cpu_time(&emu->cpu) - emu->spent_idle;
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
    .ram_written = emu_ram_written,
    .cpu_register = emu_cpu_register,
    .cpu_float_registers = emu_cpu_float_registers,
    .cpu_online = emu_cpu_online,
    .cpu_stall = emu_cpu_stall,
    .breakpoint_set = emu_breakpoint_set,
    .breakpoint_clear = emu_breakpoint_clear,
    .get_stats = emu_get_stats,
};

static void create_vcpus(struct emu *emu, uint32_t count)
{
    emu->vcpus = must_calloc(count, sizeof *emu->vcpus);
    emu->vcpu_count = count;
    for (uint32_t index = 0; index < count; index++) {
        struct emu_vcpu *vcpu = &emu->vcpus[index];
        vcpu->vcpu = (struct vcpu){.vm = emu->vm, .index = index};
        vcpu->emu = emu;
        vcpu->activity = ACTIVITY_AWAITING_STARTUP;
        cpu_power_on(vcpu_regs(emu, index), index);
        emu->engine.cpus[index] = &vcpu->vcpu;
    }
    point_at_registers(emu);
    irqchip_init(&emu->irqchip, count);
}

struct engine *emu_engine_create(const struct engine_config *config, struct error *err)
{
    struct emu *emu = mmap(NULL, sizeof *emu, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (emu == MAP_FAILED) {
        error_format_errno(err, "cannot allocate the emulator");
        return NULL;
    }
    emu->engine.ops = &emu_ops;
    emu->vm = config->vm;
    emu->ram = config->ram;
    emu->cpu.emu = emu;
    emu->cpu.shadow_time = VM_NEVER;
    emu->delivering = NO_VECTOR;
    create_vcpus(emu, config->cpus);
    emu_reseed(&emu->engine, 0);
    if (!mmu_init(emu, err)) {
        emu_destroy(&emu->engine);
        return NULL;
    }
    if (config->jit)
        emu->cpu.jit = jit_create(&emu->cpu);
    return &emu->engine;
}
