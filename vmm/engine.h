/*
 * What an engine does for the machine, and what it gets from it.
 *
 * An engine is the vCPUs, their local APICs (IDs 0 to n-1), one 24-pin IOAPIC, and the clock. The firmware tables
 * declare hardware-reduced ACPI, so Linux looks for no PIC, PIT or HPET: it must learn the rates of the TSC and the
 * APIC timer from CPUID or kvmclock. All else belongs to the machine, timers too: it runs the engine up to the next
 * device event or vm_timer, fires that, and runs it again. So `run` is called often, and must be cheap to enter.
 *
 * The engine makes its calls to the machine and to hit functions one at a time (KVM: under its one lock). Ops are
 * called between runs or from inside such a call, but for `interrupt`.
 */
#pragma once

#include "vmm/debugging.h"
#include "vmm/history.h"
#include "vmm/history/versions.h"
#include "vmm/memory/ram.h"
#include "vmm/state/snapshot.h"
#include "vmm/vm.h"

#define IOAPIC_PINS 24

/*
 * How vCPU 0 starts; the others wait for INIT and SIPI. Segments are flat and at ring 0, RFLAGS is 2, and the rest
 * is as after a reset. With EFER.LMA the code segment is 64-bit; without, 32-bit.
 */
struct boot_state {
    uint64_t gpr[VM_GPR_COUNT];
    uint64_t rip;
    uint64_t cr0, cr3, cr4, efer;
    uint64_t gdt_base;
    uint16_t gdt_limit;
    uint16_t code_selector, data_selector;
};

struct engine_config {
    struct vm *vm;
    const struct ram *ram;
    uint32_t cpus;
    enum vm_isa isa;
    bool jit, history, restarts;
};

/* Each engine embeds this. */
struct engine {
    const struct engine_ops *ops;
    struct vcpu *cpus[VM_MAX_CPUS];
    /* The machine sets these. */
    struct vm_focus focus;
    bool expects_breakpoints;
    struct delays *delays;        /* emulator: NULL without a hostile schedule or its observer */
    const struct vm_moment *goal; /* emulator: a run ends there too, unless it is NULL */
};

/* A place at which breakpoints are set. An engine that keeps more about it embeds this. */
struct engine_breakpoint {
    uint64_t address;
    /* The machine sets these. */
    struct vm_breakpoint *users;
    vm_hit_fn *only_hit; /* NULL if there are several */
    void *only_context;
};

/* An engine embeds this. */
struct vm_watchpoint {
    struct vm_watch_request request;
};

enum outside_access {
    DEVICE_READ,
    DEVICE_WRITE,
    OUTSIDE_CHANGE, /* by an observer, which no watchpoint reports */
};

enum engine_stop {
    ENGINE_STOP_TIME,      /* `until` has come, a vCPU's alarm or the goal; on the emulator, exactly */
    ENGINE_STOP_REQUESTED, /* by `request_stop` or `interrupt`; a spurious one does no harm */
    ENGINE_STOP_TRIPLE_FAULT,
    ENGINE_STOP_HALTED, /* every vCPU is halted with interrupts off, or not started */
    ENGINE_STOP_ERROR,
};

struct engine_ops {
    bool visible_breakpoints;

    void (*destroy)(struct engine *engine);
    /*
     * Sets vCPU 0 going. Once RAM is filled and before the first run, either this or a restoring `transfer` is called.
     */
    bool (*boot)(struct engine *engine, const struct boot_state *state, struct error *err);
    /*
     * Saves or restores the vCPUs, the APICs and the clock, between runs. A restored clock goes on from its saved time.
     */
    void (*transfer)(struct engine *engine, struct snapshot *snapshot);
    /* Optional. Seeds the vCPUs' interleaving and any randomness of the CPU. Until it is called the seed is 0. */
    void (*reseed)(struct engine *engine, uint64_t seed);

    /*
     * Runs the guest up to time `until`. On return every vCPU is stopped, with no I/O half done, and `*cpu` is the one
     * that caused a fault, or 0.
     */
    enum engine_stop (*run)(struct engine *engine, uint64_t until, uint32_t *cpu, struct error *err);
    /*
     * Ends the run from inside it. From a hit it acts as vm_request_stop says. From a bus access, the run ends when
     * that instruction, or that iteration of a string instruction, is complete.
     */
    void (*request_stop)(struct engine *engine);
    /* From any thread or a signal handler: ends this or the next run soon. */
    void (*interrupt)(struct engine *engine);
    /* Returns the guest's time, which is exact inside a hit or a bus access too. */
    uint64_t (*time)(struct engine *engine);

