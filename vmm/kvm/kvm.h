/*
 * What the files of the KVM engine share.
 *
 * Each vCPU has a thread, which holds the engine's lock whenever it is neither in KVM_RUN nor parked. The caller of
 * `run` only keeps the time: it releases the threads, sleeps, and kicks them out of the guest again. A kick is a
 * signal that the threads block everywhere but inside KVM_RUN, so it needs no handler and cannot be lost.
 *
 * Registers come and go through the kvm_run page, which makes a breakpoint hit one ioctl.
 */
#pragma once

#include <linux/kvm.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "base/map.h"
#include "vmm/emu/step.h"
#include "vmm/engine.h"
#include "vmm/memory/paging.h"

#define GUEST_DEBUG_BASE (KVM_GUESTDBG_ENABLE | KVM_GUESTDBG_USE_SW_BP)
#define SIGNATURE_SIZE 32
#define MAX_RESTARTS 64
#define DEBUG_REGISTERS 4

/* The page to which a push was last emulated. */
struct known_stack {
    uint64_t cr3, page;
    uint8_t *host; /* NULL if there is none */
    struct paging_walk walk;
};

struct kvm_cpu {
    struct vcpu vcpu;
    struct kvm *kvm;
    int fd;
    struct kvm_run *run;
    struct step_regs regs; /* as of the last exit; vcpu.gpr points here */

    pthread_t thread;
    bool has_thread;
    atomic_bool in_guest; /* set under the lock, cleared without it */
    bool online;
    /* The breakpoint at this address has fired, but its instruction has yet to run. */
    bool owes_step;
    uint64_t owed_address;
    uint64_t entered_at;    /* coarse host time of the last KVM_RUN */
    uint64_t debug_version; /* of the debug registers that it has */
    struct known_stack stack;
};

/*
 * A breakpoint, as an int3 in guest memory. The guest may copy, move or free a user page without telling us, so a
 * breakpoint there is also known by its signature: the aligned bytes around it. A trap in a copy of the page then still
 * finds it, and clearing it never writes to a page that was reused. Once cleared, such a breakpoint is kept with a NULL
 * `hit`, so that an int3 that traps in a copy can still be replaced by the original byte.
 */
struct planted_breakpoint {
    struct engine_breakpoint base;
    uint64_t physical;
    struct planted_breakpoint *next; /* at this address, in other address spaces */
    uint8_t signature[SIGNATURE_SIZE];
    uint8_t original;

    bool decoded; /* `insn` is what `code` holds */
    uint8_t code[X86_MAX_INSTRUCTION_LENGTH];
    struct insn insn;
};

/* An instruction that faulted after its breakpoint had fired. The guest's retry, on any vCPU, is not a new hit. */
struct kvm_restart {
    uint64_t rip;
    uint64_t gpr[VM_GPR_COUNT];
};

struct debug_register {
    struct vm_watchpoint *watchpoint; /* NULL if it is free */
    uint64_t address, size;
    bool on_reads;
    uint64_t value; /* as it was last seen */
    uint64_t since; /* the debug_version that has given it this range */
};

struct kvm {
    struct engine engine;
    const struct ram *ram;
    int system_fd, vm_fd;
    size_t run_size;
    uint32_t cpu_count;
    struct kvm_cpu cpus[VM_MAX_CPUS];
    uint64_t cpuid_digest;
    uint64_t power_on; /* in host time */

    pthread_mutex_t lock;
    pthread_cond_t released, parked;
    sem_t wake;          /* wakes the caller of `run` */
    uint64_t run_number; /* changing it releases the parked threads */
    uint32_t unparked;   /* how many threads have yet to park */
    bool quitting;
    atomic_bool stopping; /* every thread is to park */
    atomic_bool interrupted;
    enum engine_stop stop; /* ENGINE_STOP_TIME until a vCPU has a reason of its own */
    uint32_t stop_cpu;
    struct error error;
    struct kvm_cpu *current; /* the last vCPU to exit, which stays stopped while the lock is held */

    struct map by_address, by_physical;        /* of struct planted_breakpoint */
    uint64_t clearings;                        /* how many breakpoints have been cleared */
    const struct planted_breakpoint *stepping; /* the one whose int3 is removed for a single step */
    struct stepper *stepper;
    struct kvm_restart restarts[MAX_RESTARTS];
    uint32_t restart_count;
    struct debug_register debug_registers[DEBUG_REGISTERS];
    uint64_t debug_version;
    uint64_t exits, hits, hit_exits;
};

