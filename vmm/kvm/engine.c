/* The KVM engine's face to the machine. */
#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "vmm/kvm/kvm.h"

#define MAX_CPUID_ENTRIES 256
/* The least that a run lasts, so that timers whose work costs more than their period do not starve the guest. */
#define MIN_SLICE (100 * NS_PER_US)
/* KVM keeps a hlt to itself, so we look this often whether the guest has halted for good. */
#define MAX_SLICE (250 * NS_PER_MS)

static uint64_t kvm_time(struct engine *engine)
{
    return host_time_ns() - kvm_of(engine)->power_on;
}

static void release_cpus(struct kvm *kvm)
{
    pthread_mutex_lock(&kvm->lock);
    kvm->stopping = false;
    kvm->unparked = kvm->cpu_count;
    kvm->run_number++;
    pthread_mutex_unlock(&kvm->lock);
    pthread_cond_broadcast(&kvm->released);
}

static void sleep_while_running(struct kvm *kvm, uint64_t until)
{
    const struct timespec deadline = timespec_from_ns(kvm->power_on + until);
    while (!kvm->stopping && !kvm->interrupted)
        if (sem_clockwait(&kvm->wake, CLOCK_MONOTONIC, &deadline) < 0 && errno != EINTR)
            return;
}

static void park_cpus(struct kvm *kvm)
{
    kvm_begin_stop(kvm);
    pthread_mutex_lock(&kvm->lock);
    while (kvm->unparked)
        pthread_cond_wait(&kvm->parked, &kvm->lock);
    pthread_mutex_unlock(&kvm->lock);
}

static bool all_dead(struct kvm *kvm)
{
    for (uint32_t i = 0; i < kvm->cpu_count; i++)
        if (!kvm_cpu_dead(&kvm->cpus[i]))
            return false;
    return true;
}

static enum engine_stop run_slice(struct kvm *kvm, uint64_t until)
{
    kvm->stop = ENGINE_STOP_TIME;
    kvm->stop_cpu = 0;
    if (!kvm->interrupted) {
        const uint64_t now = kvm_time(&kvm->engine);
        release_cpus(kvm);
        sleep_while_running(kvm, MAX(now + MIN_SLICE, MIN(until, now + MAX_SLICE)));
        park_cpus(kvm);
    }
    kvm->current = &kvm->cpus[kvm->stop_cpu];
    if (kvm->stop != ENGINE_STOP_TIME)
        return kvm->stop;
    if (atomic_exchange(&kvm->interrupted, false))
        return ENGINE_STOP_REQUESTED;
    return all_dead(kvm) ? ENGINE_STOP_HALTED : ENGINE_STOP_TIME;
}

static enum engine_stop kvm_run(struct engine *engine, uint64_t until, uint32_t *cpu, struct error *err)
{
    struct kvm *kvm = kvm_of(engine);
    enum engine_stop stop;
    do
        stop = run_slice(kvm, until);
    while (stop == ENGINE_STOP_TIME && kvm_time(engine) < until);
    *cpu = kvm->stop_cpu;
    if (stop == ENGINE_STOP_ERROR)
        *err = kvm->error;
    return stop;
}

static void kvm_request_stop(struct engine *engine)
{
    kvm_cpu_stop(kvm_of(engine)->current, ENGINE_STOP_REQUESTED);
}

static void kvm_interrupt(struct engine *engine)
{
    struct kvm *kvm = kvm_of(engine);
    kvm->interrupted = true;
    sem_post(&kvm->wake);
}

/* These two fail only for an interrupt that the guest has aimed at no processor. */
static void kvm_set_irq(struct engine *engine, uint32_t pin, bool level)
{
    const struct kvm_irq_level line = {.irq = pin, .level = level};
    ioctl(kvm_of(engine)->vm_fd, KVM_IRQ_LINE, &line);
}

static void kvm_send_msi(struct engine *engine, uint64_t address, uint32_t data)
{
    const struct kvm_msi msi = {.address_lo = (uint32_t)address, .address_hi = (uint32_t)(address >> 32), .data = data};
    ioctl(kvm_of(engine)->vm_fd, KVM_SIGNAL_MSI, &msi);
}