    /* Asserts or deasserts an IOAPIC pin. For an edge, call it with true and then with false. */
    void (*set_irq)(struct engine *engine, uint32_t pin, bool level);
    void (*send_msi)(struct engine *engine, uint64_t address, uint32_t data);
    /* Optional. These bytes of RAM, which may hold code or page tables or be watched, are about to be accessed. */
    void (*before_access)(struct engine *engine, uint64_t physical, uint64_t size, enum outside_access access);
    /* Optional. `copy` was just read from RAM at `physical`, within one page: put back the bytes under breakpoints. */
    void (*hide_breakpoints)(struct engine *engine, uint64_t physical, uint8_t *copy, size_t size);

    /* Optional: vcpu_recent_page. */
    const uint8_t *(*cpu_recent_page)(struct vcpu *cpu, uint64_t cr3, uint64_t address);

    /* These are the functions of vm.h with the same names. */
    uint64_t (*cpu_register)(struct vcpu *cpu, enum vm_register which);
    bool (*cpu_float_registers)(struct vcpu *cpu, struct vm_float_registers *out);
    void (*cpu_set_registers)(struct vcpu *cpu, const struct vm_registers *registers);
    bool (*cpu_online)(struct vcpu *cpu);
    /* Optional, for an engine with a clock for each vCPU, and which counts instructions. */
    uint64_t (*cpu_time)(struct vcpu *cpu);
    uint64_t (*cpu_instructions)(struct vcpu *cpu);
    uint32_t (*cpu_swap_nesting)(struct vcpu *cpu, uint32_t depth);
    void (*cpu_stall)(struct vcpu *cpu, uint64_t duration);
    /* Returns the one that is there already, if there is one. It is cleared once it has no users. */
    struct engine_breakpoint *(*breakpoint_set)(struct engine *engine, uint64_t cr3, uint64_t address,
                                                struct error *err);
    void (*breakpoint_clear)(struct engine *engine, struct engine_breakpoint *breakpoint);
    struct vm_watchpoint *(*watchpoint_set)(struct engine *engine, const struct vm_watch_request *request,
                                            struct error *err);
    void (*watchpoint_clear)(struct engine *engine, struct vm_watchpoint *watchpoint);
    void (*get_stats)(struct engine *engine, struct vm_stats *stats);

    /* The rest are for an engine that can go back in time. */
    struct vm_moment (*moment)(struct engine *engine);
    /* The machine has changed by other means than the engine's. Between runs, this reports any watched accesses. */
    void (*count_step)(struct engine *engine);
    /* Saves or restores what it keeps only for observers, which a quiet replay does not bring up to date. */
    void (*transfer_observations)(struct engine *engine, struct snapshot *snapshot);
    /* Its versions have begun, so no page may be written until it has been opened. */
    void (*forget_translations)(struct engine *engine);
    /* `delays` come into force. */
    void (*begin_delays)(struct engine *engine);
    /* They have been restored or replaced. */
    void (*delays_changed)(struct engine *engine);
    /* Continues a digest with any state that is too large for `transfer`. */
    uint64_t (*digest_pages)(struct engine *engine, uint64_t digest);
};

struct engine *emu_engine_create(const struct engine_config *config, struct error *err);
/* vmm/kvm/ defines vm_kvm_self_test as well. */
struct engine *kvm_engine_create(const struct engine_config *config, struct error *err);

/* ---- From the machine ---- */

/*
 * Accesses of 1, 2, 4 or (MMIO) 8 bytes to all but RAM and the APICs. Where there is no device a read gives all
 * ones. The bundled init uses ports from ring 3, by the I/O bitmap in its TSS.
 */
uint32_t vmm_port_read(struct vcpu *cpu, uint16_t port, uint32_t size);
void vmm_port_write(struct vcpu *cpu, uint16_t port, uint32_t size, uint32_t value);
uint64_t vmm_mmio_read(struct vcpu *cpu, uint64_t address, uint32_t size);
void vmm_mmio_write(struct vcpu *cpu, uint64_t address, uint32_t size, uint64_t value);

/* Through these an engine calls the hit functions, and the debugger's `stepped`. */
void vmm_hit(struct vcpu *cpu, const struct engine_breakpoint *place);
void vmm_watch_hit(const struct vm_watchpoint *watchpoint, const struct vm_access *access);
void vmm_stepped(struct vcpu *cpu);
/* For an engine that is being destroyed: frees those that are still set there. */
void vmm_free_breakpoints(struct engine_breakpoint *place);

/*
 * The emulator calls this when every vCPU is waiting. `wake` is the earlier of the next APIC timer and the run's
 * `until`, and may be VM_NEVER. It returns the time to move the clock to: `wake`, at once or with --realtime after a
 * sleep. If vm_interrupt cuts the wait short, it returns an earlier time, and the run ends with ENGINE_STOP_REQUESTED.
 */
uint64_t vmm_idle(struct vm *vm, uint64_t now, uint64_t wake);
