#include "os/linux/read/module.h"

#include <elf.h>

#define MAX_LOADS 16384
#define MAX_TABLE_SIZE (16 * MIB)
#define MAX_MODULE_SIZE (2 * GIB)
#define MAX_SYMBOL_NAME 512
#define MODULE_STATE_LIVE 0
#define CALL_OPCODE 0xe8
#define CALL_SIZE 5

static void add_region(struct guest_module *module, uint64_t start, uint64_t size, bool init)
{
    if (start && size && size <= MAX_MODULE_SIZE && start + size > start && module->region_count < LINUX_MODULE_REGIONS)
        module->regions[module->region_count++] = (struct guest_region){start, start + size, init};
}

static const struct guest_region *region_at(const struct guest_module *module, uint64_t address)
{
    for (size_t i = 0; i < module->region_count; i++)
        if (address >= module->regions[i].start && address < module->regions[i].end)
            return &module->regions[i];
    return NULL;
}

/* ---- The core ---- */

void linux_modules_init(struct linux_modules *modules, struct guest *guest)
{
    *modules = (struct linux_modules){
        .guest = guest,
        .core = {.name = LINUX_CORE_NAME, .loaded = true, .symbols = guest->symbols},
    };
    struct guest_module *const core = &modules->core;
    const struct elf_file *const elf = kernel_elf(guest->kernel);

    const uint64_t init_text = guest->is_linux ? symtab_address(guest->symbols, "_sinittext") : 0;
    if (init_text) {
        const uint64_t text = symtab_address(guest->symbols, "_stext");
        add_region(core, text, symtab_address(guest->symbols, "_etext") - text, false);
        add_region(core, init_text, symtab_address(guest->symbols, "_einittext") - init_text, true);
    } else {
        for (size_t i = 0; i < elf->segment_count; i++)
            if (elf->segments[i].type == PT_LOAD && (elf->segments[i].flags & PF_X))
                add_region(core, elf->segments[i].address, elf->segments[i].memory_size, false);
    }

    const uint64_t jumps = symtab_address(guest->symbols, "__start___jump_table");
    const uint64_t jumps_size = symtab_address(guest->symbols, "__stop___jump_table") - jumps;
    if (jumps) {
        core->jumps = elf_bytes_at(elf, jumps);
        core->jumps.size = MIN(core->jumps.size, jumps_size);
        core->jumps_address = jumps;
    }
}

static void module_free(struct guest_module *module)
{
    symtab_free((struct symtab *)module->symbols);
    free((void *)module->orc.ips.data);
    free((void *)module->orc.entries.data);
    free((void *)module->ftrace_sites.data);
    free((void *)module->jumps.data);
    free(module);
}

void linux_modules_free(struct linux_modules *modules)
{
    VEC_FOREACH (module, &modules->all)
        module_free(*module);
    VEC_FREE(&modules->all);
}

/* ---- Reading a struct module ---- */

static struct span copy_table(struct guest_view *view, uint64_t address, uint64_t count, size_t entry_size)
{
    if (count == 0 || count > MAX_TABLE_SIZE / entry_size)
        return (struct span){0};
    uint8_t *const copy = must_malloc(count * entry_size);
    return (struct span){copy, view_read(view, address, copy, count * entry_size) / entry_size * entry_size};
}

static void read_regions(struct guest_module *module, struct guest_view *view)
{
    const struct linux_field array = linux_field(view->guest, LINUX_MODULE_MEMORY);
    if (!array.size) {
        add_region(module, linux_get(view, module->address, LINUX_MODULE_CORE_BASE),
                   linux_get(view, module->address, LINUX_MODULE_CORE_SIZE), false);
        add_region(module, linux_get(view, module->address, LINUX_MODULE_INIT_BASE),
                   linux_get(view, module->address, LINUX_MODULE_INIT_SIZE), true);
        return;
    }

    const struct types *const types = view->guest->types;
    const uint64_t stride = types_size(types, types_find(types, "module_memory", BTF_KIND_STRUCT));
    int64_t first_init = INT64_MAX;
    types_find_enumerator(types, "MOD_INIT_TEXT", &first_init);
    for (int64_t i = 0; stride && i < LINUX_MODULE_REGIONS && (i + 1) * stride <= array.size; i++) {
        const uint64_t memory = module->address + array.offset + i * stride;
        add_region(module, linux_get(view, memory, LINUX_MEMORY_BASE), linux_get(view, memory, LINUX_MEMORY_SIZE),
                   i >= first_init);
    }
}

static struct symtab *read_symbols(const struct guest_module *module, struct guest_view *view)
{
    const uint64_t source = linux_get(view, module->address, LINUX_MODULE_SYMBOLS);
    const uint64_t strings = linux_get(view, source, LINUX_SYMBOLS_STRINGS);
    const struct span table = copy_table(view, linux_get(view, source, LINUX_SYMBOLS_TABLE),
                                         linux_get(view, source, LINUX_SYMBOLS_COUNT), sizeof(Elf64_Sym));
    const size_t count = table.size / sizeof(Elf64_Sym);
    const struct span kinds = copy_table(view, linux_get(view, source, LINUX_SYMBOLS_KINDS), count, 1);

