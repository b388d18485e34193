/* Guest memory by virtual address, for the machine's own parts. vm.h declares the functions that its user has. */
#pragma once

#include "vmm/memory/paging.h"
#include "vmm/vm.h"

/* The address space of the tables at `cr3`, in the vCPU's paging mode. */
struct paging vcpu_paging(struct vcpu *cpu, uint64_t cr3);

/* Whether vcpu_write would write all `size` bytes. */
bool vcpu_can_write(struct vcpu *cpu, uint64_t cr3, uint64_t address, size_t size);
/* Writes as vcpu_write does, but for a device: the write is part of the guest's run, which may still be cached. */
size_t vmm_write_virtual(struct vcpu *cpu, uint64_t cr3, uint64_t address, const void *data, size_t size);
/* Copies bytes from within one page of RAM, with the original bytes in place of any breakpoints. */
void vmm_read_page(struct vm *vm, uint64_t physical, void *out, size_t size);
