/* Whether probes agree on args[], and its values at a firing. */
#include <inttypes.h>
#include <xxhash.h>

#include "dif/argument.h"
#include "probes/provider.h"

/* ---- Types ---- */

uint32_t probe_arg_shape(const struct probe_arg *arg)
{
    const uint64_t native =
        arg->types ? types_digest(arg->types, arg->type) : XXH3_64bits(arg->native, strlen(arg->native));
    return (uint32_t)(arg->translated ? XXH3_64bits_withSeed(arg->translated, strlen(arg->translated), native)
                                      : native);
}

static bool same_shape(const struct probe_arg *a, const struct probe_arg *b)
{
    const bool same_type = a->types && a->types == b->types && a->type == b->type && a->translated == b->translated;
    return same_type || probe_arg_shape(a) == probe_arg_shape(b);
}

bool probe_args_intersect(struct probes *probes, struct probe_args *common, const char *common_name,
                          const struct probe_args *other, const char *other_name)
{
    if (!common->count != !other->count) {
        AUTO_FREE char *why = must_asprintf("%s has no arguments", common->count ? other_name : common_name);
        common->why_untyped = common->why_untyped ?: other->why_untyped ?: probes_intern(probes, why);
    }
    common->count = MIN(common->count, other->count);

    bool any_left = false;
    for (uint32_t i = 0; i < common->count; i++) {
        struct probe_arg *const ours = &common->args[i];
        const struct probe_arg *const theirs = &other->args[i];
        ours->refusal = ours->refusal ?: theirs->refusal;
        if (!ours->refusal && !same_shape(ours, theirs)) {
            AUTO_FREE char *why =
                must_asprintf("%s and %s have different argument types: %s, and %s%s", common_name, other_name,
                              ours->native, streq(ours->native, theirs->native) ? "another " : "", theirs->native);
            ours->refusal = probes_intern(probes, why);
        }
        any_left |= !ours->refusal;
    }
    return any_left || (common->count == 0 && !common->why_untyped);
}

void probe_args_add_copy(struct probe *probe, struct probe_args *args, const struct probe_copy *copy)
{
    struct probe_args own = {0};
    probe->provider->copy_argument_types(probe, copy, &own);
    if (!args->has_typed_copy && !(own.why_untyped && args->why_untyped)) {
        *args = own;
        args->has_typed_copy = !own.why_untyped;
    } else if (!own.why_untyped) {
        AUTO_FREE char *name = must_asprintf("the %s at %#" PRIx64, copy->symbol, copy->address);
        probe_args_intersect(probe->probes, args, probe->info.function, &own, name);
    }
}

/* ---- Values ---- */

struct argument_reader {
    uint32_t count;
    const char *why_untyped;
    struct readable {
        uint32_t shape;
        bool has_place;
        const char *refusal;
        struct abi_place place;
    } args[];
};

static const struct argument_reader *make_reader(struct probe *probe, const struct probe_copy *copy)
{
    const struct provider *const provider = probe->provider;
    struct probe_args args = {0};
    if (copy)
        provider->copy_argument_types(probe, copy, &args);
    else if (provider->argument_types)
        provider->argument_types(probe, &args);

    struct argument_reader *const reader =
        arena_alloc(&probe->probes->arena, sizeof *reader + args.count * sizeof *reader->args);
    reader->count = args.count;
    reader->why_untyped = args.why_untyped;
    for (uint32_t i = 0; i < args.count; i++) {
        const struct probe_arg *const arg = &args.args[i];
        reader->args[i] = (struct readable){probe_arg_shape(arg), arg->has_place, arg->refusal, arg->place};
    }
    return reader;
}

/* The clause gets a fault each time, and the user is told the cause once. */
static bool refuse(const struct firing *firing, bool typed, uint64_t number, const char *why)
{
    const struct probe_info *const at = &firing->probe->info;
    probes_warn(firing->probes, "%s%" PRIu64 "%s of %s:%s:%s:%s cannot be read: %s", typed ? "args[" : "arg", number,
                typed ? "]" : "", at->provider, at->module, at->function, at->name, why);
    return false;
}

