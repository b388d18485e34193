/* Watchpoints, and what a debugger needs of a machine beyond vm.h. On the emulator the guest can see none of it. */
#pragma once

#include "vmm/vm.h"

/* ---- Watchpoints ---- */

/* An access to a watched range. Its address is in that range's terms, whatever mapping it went through. */
struct vm_access {
    struct vcpu *cpu;
    uint64_t address, size; /* of one that is wider than 8 bytes, the part in the range */
    uint64_t before, after; /* the first 8 bytes at most */
    uint64_t pc;            /* of the instruction, or 0 if a device has done it or the engine cannot tell */
    bool write, by_device;
};

struct vm_watch_request {
    uint64_t cr3; /* the range follows these page tables as they change, so they must last */
    uint64_t address, size;
    bool reads, writes;
    bool executes; /* only under KVM, and alone: a hit comes before the instruction there, in any address space */
    bool of_debugger;
    /* Called once the instruction is complete. It may set and clear any watchpoint. */
    void (*hit)(void *context, const struct vm_access *access);
    void *context;
};

/* The emulator takes any number. KVM has four debug registers, and sees only the processors' own accesses there. */
struct vm_watchpoint *vm_watchpoint_set(struct vm *vm, const struct vm_watch_request *request, struct error *err);
void vm_watchpoint_clear(struct vm *vm, struct vm_watchpoint *watchpoint);

/* ---- The debugger's points ---- */

struct vm_debugger {
    void *context;
    vm_hit_fn *arrived; /* at a stop point, after any breakpoint there has fired */
    vm_hit_fn *stepped; /* the vCPU in focus has run one instruction, or has faulted in it */
};

void vm_set_debugger(struct vm *vm, const struct vm_debugger *debugger);
/* A stop point is the debugger's breakpoint. It may share its address with one of vm_breakpoint_set. */
bool vm_stop_point_set(struct vm *vm, uint64_t cr3, uint64_t address, struct error *err);
void vm_stop_point_clear(struct vm *vm, uint64_t address);
/* As vm_timer_start with no period, but it fires in a quiet replay too. */
struct vm_timer *vm_debugger_timer_start(struct vm *vm, uint32_t cpu, uint64_t when, vm_hit_fn *fire, void *context);

struct vm_focus {
    struct vcpu *cpu; /* NULL for none */
    bool steps;       /* `stepped` is called for it */
    bool alone;       /* the others stand still. The emulator runs them all the same, or the run would change. */
};

void vm_set_focus(struct vm *vm, struct vm_focus focus);

/* ---- Changing the guest ---- */

/* The registers that can be written. */
struct vm_registers {
    uint64_t gpr[VM_GPR_COUNT];
    uint64_t rip, rflags, fs_base, gs_base;
    struct vm_float_registers floats;
};

bool vcpu_get_registers(struct vcpu *cpu, struct vm_registers *out, struct error *err);
bool vcpu_set_registers(struct vcpu *cpu, const struct vm_registers *registers, struct error *err);
/* Writes to one page of RAM, whatever the page tables allow. */
bool vm_write_physical(struct vm *vm, uint64_t address, const void *data, size_t size, struct error *err);
