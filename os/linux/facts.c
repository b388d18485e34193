#include "os/linux/facts.h"

#include <stdio.h>

#include "os/linux/linux.h"
#include "os/linux/watch/tracepoints.h"
#include "probes/code/functions.h"

#define MAX_NAME 128

static const struct {
    enum linux_fact_kind kind;
    const char *text;
} facts[LINUX_FACT_COUNT] = {
#define FACT(ID, KIND, TEXT) [LINUX_##ID] = {FACT_##KIND, TEXT},
#include "os/linux/fact_table.h"
#undef FACT
};

/* A walk through the names in a fact's text. */
struct name_walk {
    const char *rest;
    uint8_t alternative;
    char name[MAX_NAME];
};

static bool next_name(struct name_walk *walk)
{
    if (starts_with(walk->rest, "| ")) {
        walk->rest += strlen("| ");
        walk->alternative++;
    }
    const size_t length = strcspn(walk->rest, " ");
    snprintf(walk->name, sizeof walk->name, "%.*s", (int)length, walk->rest);
    walk->rest += length + (walk->rest[length] == ' ');
    return length > 0;
}

/* ---- Looking up ---- */

static bool find_member(struct guest *guest, const char *name, struct linux_finding *out)
{
    char structure[MAX_NAME];
    const size_t length = strcspn(name, ".");
    snprintf(structure, sizeof structure, "%.*s", (int)length, name);
    AUTO_FREE char *path = must_strndup(name + length + 1, strcspn(name + length + 1, "["));
    struct type_member member;
    if (!guest_types(guest) || !types_struct_member(guest->types, structure, path, &member))
        return false;
    out->value = member.offset;
    out->size = member.size;
    return member.size > 0 || ends_with(name, "[]");
}

static bool find_symbol(const struct guest *guest, const char *name, struct linux_finding *out)
{
    struct symbol symbol;
    if (!symtab_find(guest->symbols, name, &symbol))
        return false;
    out->value = symbol.address;
    out->size = (uint32_t)symbol.size;
    return true;
}

/* Without CONFIG_KALLSYMS_ALL only the types know where a per-CPU variable is. */
static bool find_per_cpu_in_types(struct guest *guest, const char *name, struct linux_finding *out)
{
    const char *const section_name = facts[LINUX_PER_CPU_SECTION].text;
    const uint32_t section_id = guest_types(guest) ? types_find(guest->types, section_name, BTF_KIND_DATASEC) : 0;
    if (!section_id)
        return false;
    const struct btf *const btf = types_btf(guest->types);
    const struct btf_type *const section = btf__type_by_id(btf, section_id);
    for (uint32_t i = 0; i < btf_vlen(section); i++) {
        const struct btf_var_secinfo *const variable = &btf_var_secinfos(section)[i];
        const struct btf_type *const type = btf__type_by_id(btf, variable->type);
        if (type && streq(btf__name_by_offset(btf, type->name_off), name)) {
            out->value = linux_find(guest, LINUX_PER_CPU_SECTION)->value + variable->offset;
            out->size = variable->size;
            return true;
        }
    }
    return false;
}

/* A variable with a member has the name of its struct. */
static bool find_per_cpu(struct guest *guest, const char *name, struct linux_finding *out)
{
    char variable[MAX_NAME];
    const size_t length = strcspn(name, ".");
    snprintf(variable, sizeof variable, "%.*s", (int)length, name);
    struct linux_finding member = {0};
    if (!find_symbol(guest, variable, out) && !find_per_cpu_in_types(guest, variable, out))
        return false;
    if (name[length] && !find_member(guest, name, &member))
        return false;
    out->value += member.value;
    return true;
}

static bool find_section(const struct guest *guest, const char *name, struct linux_finding *out)
{
    const struct elf_section *const section = elf_section_named(kernel_elf(guest->kernel), name);
    if (section)
        *out = (struct linux_finding){.value = section->address, .size = (uint32_t)section->contents.size};
    return section != NULL;
}

