#include "vmm/emu/jit/jit.h"

struct jit *jit_create(struct cpu *cpu)
{
    (void)cpu;
    return NULL;
}
void jit_destroy(struct jit *jit)
{
    (void)jit;
}
bool jit_run(struct jit *jit, struct block *block)
{
    (void)jit, (void)block;
    return false;
}
void jit_drop_block(struct jit *jit, struct block *block)
{
    (void)jit, (void)block;
}
void jit_unmap_page(struct jit *jit, uint64_t address)
{
    (void)jit, (void)address;
}
void jit_unmap_lower_half(struct jit *jit)
{
    (void)jit;
}
void jit_unmap_all(struct jit *jit)
{
    (void)jit;
}
void jit_flush(struct jit *jit)
{
    (void)jit;
}
