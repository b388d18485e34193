#include "os/linux/read/module.h"

#include <elf.h>

#include "symbols/kernel/symbols.h"

#define MAX_LOADS 16384
#define MAX_TABLE_SIZE (16 * MIB)
#define MAX_SYMBOL_NAME 512
#define MODULE_STATE_LIVE 0
#define CALL_OPCODE 0xe8
#define CALL_SIZE 5

/* ---- The core ---- */

static void add_between(struct guest *guest, enum linux_fact start, enum linux_fact end, bool init)
{
    const uint64_t address = linux_find(guest, start)->value;
    guest_module_add_region(guest->core, address, linux_find(guest, end)->value - address, init);
}

void linux_modules_init(struct guest *guest)
{
    struct linux_module *const core = ARENA_NEW(&linux_of(guest)->probes->arena, struct linux_module);
    core->base = (struct guest_module){.name = LINUX_CORE_NAME, .symbols = guest->symbols, .loaded = true};
    guest->core = &core->base;
    if (linux_has(guest, LINUX_INIT_TEXT_START)) {
        add_between(guest, LINUX_TEXT_START, LINUX_TEXT_END, false);
        add_between(guest, LINUX_INIT_TEXT_START, LINUX_INIT_TEXT_END, true);
    } else {
        guest_module_add_segments(guest->core, kernel_elf(guest->kernel));
    }

    if (linux_has(guest, LINUX_JUMP_TABLE_START)) {
        core->jumps_address = linux_find(guest, LINUX_JUMP_TABLE_START)->value;
        core->jumps = elf_bytes_at(kernel_elf(guest->kernel), core->jumps_address);
        core->jumps.size = MIN(core->jumps.size, linux_find(guest, LINUX_JUMP_TABLE_END)->value - core->jumps_address);
    }
}

void linux_modules_free(struct guest *guest)
{
    VEC_FOREACH (each, &guest->modules) {
        struct linux_module *const module = CONTAINER_OF(*each, struct linux_module, base);
        symtab_free((struct symtab *)module->base.symbols);
        free((void *)module->base.orc.ips.data);
        free((void *)module->base.orc.entries.data);
        free((void *)module->ftrace_sites.data);
        free((void *)module->jumps.data);
        map_free(&module->sections);
        VEC_FREE(&module->image.sections);
        free(module);
    }
    VEC_FREE(&guest->modules);
}

/* ---- Reading a struct module ---- */

static struct span copy_table(struct guest_view *view, uint64_t address, uint64_t count, size_t entry_size)
{
    if (count == 0 || count > MAX_TABLE_SIZE / entry_size)
        return (struct span){0};
    uint8_t *const copy = must_malloc(count * entry_size);
    return (struct span){copy, view_read(view, address, copy, count * entry_size) / entry_size * entry_size};
}

static void read_region(struct linux_module *module, struct guest_view *view, uint64_t offset, bool init)
{
    const uint64_t memory = module->address + offset;
    guest_module_add_region(&module->base, linux_get(view, memory, LINUX_MEMORY_BASE),
                            linux_get(view, memory, LINUX_MEMORY_SIZE), init);
}

/* A module has an array of regions, or before Linux 6.4 one for its init and one for the rest. */
static void read_regions(struct linux_module *module, struct guest_view *view)
{
    struct guest *const guest = view->guest;
    const struct linux_finding *const memory = linux_fact(guest, LINUX_MODULE_MEMORY);
    if (memory->alternative != 0) {
        read_region(module, view, memory->value, false);
        read_region(module, view, linux_offset(guest, LINUX_MODULE_INIT_MEMORY), true);
        return;
    }
    const uint64_t stride = linux_fact(guest, LINUX_MEMORY_STRUCT_SIZE)->value;
    const struct linux_finding *const first_init = linux_fact(guest, LINUX_FIRST_INIT_MEMORY);
    for (uint64_t i = 0; stride && first_init->found && i < GUEST_MODULE_REGIONS && (i + 1) * stride <= memory->size;
         i++)
        read_region(module, view, memory->value + i * stride, i >= first_init->value);
}

static struct symtab *read_symbols(struct linux_module *module, struct guest_view *view)
{
    const uint64_t source = linux_get(view, module->address, LINUX_MODULE_SYMBOLS);
    const uint64_t strings = linux_get(view, source, LINUX_SYMBOLS_STRINGS);
    const struct span table = copy_table(view, linux_get(view, source, LINUX_SYMBOLS_TABLE),
                                         linux_get(view, source, LINUX_SYMBOLS_COUNT), sizeof(Elf64_Sym));
    const size_t count = table.size / sizeof(Elf64_Sym);
    const bool has_kinds = linux_has(view->guest, LINUX_SYMBOLS_KINDS);
    const struct span kinds = copy_table(view, has_kinds ? linux_get(view, source, LINUX_SYMBOLS_KINDS) : 0, count, 1);

    const bool has_per_cpu = linux_has(view->guest, LINUX_MODULE_PER_CPU);
    const uint64_t per_cpu = has_per_cpu ? linux_get(view, module->address, LINUX_MODULE_PER_CPU) : 0;
    const uint64_t per_cpu_size = has_per_cpu ? linux_get(view, module->address, LINUX_MODULE_PER_CPU_SIZE) : 0;