static bool find_copy(struct guest *guest, const char *name, struct linux_finding *out)
{
    struct copy_walk walk = function_copies(linux_of(guest)->probes, guest->symbols, name);
    struct symbol copy;
    if (!function_next_copy(&walk, &copy))
        return false;
    out->value = copy.address;
    return true;
}

static bool find_inlined(struct guest *guest, const char *name, struct linux_finding *out)
{
    const struct symtab *const copies = kernel_inlined_copies(guest->kernel);
    out->value = copies ? symtab_address(copies, name) : 0;
    return out->value != 0;
}

static bool find_tracepoint(const struct guest *guest, const char *name, struct linux_finding *out)
{
    AUTO_FREE char *symbol = linux_name_for(LINUX_TRACEPOINTS, name);
    return find_symbol(guest, symbol, out);
}

static bool find_constant(struct guest *guest, const char *name, struct linux_finding *out)
{
    const char *const dot = strchr(name, '.');
    const uint32_t id =
        guest_types(guest) ? types_find_enumerator(guest->types, dot ? dot + 1 : name, (int64_t *)&out->value) : 0;
    AUTO_FREE char *owner = dot ? must_strndup(name, dot - name) : NULL;
    return id && (!owner || id == types_find(guest->types, owner, BTF_KIND_ENUM));
}

static bool find_name(struct guest *guest, enum linux_fact_kind kind, const char *name, struct linux_finding *out)
{
    switch (kind) {
    case FACT_MEMBER: return find_member(guest, name, out);
    case FACT_SIZE:
        out->value = guest_types(guest) ? types_size(guest->types, types_find(guest->types, name, BTF_KIND_STRUCT)) : 0;
        return out->value > 0;
    case FACT_CONSTANT: return find_constant(guest, name, out);
    case FACT_SYMBOL:
    case FACT_FUNCTION: return find_symbol(guest, name, out);
    case FACT_PER_CPU: return find_per_cpu(guest, name, out);
    case FACT_SECTION: return find_section(guest, name, out);
    case FACT_COPIES: return find_symbol(guest, name, out) || find_copy(guest, name, out);
    case FACT_ANYWHERE:
        return find_symbol(guest, name, out) || find_copy(guest, name, out) || find_inlined(guest, name, out);
    case FACT_TRACEPOINT: return find_tracepoint(guest, name, out);
    case FACT_NAMES: return true;
    }
    return false;
}

const struct linux_finding *linux_find(struct guest *guest, enum linux_fact fact)
{
    struct linux_finding *const finding = &linux_of(guest)->findings[fact];
    if (likely(finding->looked_up))
        return finding;
    finding->looked_up = true;
    for (struct name_walk walk = {.rest = facts[fact].text}; next_name(&walk);) {
        struct linux_finding found = {0};
        if (find_name(guest, facts[fact].kind, walk.name, &found)) {
            *finding = (struct linux_finding){true, true, walk.alternative, found.size, found.value};
            break;
        }
    }
    return finding;
}

/* ---- What is missing ---- */

static bool is_lost_with_types(struct guest *guest, enum linux_fact fact)
{
    const enum linux_fact_kind kind = facts[fact].kind;
    return (kind == FACT_MEMBER || kind == FACT_SIZE || kind == FACT_CONSTANT || kind == FACT_PER_CPU) &&
           !guest_types(guest);
}

void linux_explain_lack(struct guest *guest, enum linux_fact fact, struct text *out)
{
    static const char *const nouns[] = {
        [FACT_MEMBER] = "member",     [FACT_SIZE] = "struct",      [FACT_CONSTANT] = "constant",
        [FACT_SYMBOL] = "symbol",     [FACT_PER_CPU] = "variable", [FACT_SECTION] = "section",
        [FACT_FUNCTION] = "function", [FACT_COPIES] = "function",  [FACT_TRACEPOINT] = "tracepoint",
        [FACT_ANYWHERE] = "function",
    };
    if (is_lost_with_types(guest, fact)) {
        text_puts(out, guest->why_no_types.message);
        return;
    }
    text_printf(out, "the kernel lacks the %s", nouns[facts[fact].kind]);
    const char *separator = " ";
    for (struct name_walk walk = {.rest = facts[fact].text}; next_name(&walk); separator = " or ")
        text_printf(out, "%s%s", separator, walk.name);
}