static void kvm_cpu_stall(__attribute__((unused)) struct vcpu *vcpu, uint64_t duration)
{
    struct timespec left = timespec_from_ns(duration);
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

static void kvm_get_stats(struct engine *engine, struct vm_stats *stats)
{
    const struct kvm *kvm = kvm_of(engine);
    stats->exits = kvm->exits;
    stats->breakpoint_hits = kvm->hits;
    stats->breakpoint_exits = kvm->hit_exits;
}

static void kvm_destroy(struct engine *engine)
{
    struct kvm *kvm = kvm_of(engine);
    pthread_mutex_lock(&kvm->lock);
    kvm->quitting = true;
    pthread_cond_broadcast(&kvm->released);
    pthread_mutex_unlock(&kvm->lock);
    for (uint32_t i = 0; i < kvm->cpu_count; i++)
        kvm_cpu_destroy(&kvm->cpus[i]);
    if (kvm->vm_fd >= 0)
        close(kvm->vm_fd);
    if (kvm->system_fd >= 0)
        close(kvm->system_fd);

    kvm_free_breakpoints(kvm);
    stepper_destroy(kvm->stepper);
    sem_destroy(&kvm->wake);
    pthread_cond_destroy(&kvm->parked);
    pthread_cond_destroy(&kvm->released);
    pthread_mutex_destroy(&kvm->lock);
    free(kvm);
}

static const struct engine_ops kvm_ops = {
    .visible_breakpoints = true,
    .destroy = kvm_destroy,
    .boot = kvm_boot,
    .transfer = kvm_transfer,
    .run = kvm_run,
    .request_stop = kvm_request_stop,
    .interrupt = kvm_interrupt,
    .time = kvm_time,
    .set_irq = kvm_set_irq,
    .send_msi = kvm_send_msi,
    .hide_breakpoints = kvm_hide_breakpoints,
    .cpu_register = kvm_cpu_register,
    .cpu_float_registers = kvm_cpu_float_registers,
    .cpu_set_registers = kvm_cpu_set_registers,
    .cpu_online = kvm_cpu_online,
    .cpu_stall = kvm_cpu_stall,
    .breakpoint_set = kvm_breakpoint_set,
    .breakpoint_clear = kvm_breakpoint_clear,
    .watchpoint_set = kvm_watchpoint_set,
    .watchpoint_clear = kvm_watchpoint_clear,
    .get_stats = kvm_get_stats,
};

/* KVM's own routes would raise the first 16 pins on its PIC as well, which the guest knows nothing of. */
static bool create_irqchip(const struct kvm *kvm, struct error *err)
{
    AUTO_FREE struct kvm_irq_routing *routing =
        must_calloc(1, sizeof *routing + IOAPIC_PINS * sizeof *routing->entries);
    routing->nr = IOAPIC_PINS;
    for (uint32_t pin = 0; pin < IOAPIC_PINS; pin++)
        routing->entries[pin] = (struct kvm_irq_routing_entry){
            .gsi = pin, .type = KVM_IRQ_ROUTING_IRQCHIP, .u.irqchip = {.irqchip = KVM_IRQCHIP_IOAPIC, .pin = pin}};
    return KVM_CALL(kvm->vm_fd, KVM_CREATE_IRQCHIP, 0, err) && KVM_CALL(kvm->vm_fd, KVM_SET_GSI_ROUTING, routing, err);
}

static bool set_cpuid(struct kvm *kvm, struct error *err)
{
    const size_t size =
        sizeof(struct kvm_cpuid2) + (MAX_CPUID_ENTRIES + KVM_ADDED_LEAVES) * sizeof(struct kvm_cpuid_entry2);
    AUTO_FREE struct kvm_cpuid2 *supported = must_calloc(1, size);
    AUTO_FREE struct kvm_cpuid2 *cpuid = must_calloc(1, size);
    supported->nent = MAX_CPUID_ENTRIES;
    if (!KVM_CALL(kvm->system_fd, KVM_GET_SUPPORTED_CPUID, supported, err))
        return false;
    for (uint32_t i = 0; i < kvm->cpu_count; i++) {
        kvm_describe_cpu(supported, i, kvm->cpu_count, cpuid);
        if (!KVM_CALL(kvm->cpus[i].fd, KVM_SET_CPUID2, cpuid, err))
            return false;
    }
    kvm->cpuid_digest = kvm_cpuid_digest(cpuid);
    return true;
}

static bool create_machine(struct kvm *kvm, const struct engine_config *config, struct error *err)
{
    const struct ram *ram = config->ram;
    kvm->system_fd = kvm_open(err);
    kvm->vm_fd = kvm->system_fd < 0 ? -1 : kvm_create_vm(kvm->system_fd, err);
    if (kvm->vm_fd < 0 || !kvm_add_memory(kvm->vm_fd, 0, 0, ram->base, ram->low_size, err) ||
        !kvm_add_memory(kvm->vm_fd, 1, RAM_HOLE_END, ram->base + RAM_HOLE_END, ram->high_size, err) ||
        !create_irqchip(kvm, err))
        return false;
    while (kvm->cpu_count < config->cpus) {
        const uint32_t index = kvm->cpu_count++;
        kvm->engine.cpus[index] = &kvm->cpus[index].vcpu;
        if (!kvm_cpu_create(kvm, config->vm, index, err))
            return false;
    }
    return set_cpuid(kvm, err);
}

struct engine *kvm_engine_create(const struct engine_config *config, struct error *err)
{
    struct kvm *kvm = must_calloc(1, sizeof *kvm);
    kvm->engine.ops = &kvm_ops;
    kvm->ram = config->ram;
    kvm->current = &kvm->cpus[0];
    kvm->stepper = stepper_create();
    pthread_mutex_init(&kvm->lock, NULL);
    pthread_cond_init(&kvm->released, NULL);
    pthread_cond_init(&kvm->parked, NULL);
    sem_init(&kvm->wake, 0, 0);
    if (create_machine(kvm, config, err))
        return &kvm->engine;
    kvm_destroy(&kvm->engine);
    return NULL;
}