    struct symtab_builder builder = {0};
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *const symbol = (const Elf64_Sym *)(const void *)table.data + i;
        char name[MAX_SYMBOL_NAME];
        const bool is_own =
            guest_module_region_at(&module->base, symbol->st_value) || symbol->st_value - per_cpu < per_cpu_size;
        if (is_own && !symbol->st_name && symbol->st_shndx != SHN_UNDEF)
            map_put(&module->sections, symbol->st_shndx, (void *)(uintptr_t)symbol->st_value);
        if (symbol->st_shndx == SHN_UNDEF || !is_own ||
            !view_read_string(view, strings + symbol->st_name, name, sizeof name) || !*name)
            continue;
        /* Before there was a table of kinds, the kernel kept them in st_info. */
        const char kind = (char)(i < kinds.size ? kinds.data[i] : symbol->st_info);
        kernel_symbols_add(&builder, &(struct symbol){name, symbol->st_value, symbol->st_size, .kind = kind});
    }
    free((void *)table.data);
    free((void *)kinds.data);
    return symtab_build(&builder);
}

/* Which of these tables a module has depends on the kernel's configuration. */
static void read_tables(struct linux_module *module, struct guest_view *view)
{
    const uint64_t at = module->address;
    const struct orc_table *const core_orc = kernel_orc(view->guest->kernel);
    if (core_orc) {
        const uint64_t count = linux_get(view, at, LINUX_MODULE_ORC_COUNT);
        module->base.orc.format = core_orc->format;
        module->base.orc.ips_address = linux_get(view, at, LINUX_MODULE_ORC_IPS);
        module->base.orc.ips = copy_table(view, module->base.orc.ips_address, count, sizeof(int32_t));
        module->base.orc.entries =
            copy_table(view, linux_get(view, at, LINUX_MODULE_ORC_ENTRIES), count, ORC_ENTRY_SIZE);
        if (module->base.orc.entries.size != count * ORC_ENTRY_SIZE)
            module->base.orc.ips.size = 0;
    }
    if (linux_has(view->guest, LINUX_MODULE_FTRACE_SITES))
        module->ftrace_sites = copy_table(view, linux_get(view, at, LINUX_MODULE_FTRACE_SITES),
                                          linux_get(view, at, LINUX_MODULE_FTRACE_COUNT), sizeof(uint64_t));
    if (linux_has(view->guest, LINUX_JUMP_TABLE_START) || linux_has(view->guest, LINUX_MODULE_JUMPS)) {
        module->jumps_address = linux_get(view, at, LINUX_MODULE_JUMPS);
        module->jumps = copy_table(view, module->jumps_address, linux_get(view, at, LINUX_MODULE_JUMP_COUNT),
                                   LINUX_JUMP_ENTRY_SIZE);
    }
}

struct guest_module *linux_modules_add(struct guest_view *view, uint64_t address)
{
    struct guest *const guest = view->guest;
    struct linux_module found = {.base.loaded = true, .address = address};
    if (guest->modules.count >= MAX_LOADS || !view_read_string(view, address + linux_offset(guest, LINUX_MODULE_NAME),
                                                               found.base.name, sizeof found.base.name))
        return NULL;
    read_regions(&found, view);
    if (found.base.region_count == 0)
        return NULL;
    found.base.symbols = read_symbols(&found, view);
    read_tables(&found, view);

    struct linux_module *const module = must_malloc(sizeof *module);
    *module = found;
    VEC_PUSH(&guest->modules, &module->base);
    return &module->base;
}

void linux_modules_scan(struct guest_view *view)
{
    const uint64_t head = linux_find(view->guest, LINUX_MODULE_LIST)->value;
    uint64_t link;
    if (!head || !view_read_u64(view, head, &link) || link == head || !linux_require(view->guest, LINUX_MODULES))
        return;
    while (link != head) {
        const uint64_t address = link - linux_offset(view->guest, LINUX_MODULE_NEXT);
        struct guest_module *const module =
            linux_module_of_struct(view->guest, address) ? NULL : linux_modules_add(view, address);
        if (!module)
            return;
        module->init_freed = linux_get(view, address, LINUX_MODULE_STATE) == MODULE_STATE_LIVE;
        link = linux_get(view, address, LINUX_MODULE_NEXT);
    }
}

/* ---- Look-ups ---- */

struct guest_module *linux_module_of_struct(const struct guest *guest, uint64_t address)
{
    VEC_FOREACH (module, &guest->modules)
        if ((*module)->loaded && linux_module_of(*module)->address == address)
            return *module;
    return NULL;
}

bool linux_is_ftrace_site(struct guest *guest, const struct guest_module *module, uint64_t address)
{
    if (module != guest->core) {
        const struct span sites = linux_module_of(module)->ftrace_sites;
        for (size_t at = 0; at < sites.size; at += sizeof address)
            if (load_u64(sites.data + at) == address)
                return true;
        return false;
    }
    uint8_t code[CALL_SIZE];
    return guest_image_read(guest, address, code, sizeof code) && code[0] == CALL_OPCODE &&
           address + CALL_SIZE + (int32_t)load_u32(code + 1) == linux_find(guest, LINUX_FTRACE_HOOK)->value;
}

/* Each member is relative to its own address, and the key's low bits are flags. */
struct linux_jump linux_jump_of(const uint8_t entry[LINUX_JUMP_ENTRY_SIZE], uint64_t address)
{
    return (struct linux_jump){
        .code = address + (int32_t)load_u32(entry),
        .target = address + 4 + (int32_t)load_u32(entry + 4),
        .key = address + 8 + (load_u64(entry + 8) & ~UINT64_C(3)),
    };
}
