/*
 * The processor's TLB stays empty here, so each access comes to step_read or step_write. An instruction that can be
 * stepped writes memory at most once. The write is held back until it has finished, and a locked one becomes a
 * compare-and-swap with what it read.
 */
#include "vmm/emu/step.h"

#include <sys/mman.h>

#include "vmm/emu/access.h"
#include "vmm/emu/emu.h"
#include "vmm/emu/interp/interp.h"

struct stepper {
    struct cpu cpu;
    uint64_t last_read;
    struct held_write {
        uint8_t *first, *second;
        size_t first_size, size;
        uint64_t value;
    } write;
};

struct stepper *stepper_create(void)
{
    /* Most of it is never touched. */
    struct stepper *stepper = mmap(NULL, sizeof *stepper, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stepper == MAP_FAILED)
        abort();
    cpu_prepare(&stepper->cpu);
    return stepper;
}

void stepper_destroy(struct stepper *stepper)
{
    if (stepper)
        munmap(stepper, sizeof *stepper);
}

static bool can_step(const struct insn *insn)
{
    switch (insn->op) {
    case OP_NOP ... OP_MOVSX:
    case OP_CRC32:
    case OP_CMOV ... OP_XLAT:
    case OP_LAHF ... OP_STD:
    case OP_PUSH:
    case OP_POP:
    case OP_PUSHF:
    case OP_LEAVE:
    case OP_JCC ... OP_JRCXZ: return true;
    default: return false;
    }
}

bool step_decode(const uint8_t *bytes, size_t available, uint64_t rip, struct insn *insn)
{
    if (!insn_decode(bytes, available, rip, 8, insn) || !can_step(insn))
        return false;
    interp_bind(insn, 8);
    return true;
}

/* ---- Memory ---- */

static uint8_t *map_or_fault(struct cpu *cpu, uint64_t address, bool write)
{
    uint8_t *host = is_canonical(address) ? cpu->guest->map(cpu->guest->context, address, write) : NULL;
    if (!host)
        cpu_fault(cpu, X86_PF, 0);
    return host;
}

void step_read(struct cpu *cpu, uint64_t address, void *out, size_t size)
{
    struct stepper *stepper = CONTAINER_OF(cpu, struct stepper, cpu);
    const size_t first_size = MIN(size, bytes_left_in_page(address));
    const uint8_t *first = map_or_fault(cpu, address, false);

    if (first_size == size) {
        host_store(out, size, host_load(first, size));
    } else {
        memcpy(out, first, first_size);
        memcpy((uint8_t *)out + first_size, map_or_fault(cpu, address + first_size, false), size - first_size);
    }
    stepper->last_read = host_load(out, size);
}

void step_write(struct cpu *cpu, uint64_t address, const void *data, size_t size)
{
    struct held_write *write = &CONTAINER_OF(cpu, struct stepper, cpu)->write;
    write->size = size;
    write->first_size = MIN(size, bytes_left_in_page(address));
    write->first = map_or_fault(cpu, address, true);
    write->second = write->first_size < size ? map_or_fault(cpu, address + write->first_size, true) : NULL;
    write->value = host_load(data, size);
}

static void commit(const struct held_write *write)
{
    if (write->second) {
        memcpy(write->first, &write->value, write->first_size);
        memcpy(write->second, (const uint8_t *)&write->value + write->first_size, write->size - write->first_size);
    } else if (write->size) {
        host_store(write->first, write->size, write->value);
    }
}

static bool commit_if_unchanged(const struct held_write *write, uint64_t old)
{
    void *host = write->first;
    switch (write->size) {
    case 1: return __sync_bool_compare_and_swap((uint8_t *)host, old, write->value);
    case 2: return __sync_bool_compare_and_swap((uint16_t *)host, old, write->value);
    case 4: return __sync_bool_compare_and_swap((uint32_t *)host, old, write->value);
    default: return __sync_bool_compare_and_swap((uint64_t *)host, old, write->value);
    }
}

/* ---- Registers ---- */

static void load_registers(struct cpu_regs *to, const struct step_regs *from)
{
    memcpy(to->gpr, from->gpr, sizeof from->gpr);
    to->rip = from->rip;
    to->status = from->rflags & RFLAGS_STATUS;
    to->flags = from->rflags & ~(RFLAGS_STATUS | RFLAGS_RF);
    to->segment[SEG_FS].base = from->fs_base;
    to->segment[SEG_GS].base = from->gs_base;
    to->cpl = from->cpl;
    to->code_size = to->stack_size = 8;
}

bool step_execute(struct stepper *stepper, const struct insn *insn, struct step_regs *regs,
                  const struct step_memory *memory)
{
    struct cpu *cpu = &stepper->cpu;
    const bool locked = insn->lock || (insn->op == OP_XCHG && insn->dst == OPERAND_MEMORY);
    if (regs->rflags & RFLAGS_TF || (regs->rflags & RFLAGS_AC && regs->cpl == 3))
        return false;

    cpu->guest = memory;
    do {
        stepper->write = (struct held_write){0};
        load_registers(&cpu->regs, regs);
        if (!interp_try(cpu, insn))
            return false;
        if (locked && (uintptr_t)stepper->write.first % stepper->write.size)
            return false;
    } while (locked && !commit_if_unchanged(&stepper->write, stepper->last_read));
    if (!locked)
        commit(&stepper->write);

    memcpy(regs->gpr, cpu->regs.gpr, sizeof regs->gpr);
    regs->rip = cpu->regs.rip;
    regs->rflags = cpu_rflags(&cpu->regs);
    return true;
}