    struct symtab_builder builder = {0};
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *const symbol = (const Elf64_Sym *)(const void *)table.data + i;
        char name[MAX_SYMBOL_NAME];
        if (symbol->st_shndx == SHN_UNDEF || !region_at(module, symbol->st_value) ||
            !view_read_string(view, strings + symbol->st_name, name, sizeof name) || !*name)
            continue;
        /* Before there was a table of kinds, the kernel kept them in st_info. */
        const char kind = (char)(i < kinds.size ? kinds.data[i] : symbol->st_info);
        symtab_add(&builder, name, symbol->st_value, symbol->st_size, kind);
    }
    free((void *)table.data);
    free((void *)kinds.data);
    return symtab_build(&builder);
}

static void read_tables(struct guest_module *module, struct guest_view *view)
{
    const uint64_t at = module->address;
    const struct orc_table *const core_orc = kernel_orc(view->guest->kernel);
    if (core_orc) {
        const uint64_t count = linux_get(view, at, LINUX_MODULE_ORC_COUNT);
        module->orc.format = core_orc->format;
        module->orc.ips_address = linux_get(view, at, LINUX_MODULE_ORC_IPS);
        module->orc.ips = copy_table(view, module->orc.ips_address, count, sizeof(int32_t));
        module->orc.entries = copy_table(view, linux_get(view, at, LINUX_MODULE_ORC_ENTRIES), count, ORC_ENTRY_SIZE);
        if (module->orc.entries.size != count * ORC_ENTRY_SIZE)
            module->orc.ips.size = 0;
    }
    module->ftrace_sites = copy_table(view, linux_get(view, at, LINUX_MODULE_FTRACE_SITES),
                                      linux_get(view, at, LINUX_MODULE_FTRACE_COUNT), sizeof(uint64_t));
    module->jumps_address = linux_get(view, at, LINUX_MODULE_JUMPS);
    module->jumps =
        copy_table(view, module->jumps_address, linux_get(view, at, LINUX_MODULE_JUMP_COUNT), LINUX_JUMP_ENTRY_SIZE);
}

struct guest_module *linux_modules_add(struct linux_modules *modules, struct guest_view *view, uint64_t address)
{
    const struct linux_field name = linux_field(view->guest, LINUX_MODULE_NAME);
    struct guest_module found = {.address = address, .loaded = true};
    if (!name.size || modules->all.count >= MAX_LOADS ||
        !view_read_string(view, address + name.offset, found.name, sizeof found.name))
        return NULL;
    read_regions(&found, view);
    if (found.region_count == 0)
        return NULL;
    found.symbols = read_symbols(&found, view);
    read_tables(&found, view);

    struct guest_module *const module = must_malloc(sizeof *module);
    *module = found;
    VEC_PUSH(&modules->all, module);
    return module;
}

void linux_modules_scan(struct linux_modules *modules, struct guest_view *view)
{
    const uint64_t head = symtab_address(view->guest->symbols, "modules");
    uint64_t link;
    if (!head || !view_read_u64(view, head, &link) || link == head)
        return;
    const uint32_t link_offset = linux_field(view->guest, LINUX_MODULE_NEXT).offset;
    while (link != head && !linux_module_of_struct(modules, link - link_offset)) {
        struct guest_module *const module = linux_modules_add(modules, view, link - link_offset);
        if (!module)
            return;
        module->init_freed = linux_get(view, module->address, LINUX_MODULE_STATE) == MODULE_STATE_LIVE;
        link = linux_get(view, module->address, LINUX_MODULE_NEXT);
    }
}

/* ---- Look-ups ---- */

struct guest_module *guest_module_named(struct linux_modules *modules, const char *name)
{
    if (streq(name, LINUX_CORE_NAME))
        return &modules->core;
    VEC_FOREACH (module, &modules->all)
        if ((*module)->loaded && streq((*module)->name, name))
            return *module;
    return NULL;
}

struct guest_module *linux_module_of_struct(struct linux_modules *modules, uint64_t address)
{
    VEC_FOREACH (module, &modules->all)
        if ((*module)->loaded && (*module)->address == address)
            return *module;
    return NULL;
}

static bool holds_now(const struct guest_module *module, uint64_t address)
{
    const struct guest_region *const region = module->loaded ? region_at(module, address) : NULL;
    return region && !(region->init && module->init_freed);
}

struct guest_module *guest_module_with_code(struct linux_modules *modules, uint64_t address)
{
    if (holds_now(&modules->core, address))
        return &modules->core;
    VEC_FOREACH (module, &modules->all)
        if (holds_now(*module, address))
            return *module;
    return NULL;
}

struct guest_module *guest_module_that_held(struct linux_modules *modules, uint64_t address)
{
    for (size_t i = modules->all.count; i-- > 0;)
        if (region_at(modules->all.items[i], address))
            return modules->all.items[i];
    const bool in_image = elf_section_at(kernel_elf(modules->guest->kernel), address) &&
                          (is_kernel_address(address) || !modules->guest->is_linux);
    return in_image || region_at(&modules->core, address) ? &modules->core : NULL;
}

bool linux_is_ftrace_site(struct linux_modules *modules, const struct guest_module *module, uint64_t address)
{
    if (module != &modules->core) {
        for (size_t at = 0; at < module->ftrace_sites.size; at += sizeof address)
            if (load_u64(module->ftrace_sites.data + at) == address)
                return true;
        return false;
    }
    uint8_t code[CALL_SIZE];
    return guest_image_read(modules->guest, address, code, sizeof code) && code[0] == CALL_OPCODE &&
           address + CALL_SIZE + (int32_t)load_u32(code + 1) == symtab_address(module->symbols, "__fentry__");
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
