/* The int3 bytes that we have planted, by virtual and by physical address. */
#include <inttypes.h>

#include "base/alloc.h"
#include "vmm/kvm/kvm.h"

/* A kernel has one copy of its text, and its breakpoints are cleared before that is freed. */
static bool may_move(uint64_t address)
{
    return (int64_t)address >= 0;
}

static uint8_t *planted_byte(const struct kvm *kvm, const struct planted_breakpoint *breakpoint)
{
    return kvm->ram->base + breakpoint->physical;
}

/* Other breakpoints may have come since, so any int3 passes, but not a run of nothing else. */
static bool has_signature(const struct kvm *kvm, const struct planted_breakpoint *breakpoint, uint64_t physical)
{
    const uint8_t *bytes = kvm->ram->base + align_down(physical, SIGNATURE_SIZE);
    bool any_code = false;
    for (size_t i = 0; i < SIGNATURE_SIZE; i++) {
        if (bytes[i] != X86_INT3 && bytes[i] != breakpoint->signature[i])
            return false;
        any_code |= bytes[i] != X86_INT3;
    }
    return any_code;
}

/* False if the guest has overwritten the byte or reused the page. */
static bool is_intact(const struct kvm *kvm, const struct planted_breakpoint *breakpoint)
{
    return *planted_byte(kvm, breakpoint) == X86_INT3 &&
           (!may_move(breakpoint->base.address) || has_signature(kvm, breakpoint, breakpoint->physical));
}

static struct planted_breakpoint *planted_at(const struct kvm *kvm, uint64_t physical)
{
    struct planted_breakpoint *breakpoint = map_get(&kvm->by_physical, physical);
    return breakpoint && is_intact(kvm, breakpoint) ? breakpoint : NULL;
}

void kvm_hide_breakpoints(struct engine *engine, uint64_t physical, uint8_t *copy, size_t size)
{
    const uint8_t *end = copy + size;
    for (uint8_t *byte = copy; (byte = memchr(byte, X86_INT3, (size_t)(end - byte))); byte++) {
        const struct planted_breakpoint *breakpoint = planted_at(kvm_of(engine), physical + (uint64_t)(byte - copy));
        if (breakpoint)
            *byte = breakpoint->original;
    }
}

/* ---- Setting and clearing ---- */

static void forget(struct kvm *kvm, struct planted_breakpoint *breakpoint)
{
    struct planted_breakpoint *first = map_get(&kvm->by_address, breakpoint->base.address), **link = &first;
    while (*link != breakpoint)
        link = &(*link)->next;
    *link = breakpoint->next;
    if (first)
        map_put(&kvm->by_address, breakpoint->base.address, first);
    else
        map_remove(&kvm->by_address, breakpoint->base.address);
    free(breakpoint);
}

/* One cleared breakpoint is enough to heal all copies of the same code. */
static void forget_cleared_twin(struct kvm *kvm, const struct planted_breakpoint *breakpoint)
{
    for (struct planted_breakpoint *other = map_get(&kvm->by_address, breakpoint->base.address); other;
         other = other->next)
        if (other != breakpoint && !other->base.users &&
            memcmp(other->signature, breakpoint->signature, SIGNATURE_SIZE) == 0) {
            forget(kvm, other);
            return;
        }
}

/* The page may be a copy that the guest made of one with breakpoints at the same addresses. */
static void read_signature(struct kvm *kvm, struct planted_breakpoint *breakpoint)
{
    const uint64_t physical = align_down(breakpoint->physical, SIGNATURE_SIZE);
    const uint64_t address = align_down(breakpoint->base.address, SIGNATURE_SIZE);
    memcpy(breakpoint->signature, kvm->ram->base + physical, SIGNATURE_SIZE);
    kvm_hide_breakpoints(&kvm->engine, physical, breakpoint->signature, SIGNATURE_SIZE);
    for (size_t i = 0; i < SIGNATURE_SIZE && may_move(address); i++) {
        const struct planted_breakpoint *other = map_get(&kvm->by_address, address + i);
        for (; other && breakpoint->signature[i] == X86_INT3; other = other->next)
            if (has_signature(kvm, other, physical))
                breakpoint->signature[i] = other->original;
    }
    breakpoint->original = breakpoint->signature[breakpoint->base.address - address];
}

