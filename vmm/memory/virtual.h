/* The guest's page tables, as the machine reads them from outside. */
#pragma once

#include "vmm/vm.h"

#define PAGE_TABLE_INDEX_BITS 9
#define PAGE_SHIFT 12

/* Whether vcpu_write would write all of it. */
bool vcpu_can_write(struct vcpu *cpu, uint64_t cr3, uint64_t address, size_t size);
/* vcpu_write for a device, whose writes are part of the guest's own run. */
size_t machine_write_virtual(struct vcpu *cpu, uint64_t cr3, uint64_t address, const void *data, size_t size);
/* Copies from one page of RAM what the guest would see there without breakpoints. */
void machine_read_page(struct vm *vm, uint64_t physical, void *out, size_t size);
