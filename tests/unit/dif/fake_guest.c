#include "tests/unit/dif/fake_guest.h"

#include <bpf/btf.h>
#include <inttypes.h>

#include "dif/argument.h"
#include "dif/dialect.h"
#include "dif/isa.h"
#include "tests/unit/dif/rehearse.h"

#define MEMORY_START 0x1000
#define ADDRESS_OF(member) (MEMORY_START + offsetof(struct fake_memory, member))
#define BIT_OF(member) (8 * offsetof(struct fake_node, member))
#define WORK 0x9000
#define MAIN 0x400000
#define FUNCTION_SIZE 0x100
#define PID 100

/* ---- Types and memory ---- */

/* A variable's type is kept in a typedef, whose name is the variable's with this in front. */
#define TYPE_OF "type_of_"

static struct btf *make_types(void)
{
    struct btf *btf = btf__new_empty();
    const int integer = btf__add_int(btf, "int", 4, BTF_INT_SIGNED), bits = btf__add_int(btf, "unsigned int", 4, 0);
    const int character = btf__add_int(btf, "char", 1, BTF_INT_SIGNED);
    const int name = btf__add_array(btf, integer, character, 8), color = btf__add_enum(btf, "color", 4);
    btf__add_enum_value(btf, "RED", 0);
    btf__add_enum_value(btf, "GREEN", 5);

    const int node = btf__add_struct(btf, "node", sizeof(struct fake_node)), pointer = node + 1;
    btf__add_field(btf, "value", integer, BIT_OF(value), 0);
    btf__add_field(btf, "flags", bits, 32, 3);
    btf__add_field(btf, "next", pointer, BIT_OF(next), 0);
    btf__add_field(btf, "name", name, BIT_OF(name), 0);
    btf__add_field(btf, "color", color, BIT_OF(color), 0);
    btf__add_ptr(btf, node);
    btf__add_typedef(btf, "node_t", node);

    btf__add_typedef(btf, TYPE_OF "head", node);
    btf__add_typedef(btf, TYPE_OF "greeting", btf__add_array(btf, integer, character, 16));
    btf__add_typedef(btf, TYPE_OF "half", btf__add_float(btf, "float", 4));
    btf__add_typedef(btf, TYPE_OF "pi", btf__add_float(btf, "double", 8));
    btf__add_typedef(btf, TYPE_OF "large", btf__add_float(btf, "long double", 16));
    btf__add_typedef(btf, TYPE_OF "wide", btf__add_array(btf, integer, integer, 4));
    return btf;
}

void fake_guest_init(struct fake_guest *guest, FILE *transcript)
{
    static const struct fake_memory memory = {
        .head = {7, 5, ADDRESS_OF(tail), "head", 5},
        .tail = {-9, 0, 0, "tail", 0},
        .greeting = "hello, world",
        .half = 0.5F,
        .pi = 3.14159,
        .large = 1e20L,
        .wide = {'a', 0xf1},
        .counter = 42,
        .visits = {10, 11},
    };
    *guest = (struct fake_guest){.types = make_types(), .memory = memory, .transcript = transcript};
}

void fake_guest_deinit(struct fake_guest *guest)
{
    btf__free(guest->types);
    options_free(&guest->options);
}

/* ---- The dialect ---- */

static uint64_t thread_key(void *context)
{
    return ((struct fake_guest *)context)->hit % 2 ? PID + 1 : PID + 2;
}

static bool pid(struct dif_query *query)
{
    query->value = PID;
    return true;
}

static bool tid(struct dif_query *query)
{
    query->value = thread_key(query->context);
    return true;
}

static bool execname(struct dif_query *query)
{
    return dif_answer_string(query, "a.out");
}

static bool mood(struct dif_query *query)
{
    return dif_answer_string(query, "calm");
}