static inline struct kvm *kvm_of(struct engine *engine)
{
    return CONTAINER_OF(engine, struct kvm, engine);
}

static inline struct kvm_cpu *kvm_cpu_of(struct vcpu *vcpu)
{
    return CONTAINER_OF(vcpu, struct kvm_cpu, vcpu);
}

static inline struct kvm_sregs *kvm_sregs(const struct kvm_cpu *cpu)
{
    return &cpu->run->s.regs.sregs;
}

static inline bool kvm_in_64bit_code(const struct kvm_cpu *cpu)
{
    return (kvm_sregs(cpu)->efer & EFER_LMA) && kvm_sregs(cpu)->cs.l;
}

/* The linear address of the next instruction. */
static inline uint64_t kvm_pc(const struct kvm_cpu *cpu)
{
    return kvm_in_64bit_code(cpu) ? cpu->regs.rip : (uint32_t)(kvm_sregs(cpu)->cs.base + cpu->regs.rip);
}

/* Each makes an ioctl, and is false if it fails. KVM_CALL then names it in `err`, and KVM_CPU_CALL ends the run. */
#define KVM_CALL(fd, request, argument, err) (ioctl(fd, request, argument) >= 0 || error_errno(err, #request))
#define KVM_CPU_CALL(cpu, request, argument) kvm_cpu_call(cpu, request, argument, #request)

/* ---- host.c ---- */

/* Each returns a descriptor, or -1. */
int kvm_open(struct error *err);
int kvm_create_vm(int system_fd, struct error *err);
bool kvm_add_memory(int vm_fd, uint32_t slot, uint64_t address, void *memory, uint64_t size, struct error *err);
struct kvm_run *kvm_map_run(int system_fd, int cpu_fd, size_t *size, struct error *err);
void kvm_set_flat_segments(struct kvm_sregs *sregs, uint16_t code_selector, uint16_t data_selector);

/* ---- self_test.c ---- */

/*
 * The smallest machine that can trap an int3, for the self-test and a benchmark: one vCPU in 32-bit mode, about to run
 * its one page of memory.
 */
struct kvm_bare_machine {
    int system_fd, vm_fd, cpu_fd;
    struct kvm_run *run;
    size_t run_size;
};

/* After a failure too, it must be destroyed. */
bool kvm_bare_machine_create(struct kvm_bare_machine *machine, void *page, struct error *err);
void kvm_bare_machine_destroy(struct kvm_bare_machine *machine);

/* ---- cpuid.c ---- */

/* `out` needs room for KVM_ADDED_LEAVES more entries than `supported` has. */
#define KVM_ADDED_LEAVES 3
void kvm_describe_cpu(const struct kvm_cpuid2 *supported, uint32_t id, uint32_t cpus, struct kvm_cpuid2 *out);

/* It covers what a guest depends on, and is the same on every core of a host. */
uint64_t kvm_cpuid_digest(const struct kvm_cpuid2 *cpuid);

/* ---- registers.c ---- */

/*
 * kvm_load_regs copies the registers from the kvm_run page to cpu->regs. kvm_store_regs copies them back, to take
 * effect at the next KVM_RUN.
 */
void kvm_load_regs(struct kvm_cpu *cpu);
void kvm_store_regs(struct kvm_cpu *cpu);
/*
 * Gives stored registers to KVM now. Setting registers drops an exception that waits to be injected, so this must come
 * before any injection.
 */
bool kvm_flush_regs(struct kvm_cpu *cpu);
bool kvm_read_msr(const struct kvm_cpu *cpu, uint32_t index, uint64_t *value);
bool kvm_write_msr(const struct kvm_cpu *cpu, uint32_t index, uint64_t value);
uint64_t kvm_cpu_register(struct vcpu *vcpu, enum vm_register which);
bool kvm_cpu_float_registers(struct vcpu *vcpu, struct vm_float_registers *out);
void kvm_cpu_set_registers(struct vcpu *vcpu, const struct vm_registers *registers);
bool kvm_cpu_online(struct vcpu *vcpu);
/* Whether this vCPU will never run again unless another one wakes it. */
bool kvm_cpu_dead(struct kvm_cpu *cpu);

/* ---- state.c ---- */

bool kvm_boot(struct engine *engine, const struct boot_state *state, struct error *err);
void kvm_transfer(struct engine *engine, struct snapshot *snapshot);

