/* Types, memory and per-CPU areas. */
#include "os/linux/linux.h"
#include "vmm/x86.h"

/* With page-table isolation, the user's tables are the page after the kernel's. */
#define KPTI_USER_TABLES X86_BIT(12)
#define MAX_TASK_SIZE (64 * KIB)

bool linux_guest_init(struct guest *guest, struct kernel_image *kernel, struct error *err)
{
    guest->kernel = kernel;
    guest->is_linux = kernel_info(kernel)->release != NULL;
    guest->symbols = kernel_symbols(kernel, err);
    return guest->symbols != NULL;
}

struct linux_field linux_find_field(struct guest *guest, const char *structure, const char *path)
{
    struct type_member member;
    if (!guest_types(guest) || !types_struct_member(guest->types, structure, path, &member))
        return (struct linux_field){0};
    return (struct linux_field){member.offset, member.size};
}

struct types *guest_types(struct guest *guest)
{
    static const struct {
        const char *structure, *path;
    } members[] = {
#define X(ID, structure, path) {#structure, #path},
        LINUX_MEMBERS(X)
#undef X
    };

    if (guest->types_tried)
        return guest->types;
    guest->types_tried = true;
    guest->types = kernel_types(guest->kernel, &guest->why_no_types);
    if (!guest->types || !guest->is_linux)
        return guest->types;

    for (size_t i = 0; i < ARRAY_LEN(members); i++)
        guest->fields[i] = linux_find_field(guest, members[i].structure, members[i].path);
    if (!guest->fields[LINUX_TASK_STATE].size)
        guest->fields[LINUX_TASK_STATE] = linux_find_field(guest, "task_struct", "state");
    const uint64_t task_size = types_size(guest->types, types_find(guest->types, "task_struct", BTF_KIND_STRUCT));
    guest->task_size = MIN(task_size, MAX_TASK_SIZE);
    return guest->types;
}

/* Without CONFIG_KALLSYMS_ALL only the types know where a per-CPU variable is. */
static bool per_cpu_offset_from_types(struct guest *guest, const char *name, uint64_t *offset)
{
    const uint32_t section_id = guest_types(guest) ? types_find(guest->types, ".data..percpu", BTF_KIND_DATASEC) : 0;
    if (!section_id)
        return false;
    const struct btf *const btf = types_btf(guest->types);
    const struct btf_type *const section = btf__type_by_id(btf, section_id);
    for (uint32_t i = 0; i < btf_vlen(section); i++) {
        const struct btf_var_secinfo *const variable = &btf_var_secinfos(section)[i];
        const struct btf_type *const type = btf__type_by_id(btf, variable->type);
        if (type && streq(btf__name_by_offset(btf, type->name_off), name)) {
            const struct elf_section *const area = elf_section_named(kernel_elf(guest->kernel), ".data..percpu");
            *offset = (area ? area->address : 0) + variable->offset;
            return true;
        }
    }
    return false;
}

static bool per_cpu_offset(struct guest *guest, const char *name, uint64_t *offset)
{
    struct symbol symbol;
    if (!symtab_find(guest->symbols, name, &symbol))
        return per_cpu_offset_from_types(guest, name, offset);
    *offset = symbol.address;
    return true;
}

static void learn_layout(struct guest *guest)
{
    const struct symtab *const symbols = guest->symbols;
    guest->layout_known = true;
    if (!guest->is_linux)
        return;
    guest->init_task = symtab_address(symbols, "init_task");
    guest->cpu_areas = symtab_address(symbols, "__per_cpu_offset");
    guest->per_cpu_start = symtab_address(symbols, "__per_cpu_start");
    guest->per_cpu_size = symtab_address(symbols, "__per_cpu_end") - guest->per_cpu_start;
    guest->image_start = symtab_address(symbols, "_stext");
    guest->image_size = MAX(symtab_address(symbols, "_end"), guest->image_start) - guest->image_start;
    guest->stack_size = symtab_address(symbols, "kasan_report") ? 32 * KIB : 16 * KIB;

    uint64_t hot;
    if (per_cpu_offset(guest, "pcpu_hot", &hot)) {
        guest->has_current = true;
        guest->current_offset = hot + linux_field(guest, LINUX_HOT_TASK).offset;
        if (linux_field(guest, LINUX_HOT_PREEMPT_COUNT).size)
            guest->preempt_count_offset = hot + linux_field(guest, LINUX_HOT_PREEMPT_COUNT).offset;
    } else {
        guest->has_current = per_cpu_offset(guest, "current_task", &guest->current_offset);
        per_cpu_offset(guest, "__preempt_count", &guest->preempt_count_offset);
    }
}

void linux_need_layout(struct guest *guest)
{
    if (unlikely(!guest->layout_known))
        learn_layout(guest);
}