struct engine_breakpoint *kvm_breakpoint_set(struct engine *engine, uint64_t cr3, uint64_t address, struct error *err)
{
    struct kvm *kvm = kvm_of(engine);
    uint64_t physical;
    if (!vcpu_translate(&kvm->current->vcpu, cr3, address, &physical) || !ram_at(kvm->ram, physical, 1)) {
        error_format(err, "no memory is mapped at %#" PRIx64, address);
        return NULL;
    }
    struct planted_breakpoint *breakpoint = planted_at(kvm, physical);
    if (breakpoint && breakpoint->base.address == address)
        return &breakpoint->base;
    if (breakpoint) {
        error_format(err, "the byte at %#" PRIx64 " already holds a breakpoint", address);
        return NULL;
    }

    breakpoint = must_malloc(sizeof *breakpoint);
    *breakpoint = (struct planted_breakpoint){.base.address = address, .physical = physical};
    read_signature(kvm, breakpoint);
    breakpoint->next = map_get(&kvm->by_address, address);
    map_put(&kvm->by_address, address, breakpoint);
    map_put(&kvm->by_physical, physical, breakpoint);
    *planted_byte(kvm, breakpoint) = X86_INT3;
    return &breakpoint->base;
}

void kvm_breakpoint_clear(struct engine *engine, struct engine_breakpoint *base)
{
    struct kvm *kvm = kvm_of(engine);
    struct planted_breakpoint *breakpoint = CONTAINER_OF(base, struct planted_breakpoint, base);
    kvm->clearings++;
    if (kvm->stepping == breakpoint)
        kvm->stepping = NULL;
    if (map_get(&kvm->by_physical, breakpoint->physical) == breakpoint) {
        if (is_intact(kvm, breakpoint))
            *planted_byte(kvm, breakpoint) = breakpoint->original;
        map_remove(&kvm->by_physical, breakpoint->physical);
    }
    if (may_move(breakpoint->base.address))
        forget_cleared_twin(kvm, breakpoint);
    else
        forget(kvm, breakpoint);
}

void kvm_free_breakpoints(struct kvm *kvm)
{
    MAP_FOREACH (entry, &kvm->by_address) {
        for (struct planted_breakpoint *breakpoint = entry->value, *next; breakpoint; breakpoint = next) {
            next = breakpoint->next;
            vmm_free_breakpoints(&breakpoint->base);
            free(breakpoint);
        }
    }
    map_free(&kvm->by_address);
    map_free(&kvm->by_physical);
}

/* ---- From a trap to its breakpoint ---- */

uint8_t *kvm_byte_at(struct kvm_cpu *cpu, uint64_t address)
{
    uint64_t physical;
    if (!vcpu_translate(&cpu->vcpu, kvm_sregs(cpu)->cr3, address, &physical))
        return NULL;
    return ram_at(cpu->kvm->ram, physical, 1);
}

/* Prefers the breakpoint planted in this very byte, then a live one to a cleared one. */
static struct planted_breakpoint *owner_of(const struct kvm *kvm, uint64_t address, uint64_t physical)
{
    struct planted_breakpoint *found = map_get(&kvm->by_physical, physical);
    if (found && (found->base.address == address || is_intact(kvm, found)))
        return found;
    found = NULL;
    for (struct planted_breakpoint *other = map_get(&kvm->by_address, address); other; other = other->next)
        if ((!found || !found->base.users) && has_signature(kvm, other, physical))
            found = other;
    return found;
}

bool kvm_find_site(struct kvm_cpu *cpu, struct trap_site *site)
{
    struct kvm *kvm = cpu->kvm;
    site->address = kvm_pc(cpu);
    site->breakpoint = may_move(site->address) ? NULL : map_get(&kvm->by_address, site->address);
    if (site->breakpoint && !site->breakpoint->next) {
        site->byte = planted_byte(kvm, site->breakpoint);
        return *site->byte == X86_INT3;
    }

    site->byte = kvm_byte_at(cpu, site->address);
    if (!site->byte || *site->byte != X86_INT3)
        return false;
    site->breakpoint = owner_of(kvm, site->address, (uint64_t)(site->byte - kvm->ram->base));
    if (site->breakpoint && !site->breakpoint->base.users)
        *site->byte = site->breakpoint->original;
    return site->breakpoint && site->breakpoint->base.users;
}

size_t kvm_read_code(struct kvm_cpu *cpu, const struct trap_site *site, uint8_t code[X86_MAX_INSTRUCTION_LENGTH])
{
    const size_t size = vcpu_read(&cpu->vcpu, kvm_sregs(cpu)->cr3, site->address, code, X86_MAX_INSTRUCTION_LENGTH);
    if (site->breakpoint)
        code[0] = site->breakpoint->original;
    return size;
}