/* ---- vcpu.c ---- */

enum kvm_exit {
    EXIT_HANDLED,
    EXIT_KICKED,
    EXIT_DEBUG,
};

bool kvm_cpu_create(struct kvm *kvm, struct vm *vm, uint32_t index, struct error *err);
void kvm_cpu_destroy(struct kvm_cpu *cpu);
/*
 * Makes one KVM_RUN while holding the lock, so no other vCPU enters. Once the run is stopping, it only completes I/O.
 */
enum kvm_exit kvm_cpu_run_alone(struct kvm_cpu *cpu);
/* Returns when no vCPU is in the guest. None enters it while the lock is held. */
void kvm_hold_others(struct kvm *kvm);
/* Tells every vCPU's thread to park. Any thread may call it. */
void kvm_begin_stop(struct kvm *kvm);
/* Ends the run. Of several reasons, the gravest is kept. */
void kvm_cpu_stop(struct kvm_cpu *cpu, enum engine_stop reason);
bool kvm_cpu_call(struct kvm_cpu *cpu, unsigned long request, void *argument, const char *name);

/* ---- breakpoint.c ---- */

struct engine_breakpoint *kvm_breakpoint_set(struct engine *engine, uint64_t cr3, uint64_t address, struct error *err);
void kvm_breakpoint_clear(struct engine *engine, struct engine_breakpoint *base);
void kvm_hide_breakpoints(struct engine *engine, uint64_t physical, uint8_t *copy, size_t size);
void kvm_free_breakpoints(struct kvm *kvm);

/* One of our int3s, at which a vCPU has stopped. `byte` is the host's pointer to it. A debugger's step needs none. */
struct trap_site {
    struct planted_breakpoint *breakpoint;
    uint64_t address;
    uint8_t *byte;
};

/*
 * Finds the breakpoint at the vCPU's next instruction. If that is a leftover of a cleared breakpoint, it puts the
 * original byte back and returns false.
 */
bool kvm_find_site(struct kvm_cpu *cpu, struct trap_site *site);
/* The host's view of a byte of the vCPU's address space, or NULL. */
uint8_t *kvm_byte_at(struct kvm_cpu *cpu, uint64_t address);
/* Copies the displaced instruction and what follows it. Returns how many bytes are mapped. */
size_t kvm_read_code(struct kvm_cpu *cpu, const struct trap_site *site, uint8_t code[X86_MAX_INSTRUCTION_LENGTH]);

/* ---- watchpoint.c ---- */

struct vm_watchpoint *kvm_watchpoint_set(struct engine *engine, const struct vm_watch_request *request,
                                         struct error *err);
void kvm_watchpoint_clear(struct engine *engine, struct vm_watchpoint *watchpoint);
/* Gives the vCPU the debug registers, with these further KVM_GUESTDBG_ flags. */
bool kvm_set_debug(struct kvm_cpu *cpu, uint32_t flags);
/* Whether an access of up to 8 bytes there may be watched. */
bool kvm_watches_near(const struct kvm *kvm, uint64_t address);
/* After an exit for #DB. The second also hands the guest a trap that is its own. */
void kvm_report_watches(struct kvm_cpu *cpu);
void kvm_handle_debug_trap(struct kvm_cpu *cpu);

/* ---- trap.c ---- */

/* Handles a debug exit: fires our breakpoint there, or hands the guest's own int3 back to it. */
void kvm_handle_trap(struct kvm_cpu *cpu);
/* Runs the displaced instruction of a breakpoint that has already fired (see `owes_step`). */
void kvm_pay_step(struct kvm_cpu *cpu);
/* Runs one instruction for the debugger, after any breakpoint there has fired. */
void kvm_step_in_focus(struct kvm_cpu *cpu);
/*
 * Notes that the displaced instruction at `rip` has faulted, with the vCPU's present registers and this stack pointer,
 * so that the guest's retry does not fire the breakpoint again.
 */
void kvm_expect_restart(struct kvm_cpu *cpu, uint64_t rip, uint64_t rsp);

/* ---- emulate.c, single_step.c ---- */

/*
 * Each runs the displaced instruction, which is the one under the int3, or raises its fault. kvm_emulate does so on the
 * host, and returns false if it cannot.
 */
bool kvm_emulate(struct kvm_cpu *cpu, const struct trap_site *site);
/* False if the run stopped before the instruction was complete. */
bool kvm_single_step(struct kvm_cpu *cpu, const struct trap_site *site);