/* A kernel with no types lacks every member, and the features that were asked for have said so. */
const struct linux_finding *linux_rely_on(struct guest *guest, enum linux_fact fact)
{
    const struct linux_finding *const finding = linux_find(guest, fact);
    if (!finding->found && !is_lost_with_types(guest, fact)) {
        AUTO_TEXT struct text cause = {0};
        linux_explain_lack(guest, fact, &cause);
        probes_warn(linux_of(guest)->probes, "something that the script reads is not known: %s", text_string(&cause));
    }
    return finding;
}

/* ---- Hooks ---- */

bool linux_trap(struct probes *probes, enum linux_fact fact, struct trap trap)
{
    struct guest *const guest = &probes->guest;
    const struct linux_finding *const finding = linux_find(guest, fact);
    bool trapped = false;
    for (struct name_walk walk = {.rest = facts[fact].text}; finding->found && next_name(&walk);) {
        if (walk.alternative != finding->alternative)
            continue;
        if (facts[fact].kind == FACT_TRACEPOINT)
            trapped |= tracepoints_trap(probes, guest->core, probes_intern(probes, walk.name), guest->core, trap);
        else if (facts[fact].kind == FACT_COPIES)
            trapped |= trap_entry_of_copies(probes, walk.name, trap);
        else if (facts[fact].kind == FACT_ANYWHERE)
            trapped |= (int)trap_entry_of_copies(probes, walk.name, trap) |
                       trap_inlined_copies(probes, walk.name, false, trap);
        else
            trapped |= trap_entry_named(probes, walk.name, trap);
    }
    return trapped;
}

void linux_trap_in_module(struct probes *probes, const struct guest_module *module, enum linux_fact fact,
                          struct trap trap)
{
    struct symbol copy;
    if (facts[fact].kind != FACT_COPIES || linux_has(&probes->guest, fact))
        return;
    for (struct name_walk walk = {.rest = facts[fact].text}; next_name(&walk);)
        for (struct copy_walk copies = function_copies(probes, module->symbols, walk.name);
             function_next_copy(&copies, &copy);)
            trap_entry(probes, copy.address, trap);
}

void linux_trap_exits(struct probes *probes, enum linux_fact fact, struct trap trap)
{
    const struct linux_finding *const finding = linux_find(&probes->guest, fact);
    for (struct name_walk walk = {.rest = facts[fact].text}; next_name(&walk);) {
        const uint64_t address = symtab_address(probes->guest.symbols, walk.name);
        if (address && walk.alternative == finding->alternative)
            trap_exits(probes, address, trap);
    }
}

/* ---- Families of names ---- */

/* Every symbol of the kernel may come here, so this compares in place. */
const char *linux_name_in(enum linux_fact family, const char *symbol)
{
    const size_t symbol_length = strlen(symbol);
    for (const char *word = facts[family].text; *word; word += strspn(word, " |")) {
        const size_t length = strcspn(word, " ");
        const bool any_start = word[0] == '*', any_end = word[length - 1] == '*';
        const size_t fixed = length - any_start - any_end;
        if ((any_start || any_end ? symbol_length >= fixed : symbol_length == fixed) &&
            memcmp(any_start ? symbol + symbol_length - fixed : symbol, word + any_start, fixed) == 0)
            return any_end ? symbol + fixed : symbol;
        word += length;
    }
    return NULL;
}

char *linux_name_for(enum linux_fact family, const char *stem)
{
    return must_asprintf("%.*s%s", (int)strcspn(facts[family].text, "*"), facts[family].text, stem);
}