/* ---- Memory ---- */

struct guest_view linux_view_as(struct guest_view *view, uint64_t task)
{
    struct guest_view other = *view;
    other.thread = task;
    other.borrowed = true;

    const uint64_t tables = linux_get(view, linux_get(view, task, LINUX_TASK_MM), LINUX_MM_PGD);
    uint64_t physical;
    if (tables && vcpu_translate(view->cpu, view_page_table(view), tables, &physical))
        other.page_table = physical;
    return other;
}

static bool hides_kernel(struct guest_view *view, uint64_t cr3)
{
    linux_need_layout(view->guest);
    uint64_t area, physical;
    const bool has_area = linux_own_area(view, &area);
    const uint64_t data = has_area ? area + view->guest->current_offset : view->guest->init_task;
    return data && !vcpu_translate(view->cpu, cr3, data, &physical);
}

uint64_t view_page_table(struct guest_view *view)
{
    if (!view->page_table) {
        const uint64_t cr3 = vcpu_register(view->cpu, VM_CR3) & PTE_ADDRESS;
        view->page_table = (cr3 & KPTI_USER_TABLES) && hides_kernel(view, cr3) ? cr3 & ~KPTI_USER_TABLES : cr3;
    }
    return view->page_table;
}

size_t view_read(struct guest_view *view, uint64_t address, void *out, size_t size)
{
    return vcpu_read(view->cpu, view_page_table(view), address, out, size);
}

bool view_read_u64(struct guest_view *view, uint64_t address, uint64_t *value)
{
    return view_read(view, address, value, sizeof *value) == sizeof *value;
}

bool view_read_string(struct guest_view *view, uint64_t address, char *out, size_t size)
{
    const size_t got = view_read(view, address, out, size - 1);
    out[got] = '\0';
    return got == size - 1 || strlen(out) < got;
}

bool linux_load(struct guest_view *view, uint64_t base, struct linux_field field, uint64_t *value)
{
    *value = 0;
    return base && field.size && field.size <= sizeof *value &&
           view_read(view, base + field.offset, value, field.size) == field.size;
}

uint64_t linux_get(struct guest_view *view, uint64_t base, enum linux_fact member)
{
    uint64_t value;
    return linux_load(view, base, linux_field(view->guest, member), &value) ? value : 0;
}

bool guest_image_read(const struct guest *guest, uint64_t address, void *out, size_t size)
{
    const struct span bytes = elf_bytes_at(kernel_elf(guest->kernel), address);
    if (bytes.size < size)
        return false;
    memcpy(out, bytes.data, size);
    return true;
}

uint64_t guest_image_u64(const struct guest *guest, uint64_t address)
{
    uint64_t value;
    return address && guest_image_read(guest, address, &value, sizeof value) ? value : 0;
}

const char *guest_image_string(const struct guest *guest, uint64_t address)
{
    const struct span bytes = elf_bytes_at(kernel_elf(guest->kernel), address);
    return address && bytes.size && memchr(bytes.data, '\0', bytes.size) ? (const char *)bytes.data : NULL;
}

uint64_t guest_image_pointer(const struct guest *guest, uint64_t address)
{
    const uint64_t pointer = guest_image_u64(guest, address);
    return pointer ? pointer + kernel_slide(guest->kernel) : 0;
}

/* ---- Per-CPU areas ---- */

bool linux_own_area(struct guest_view *view, uint64_t *area)
{
    *area = vcpu_register(view->cpu, VM_GS_BASE);
    if (likely(*area && *area == view->guest->cpus[view->cpu->index].area))
        return true;
    if (!is_kernel_address(*area) || vcpu_register(view->cpu, VM_CPL) != 0)
        *area = vcpu_register(view->cpu, VM_KERNEL_GS_BASE);
    return is_kernel_address(*area);
}

bool linux_cpu_area(struct guest_view *view, uint32_t cpu, uint64_t *area)
{
    linux_need_layout(view->guest);
    if (cpu == view->cpu->index)
        return linux_own_area(view, area);
    return cpu < view->guest->cpu_count && view->guest->cpu_areas &&
           view_read_u64(view, view->guest->cpu_areas + cpu * sizeof *area, area);
}

bool view_call_argument(struct guest_view *view, uint64_t index, uint64_t *value)
{
    static const uint8_t in_registers[] = {VM_RDI, VM_RSI, VM_RDX, VM_RCX, VM_R8, VM_R9};
    const uint64_t *const gpr = view->cpu->gpr;
    if (index >= ARRAY_LEN(in_registers))
        return view_read_u64(view, gpr[VM_RSP] + (index - ARRAY_LEN(in_registers) + 1) * sizeof *value, value);
    *value = gpr[in_registers[index]];
    return true;
}