static bool percpu(struct dif_query *query)
{
    const uint64_t current = ((struct fake_guest *)query->context)->hit % FAKE_CPUS;
    const uint64_t cpu = query->arguments[1] + (query->count > 1 ? 0 : current); /* one that is left out is 0 */
    query->value = ADDRESS_OF(visits) + cpu * sizeof(int32_t) + query->arguments[0];
    return cpu < FAKE_CPUS;
}

static bool node_name(struct dif_query *query)
{
    *query->fault = (struct dif_fault){DIF_FAULT_BADADDR, query->arguments[0]};
    return query->arguments[0] == ADDRESS_OF(head) && dif_answer_string(query, "the head");
}

static const struct dif_dialect *get_dialect(void *context)
{
    static const struct dif_dialect_builtin variables[] = {
        {"pid", "pid_t", "1.0", .compute = pid},
        {"leader", "pid_t", NULL, .compute = pid},
        {"tid", "id_t", "1.0", .compute = tid},
        {"mood", "string", NULL, .compute = mood},
        {"execname", "string", "1.0", .compute = execname},
    };
    static const struct dif_dialect_builtin subroutines[] = {
        {"percpu", "void *(&, ?int)", NULL, .compute = percpu},
        {"node_name", "string (struct node *)", "1.5", .compute = node_name, .is_evolving = true},
    };
    static const struct dif_dialect dialect = {variables, subroutines, ARRAY_LEN(variables), ARRAY_LEN(subroutines),
                                               28,        "__fake__"};
    (void)context;
    return &dialect;
}

/* ---- What the compiler asks ---- */

static void get_settings(void *context, struct dcc_settings *settings)
{
    const struct options *options = &((struct fake_guest *)context)->options;
    settings->flags = option_is_set(options, OPT_DEFAULTARGS) ? DTRACE_C_DEFARG : 0;
    settings->strsize = option_number(options, OPT_STRSIZE, 0);
    settings->amin = option_string(options, OPT_AMIN);
    settings->version = option_string(options, OPT_VERSION);
    settings->system_library_dir = "tests/unit/dcc/data";
}

static bool set_option(void *context, const char *name, const char *value, struct error *err)
{
    return set_script_option(&((struct fake_guest *)context)->options, name, value, err);
}

static bool get_macro(void *context, const char *name, int64_t *value)
{
    (void)context;
    *value = PID;
    return streq(name, "target");
}

static enum dcc_match match(void *context, const struct dcc_probe_desc *desc, dtrace_attribute_t *attributes,
                            struct error *err)
{
    static const char *const names[] = {"BEGIN", "END", "ERROR", "hit", "unreadable", "wide", "untranslated"};
    (void)context, (void)attributes;
    if (streq(desc->provider, "pid0")) {
        error_format(err, "there is no process 0");
        return DCC_MATCH_BAD_PID;
    }
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (streq(desc->name, names[i]))
            return DCC_MATCH_SOME;
    return DCC_MATCH_NONE;
}

static bool get_probe_args(void *context, const struct dcc_probe_desc *desc, struct dcc_probe_args *args,
                           struct error *err)
{
    (void)context, (void)err;
    *args = (struct dcc_probe_args){2, {{0, .native = "int"}, {1, .native = "struct node *"}}};
    if (streq(desc->name, "unreadable"))
        args->args[0].refusal = "it was optimized away";
    if (streq(desc->name, "wide"))
        args->args[0].native = "struct node";
    if (streq(desc->name, "untranslated"))
        args->args[0].translated = "struct node *";
    return true;
}

static bool get_local(void *context, const struct dcc_probe_desc *desc, const char *name, struct dcc_local *local,
                      struct error *err)
{
    (void)context, (void)desc;
    *local = (struct dcc_local){.handle = 1};
    return streq(name, "round") || error_set(err, "there is no such variable");
}

