/* A vCPU's thread, and its exits. */
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "vmm/kvm/kvm.h"

/* It does not queue, and by default it is ignored. */
#define KICK_SIGNAL SIGURG
/*
 * No run lasts this long, so a longer gap between two means that the guest was kept waiting. It is told so, or its
 * watchdogs would take that for a hang of its own.
 */
#define LONG_PAUSE NS_PER_SECOND

/* ---- Stopping ---- */

static void set_immediate_exit(struct kvm_cpu *cpu, bool on)
{
    __atomic_store_n(&cpu->run->immediate_exit, on, __ATOMIC_SEQ_CST);
}

/* The flag is for a thread that is about to enter the guest, and the signal for one that has. */
static void kick_all(struct kvm *kvm)
{
    for (uint32_t i = 0; i < kvm->cpu_count; i++) {
        if (kvm->cpus[i].in_guest) {
            set_immediate_exit(&kvm->cpus[i], true);
            pthread_kill(kvm->cpus[i].thread, KICK_SIGNAL);
        }
    }
}

/* A thread sets `in_guest` and then reads `stopping`, and we do the reverse: it sees the flag or gets the kick. */
void kvm_begin_stop(struct kvm *kvm)
{
    kvm->stopping = true;
    kick_all(kvm);
}

void kvm_hold_others(struct kvm *kvm)
{
    kick_all(kvm);
    for (uint32_t i = 0; i < kvm->cpu_count; i++)
        while (kvm->cpus[i].in_guest)
            sched_yield();
}

void kvm_cpu_stop(struct kvm_cpu *cpu, enum engine_stop reason)
{
    struct kvm *kvm = cpu->kvm;
    if (reason > kvm->stop) {
        kvm->stop = reason;
        kvm->stop_cpu = cpu->vcpu.index;
    }
    kvm_begin_stop(kvm);
    sem_post(&kvm->wake);
}

bool kvm_cpu_call(struct kvm_cpu *cpu, unsigned long request, void *argument, const char *name)
{
    if (ioctl(cpu->fd, request, argument) >= 0)
        return true;
    error_format_errno(&cpu->kvm->error, "%s", name);
    kvm_cpu_stop(cpu, ENGINE_STOP_ERROR);
    return false;
}

/* ---- Exits ---- */

static void access_port(struct kvm_cpu *cpu)
{
    const struct kvm_run *run = cpu->run;
    uint8_t *data = (uint8_t *)cpu->run + run->io.data_offset;
    for (uint32_t i = 0; i < run->io.count; i++, data += run->io.size) {
        uint32_t value = 0;
        if (run->io.direction == KVM_EXIT_IO_OUT) {
            memcpy(&value, data, run->io.size);
            vmm_port_write(&cpu->vcpu, run->io.port, run->io.size, value);
        } else {
            value = vmm_port_read(&cpu->vcpu, run->io.port, run->io.size);
            memcpy(data, &value, run->io.size);
        }
    }
}

/* The part of an access on one side of a page boundary can have any length. Such a one goes byte by byte. */
static void access_mmio(struct kvm_cpu *cpu)
{
    struct kvm_run *run = cpu->run;
    const uint32_t length = run->mmio.len, size = length & (length - 1) ? 1 : length;
    for (uint32_t done = 0; done < length; done += size) {
        uint64_t value = 0;
        if (run->mmio.is_write) {
            memcpy(&value, run->mmio.data + done, size);
            vmm_mmio_write(&cpu->vcpu, run->mmio.phys_addr + done, size, value);
        } else {
            value = vmm_mmio_read(&cpu->vcpu, run->mmio.phys_addr + done, size);
            memcpy(run->mmio.data + done, &value, size);
        }
    }
}

static void describe_failure(const struct kvm_cpu *cpu, struct error *err)
{
    const struct kvm_run *run = cpu->run;
    if (run->exit_reason == KVM_EXIT_FAIL_ENTRY)
        error_format(err, "the processor refuses its state (reason %#llx)",
                     run->fail_entry.hardware_entry_failure_reason);
    else if (run->exit_reason != KVM_EXIT_INTERNAL_ERROR)
        error_format(err, "unexpected exit %u", run->exit_reason);
    else if (run->internal.suberror == KVM_INTERNAL_ERROR_EMULATION)
        error_format(err, "an instruction that it cannot emulate");
    else
        error_format(err, "internal error %u", run->internal.suberror);
    error_format_prefix(err, "KVM stopped vCPU %u at %#" PRIx64, cpu->vcpu.index, cpu->regs.rip);
}

/* `errnum` is that of KVM_RUN, or 0. */
static enum kvm_exit handle_exit(struct kvm_cpu *cpu, int errnum)
{
    struct kvm *kvm = cpu->kvm;
    kvm->current = cpu;
    kvm_load_regs(cpu);
    if (errnum == EAGAIN) /* it has been sent INIT */
        return EXIT_HANDLED;
    if (errnum == EINTR)
        return EXIT_KICKED;
    if (errnum) {
        errno = errnum;
        error_format_errno(&kvm->error, "KVM_RUN");
        kvm_cpu_stop(cpu, ENGINE_STOP_ERROR);
        return EXIT_KICKED;
    }

    kvm->exits++;
    cpu->online = true;
    switch (cpu->run->exit_reason) {
    case KVM_EXIT_DEBUG: return EXIT_DEBUG;
    case KVM_EXIT_IO: access_port(cpu); break;
    case KVM_EXIT_MMIO: access_mmio(cpu); break;
    case KVM_EXIT_SHUTDOWN: kvm_cpu_stop(cpu, ENGINE_STOP_TRIPLE_FAULT); break;
    default: describe_failure(cpu, &kvm->error); kvm_cpu_stop(cpu, ENGINE_STOP_ERROR);
    }
    return EXIT_HANDLED;
}