static bool read_register(struct firing *firing, struct abi_word word, uint64_t *value)
{
    struct vcpu *const cpu = firing->view.cpu;
    if (word.bank == ABI_GENERAL || word.bank == ABI_PADDING) {
        *value = word.bank == ABI_GENERAL ? cpu->gpr[word.number] : 0;
        return true;
    }
    struct vm_float_registers floats;
    if (!vcpu_float_registers(cpu, &floats))
        return false;
    *value = (word.bank == ABI_X87 ? floats.x87 : floats.xmm)[word.number][word.upper];
    return true;
}

static bool read_memory(struct firing *firing, uint64_t address, size_t size, uint64_t *value, struct dif_fault *fault)
{
    *value = 0;
    if (firing_read(firing, address, value, size) == size)
        return true;
    *fault = (struct dif_fault){DIF_FAULT_BADADDR, address};
    return false;
}

static bool read_word(struct firing *firing, const struct abi_place *place, uint32_t word, uint64_t *value,
                      struct dif_fault *fault)
{
    const uint32_t offset = word * sizeof *value;
    if (offset >= MIN(place->size, DIF_ARGUMENT_MAX_COPIED))
        return false;
    const size_t size = MIN(place->size - offset, sizeof *value);
    if (!place->on_stack && !place->by_reference) {
        if (!read_register(firing, place->words[word], value))
            return false;
        *value &= UINT64_MAX >> (64 - 8 * size);
        return true;
    }

    uint64_t address = firing->view.cpu->gpr[VM_RSP] + sizeof address + place->offset;
    if (place->by_reference && !(place->on_stack ? read_memory(firing, address, sizeof address, &address, fault)
                                                 : read_register(firing, place->words[0], &address)))
        return false;
    *value = address;
    return place->size > DIF_ARGUMENT_MAX_COPIED || read_memory(firing, address + offset, size, value, fault);
}

bool firing_argument(struct firing *firing, uint64_t number, uint64_t *value)
{
    if (firing->arg_source == ARGS_OF_CALL)
        return view_call_argument(&firing->view, number, value);
    if (unlikely(number < PROBE_MAX_ARGS && firing->unknown >> number & 1))
        return refuse(firing, false, number, firing->why_unknown);
    *value = number < firing->arg_count ? firing->args[number] : 0;
    return true;
}

static const struct argument_reader *reader_of(struct firing *firing)
{
    const struct argument_reader **const reader = firing->copy ? &firing->copy->reader : &firing->probe->reader;
    if (unlikely(!*reader))
        *reader = make_reader(firing->probe, firing->copy);
    return *reader;
}

bool firing_passed_word(struct firing *firing, uint32_t number, uint32_t word, uint64_t *value, struct dif_fault *fault)
{
    const struct argument_reader *const reader = reader_of(firing);
    const uint32_t shape = number < reader->count ? reader->args[number].shape : 0;
    return firing_typed_argument(firing, dif_argument_index((struct dif_argument){number, word, shape}), value, fault);
}

bool firing_typed_argument(struct firing *firing, uint64_t index, uint64_t *value, struct dif_fault *fault)
{
    const struct dif_argument wanted = dif_argument_at(index);
    const struct argument_reader *const reader = reader_of(firing);
    if (wanted.number >= reader->count)
        return refuse(firing, true, wanted.number, reader->why_untyped ?: "it has no such argument");

    const struct readable *const arg = &reader->args[wanted.number];
    const uint32_t bit = wanted.number < PROBE_MAX_ARGS ? UINT32_C(1) << wanted.number : 0;
    if (arg->refusal || (firing->unknown & bit && !arg->has_place))
        return refuse(firing, true, wanted.number, arg->refusal ?: firing->why_unknown);
    if (arg->shape != wanted.shape || firing->untyped & bit)
        return refuse(firing, true, wanted.number, "its type is not the one that the clause was compiled for");
    return arg->has_place ? read_word(firing, &arg->place, wanted.word, value, fault)
                          : firing_argument(firing, wanted.number, value);
}