static bool get_type(void *context, const char *scope, const char *name, enum dcc_type_kind kind, bool user,
                     struct dcc_btf_type *type, struct error *err)
{
    static const uint32_t kinds[] = {BTF_KIND_TYPEDEF, BTF_KIND_STRUCT, BTF_KIND_UNION, BTF_KIND_ENUM};
    const struct btf *btf = ((struct fake_guest *)context)->types;
    const int id = btf__find_by_name_kind(btf, name, kinds[kind]);
    (void)err;
    *type = (struct dcc_btf_type){btf, (uint32_t)id};
    return id > 0 && !user && (!*scope || streq(scope, "core"));
}

static bool get_symbol(void *context, const char *scope, const char *name, bool user, struct dcc_symbol *symbol,
                       struct error *err)
{
    static const struct {
        const char *name;
        struct dcc_symbol symbol;
    } symbols[] = {
        {"head", {.address = ADDRESS_OF(head)}},
        {"greeting", {.address = ADDRESS_OF(greeting)}},
        {"half", {.address = ADDRESS_OF(half)}},
        {"pi", {.address = ADDRESS_OF(pi)}},
        {"large", {.address = ADDRESS_OF(large)}},
        {"wide", {.address = ADDRESS_OF(wide)}},
        {"counter", {.address = ADDRESS_OF(counter), .size = 4}},
        {"blob", {.address = ADDRESS_OF(blob), .size = 24}},
        {"visits", {.size = 4, .per_cpu = true}},
        {"work", {.address = WORK, .function = true}},
    };
    AUTO_FREE char *type_name = must_asprintf(TYPE_OF "%s", name);
    for (size_t i = 0; i < ARRAY_LEN(symbols); i++) {
        if (!streq(name, symbols[i].name))
            continue;
        struct dcc_btf_type type;
        *symbol = symbols[i].symbol;
        if (get_type(context, scope, type_name, DCC_TYPE_PLAIN, user, &type, err))
            symbol->type = (struct dcc_btf_type){type.btf, btf__type_by_id(type.btf, type.id)->type};
        return true;
    }
    return false;
}

static const struct btf *kernel_btf(void *context)
{
    return ((struct fake_guest *)context)->types;
}

struct dcc_host fake_compiler_host(struct fake_guest *guest)
{
    return (struct dcc_host){
        .context = guest,
        .settings = get_settings,
        .dialect = get_dialect,
        .set_option = set_option,
        .macro = get_macro,
        .match = match,
        .probe_args = get_probe_args,
        .local = get_local,
        .symbol = get_symbol,
        .type = get_type,
        .kernel_btf = kernel_btf,
    };
}

/* ---- What the runtime asks ---- */

static size_t read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct fake_memory *memory = &((struct fake_guest *)context)->memory;
    if (address - MEMORY_START >= sizeof *memory)
        return 0;
    size = MIN(size, MEMORY_START + sizeof *memory - address);
    memcpy(buffer, (const char *)memory + (address - MEMORY_START), size);
    return size;
}

static size_t write_memory(void *context, uint64_t address, const void *data, size_t size)
{
    struct fake_memory *memory = &((struct fake_guest *)context)->memory;
    const uint64_t offset = address - ADDRESS_OF(greeting);
    if (offset >= sizeof memory->greeting)
        return 0;
    size = MIN(size, sizeof memory->greeting - offset);
    memcpy(memory->greeting + offset, data, size);
    return size;
}

static bool variable(void *context, enum dif_builtin which, uint64_t index, uint64_t *value, struct dif_fault *fault)
{
    const struct fake_guest *guest = context;
    const uint64_t now = 1000 * guest->hit + guest->stalled;
    (void)fault;
    switch (which) {
    case DIF_VAR_ARG0 ... DIF_VAR_ARG9: *value = 10 * (uint64_t)(which - DIF_VAR_ARG0) + guest->hit; return true;
    case DIF_VAR_ARGS: *value = dif_argument_at(index).number ? ADDRESS_OF(head) : -guest->hit; return true;
    case DIF_VAR_LOCALS: *value = guest->hit; return guest->hit < FAKE_HITS;
    case DIF_VAR_REGS: *value = 0x100 + index; return index < 16;
    case DIF_VAR_UREGS: *value = 0x200 + index; return index < 16;
    case DIF_VAR_TIMESTAMP: *value = now; return true;
    case DIF_VAR_WALLTIMESTAMP: *value = now + 86400 * NS_PER_SECOND; return true;
    case DIF_VAR_ERRNO: *value = 2; return true;
    case DIF_VAR_IPL: *value = 15; return true;
    case DIF_VAR_CALLER: *value = dif_frame(WORK + FUNCTION_SIZE, true); return true;
    case DIF_VAR_UCALLER: *value = dif_frame(MAIN + 8, true); return true;
    default: return false;
    }
}