/* ---- Entering the guest ---- */

static uint64_t coarse_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static void announce_entry(struct kvm_cpu *cpu)
{
    set_immediate_exit(cpu, false);
    cpu->in_guest = true;
    if (cpu->kvm->stopping)
        set_immediate_exit(cpu, true);
}

/* Returns KVM_RUN's errno, or 0. The caller has announced it. */
static int enter_guest(struct kvm_cpu *cpu)
{
    const uint64_t now = coarse_time();
    if (now - cpu->entered_at > LONG_PAUSE)
        ioctl(cpu->fd, KVM_KVMCLOCK_CTRL, 0); /* fails if the guest has no kvmclock, and so no way to be told */
    cpu->entered_at = now;
    const int errnum = ioctl(cpu->fd, KVM_RUN, 0) < 0 ? errno : 0;
    cpu->in_guest = false;
    return errnum;
}

enum kvm_exit kvm_cpu_run_alone(struct kvm_cpu *cpu)
{
    announce_entry(cpu);
    return handle_exit(cpu, enter_guest(cpu));
}

/* Ends on a KVM_RUN that was cut short: that one has completed any I/O and taken the registers that we changed. */
static void run_until_stopped(struct kvm_cpu *cpu)
{
    struct kvm *kvm = cpu->kvm;
    const struct vm_focus focus = kvm->engine.focus;
    if (focus.alone && focus.cpu != &cpu->vcpu)
        return;
    for (;;) {
        if (focus.steps && focus.cpu == &cpu->vcpu && !kvm->stopping)
            kvm_step_in_focus(cpu);
        else if (cpu->owes_step && kvm->stop == ENGINE_STOP_TIME)
            kvm_pay_step(cpu);
        if (cpu->debug_version != kvm->debug_version)
            kvm_set_debug(cpu, 0);
        announce_entry(cpu);
        pthread_mutex_unlock(&kvm->lock);
        const int errnum = enter_guest(cpu);
        pthread_mutex_lock(&kvm->lock);

        const enum kvm_exit exit = handle_exit(cpu, errnum);
        if (exit == EXIT_DEBUG)
            kvm_handle_trap(cpu);
        else if (exit == EXIT_KICKED && kvm->stopping)
            return;
    }
}

static void *cpu_thread(void *argument)
{
    struct kvm_cpu *cpu = argument;
    struct kvm *kvm = cpu->kvm;
    uint64_t last_run = 0;
    pthread_mutex_lock(&kvm->lock);
    while (!kvm->quitting) {
        if (last_run == kvm->run_number) {
            pthread_cond_wait(&kvm->released, &kvm->lock);
            continue;
        }
        last_run = kvm->run_number;
        run_until_stopped(cpu);
        if (--kvm->unparked == 0)
            pthread_cond_signal(&kvm->parked);
    }
    pthread_mutex_unlock(&kvm->lock);
    return NULL;
}

/* ---- Life cycle ---- */

static void on_kick(__attribute__((unused)) int number)
{
}

/* Any handler will do, the consumer's own too. KVM_SET_SIGNAL_MASK would need none, but makes each exit slower. */
static void allow_kicks(void)
{
    struct sigaction old;
    if (sigaction(KICK_SIGNAL, NULL, &old) == 0 && (old.sa_handler == SIG_DFL || old.sa_handler == SIG_IGN))
        sigaction(KICK_SIGNAL, &(struct sigaction){.sa_handler = on_kick, .sa_flags = SA_RESTART}, NULL);
}

/* The thread takes no signal of the process but kicks and its own faults. */
static bool start_thread(struct kvm_cpu *cpu, struct error *err)
{
    sigset_t blocked, saved;
    sigfillset(&blocked);
    sigdelset(&blocked, KICK_SIGNAL);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSYS);
    pthread_sigmask(SIG_BLOCK, &blocked, &saved);
    errno = pthread_create(&cpu->thread, NULL, cpu_thread, cpu);
    cpu->has_thread = errno == 0;
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return cpu->has_thread || error_errno(err, "cannot start a vCPU's thread");
}

bool kvm_cpu_create(struct kvm *kvm, struct vm *vm, uint32_t index, struct error *err)
{
    struct kvm_cpu *cpu = &kvm->cpus[index];
    cpu->vcpu = (struct vcpu){.vm = vm,
                              .index = index,
                              .gpr = cpu->regs.gpr,
                              .others = {[VM_RIP] = &cpu->regs.rip, [VM_GS_BASE] = &cpu->regs.gs_base}};
    cpu->kvm = kvm;
    cpu->fd = ioctl(kvm->vm_fd, KVM_CREATE_VCPU, index);
    if (cpu->fd < 0)
        return error_errno(err, "KVM cannot create vCPU %u", index);
    cpu->run = kvm_map_run(kvm->system_fd, cpu->fd, &kvm->run_size, err);
    if (!cpu->run)
        return false;
    cpu->run->kvm_valid_regs = KVM_SYNC_X86_REGS | KVM_SYNC_X86_SREGS;

    const struct kvm_guest_debug debug = {.control = GUEST_DEBUG_BASE};
    allow_kicks();
    return KVM_CALL(cpu->fd, KVM_SET_GUEST_DEBUG, &debug, err) && start_thread(cpu, err);
}

void kvm_cpu_destroy(struct kvm_cpu *cpu)
{
    if (cpu->has_thread)
        pthread_join(cpu->thread, NULL);
    if (cpu->run)
        munmap(cpu->run, cpu->kvm->run_size);
    if (cpu->fd >= 0)
        close(cpu->fd);
}