static size_t give_frames(uint64_t start, size_t depth, uint64_t *frames, size_t most)
{
    for (size_t i = 0; i < MIN(depth, most); i++)
        frames[i] = dif_frame(start + 0x10 * (i + 1), i > 0);
    return MIN(depth, most);
}

static size_t stack(void *context, uint64_t *frames, size_t most)
{
    (void)context;
    return give_frames(WORK, 3, frames, most);
}

static size_t user_stack(void *context, uint64_t *frames, size_t most)
{
    (void)context;
    return give_frames(MAIN, 2, frames, most);
}

static uint64_t user_space(void *context)
{
    (void)context;
    return PID;
}

static bool act(void *context, enum dif_action_kind action, uint64_t argument, struct dif_fault *fault)
{
    struct fake_guest *guest = context;
    (void)fault;
    guest->stalled += action == DIF_ACT_CHILL ? argument : 0;
    fprintf(guest->transcript, "[%s %" PRIu64 "]", dif_action_name(action), argument);
    return true;
}

static bool watch(void *context, uint64_t address, uint64_t size, struct dif_fault *fault)
{
    *fault = (struct dif_fault){DIF_FAULT_BADADDR, address};
    if (address < MEMORY_START)
        return false;
    fprintf(((struct fake_guest *)context)->transcript, "[watch %" PRIu64 " %" PRIu64 "]", address - MEMORY_START,
            size);
    return true;
}

static void unwatch(void *context, uint64_t address)
{
    fprintf(((struct fake_guest *)context)->transcript, "[unwatch %" PRIu64 "]", address - MEMORY_START);
}

static bool change(void *context, const struct dif_change *wanted, __attribute__((unused)) struct dif_fault *fault)
{
    static const char *const names[] = {"override", "poke", "regs", "uregs"};
    const uint64_t place = wanted->place - (wanted->kind == DIF_CHANGE_MEMORY ? MEMORY_START : 0);
    fprintf(((struct fake_guest *)context)->transcript, "[%s %" PRIu64 " %" PRIu64 " %" PRId64 "]", names[wanted->kind],
            place, wanted->size, (int64_t)wanted->value);
    return true;
}

const struct dif_guest fake_callbacks = {
    .change = change,
    .watch = watch,
    .unwatch = unwatch,
    .read = read_memory,
    .write = write_memory,
    .variable = variable,
    .thread_key = thread_key,
    .stack = stack,
    .user_stack = user_stack,
    .user_space = user_space,
    .act = act,
};

/* ---- What the output asks ---- */

static void kernel_symbol(void *context, uint64_t address, struct output_symbol *symbol)
{
    (void)context;
    if (address - WORK < FUNCTION_SIZE)
        *symbol = (struct output_symbol){"core", "work", .start = WORK};
}

static void user_symbol(void *context, uint64_t space, uint64_t address, struct output_symbol *symbol)
{
    (void)context;
    if (space == PID && address - MAIN < FUNCTION_SIZE)
        *symbol = (struct output_symbol){"a.out", "main", .start = MAIN};
}

struct output_host fake_output_host(struct fake_guest *guest)
{
    return (struct output_host){guest, NULL, &guest->options, kernel_symbol, user_symbol, .setopt = set_option};
}
