/*
 * The guest's kernel, read from outside: its image, its types, the pieces of code that it has loaded, and its memory.
 * That memory may hold anything, so every read can fail and every walk through it needs a bound.
 */
#pragma once

#include "base/vec.h"
#include "symbols/kernel/kernel.h"
#include "vmm/history.h"

#define GUEST_MODULE_NAME_SIZE 64
#define GUEST_MODULE_REGIONS 8

/* The core kernel, or one load of a module. It is kept after the unload, for the addresses that records hold. */
struct guest_module {
    char name[GUEST_MODULE_NAME_SIZE];
    const struct symtab *symbols;
    struct orc_table orc; /* a module's unwind table; the core's is in its image */
    bool loaded;
    bool init_freed;
    struct vm_moment loaded_at, init_freed_at, unloaded_at; /* each is 0 unless it has been seen */

    struct guest_region {
        uint64_t start, end;
        bool init; /* it is freed once the module has started */
    } regions[GUEST_MODULE_REGIONS];
    size_t region_count;
};

struct guest {
    const struct os *os;
    void *os_state;
    struct kernel_image *kernel;
    const struct symtab *symbols;
    struct vm *vm; /* NULL until the probes are attached */
    uint32_t cpu_count;

    struct guest_module *core;
    VEC(struct guest_module *) modules; /* oldest first; the OS adds and frees them */

    /* Types are read at the first need, so that a script without them starts sooner. */
    bool types_tried;
    struct types *types;
    struct error why_no_types;
};

/* NULL if the kernel has none; `why_no_types` then says what is missing. */
struct types *guest_types(struct guest *guest);
bool guest_is_user_address(const struct guest *guest, uint64_t address);

/* ---- The image (guest.c) ---- */

/* Reads bytes of the kernel as they are before it runs. */
bool guest_image_read(const struct guest *guest, uint64_t address, void *out, size_t size);
/* The string at that address, or NULL if the image has none there. */
const char *guest_image_string(const struct guest *guest, uint64_t address);
/* The pointer that is stored at that address, moved to where the kernel runs; or 0. */
uint64_t guest_image_pointer(const struct guest *guest, uint64_t address);

/* ---- Modules (modules.c) ---- */

/* Ignores a region that makes no sense, or that is one too many. */
void guest_module_add_region(struct guest_module *module, uint64_t start, uint64_t size, bool init);
/* Adds the executable segments of the kernel's image. */
void guest_module_add_segments(struct guest_module *core, const struct elf_file *elf);
const struct guest_region *guest_module_region_at(const struct guest_module *module, uint64_t address);
/* NULL if it has no unwind table. */
const struct orc_table *guest_module_orc(const struct guest *guest, const struct guest_module *module);

/* These two find the core or a module that is loaded now, or else return NULL. */
struct guest_module *guest_module_named(const struct guest *guest, const char *name);
struct guest_module *guest_module_with_code(const struct guest *guest, uint64_t address);
/* The latest that has or had anything at that address, or NULL. */
struct guest_module *guest_module_that_held(const struct guest *guest, uint64_t address);

/* ---- Memory and registers (view.c) ---- */

/* The guest as a stopped vCPU sees it. A view is good until that vCPU runs again. */
struct guest_view {
    struct guest *guest;
    struct vcpu *cpu;
    uint64_t thread;     /* the current one; 0 until the OS has been asked */
    uint64_t page_table; /* 0 until view_page_table has been called */
    uint64_t page;       /* the last that was read from, if `bytes` is not NULL */
    const uint8_t *bytes;
    bool borrowed; /* it shows a thread that is not running on this vCPU */
};

static inline struct guest_view view_of(struct guest *guest, struct vcpu *cpu)
{
    return (struct guest_view){.guest = guest, .cpu = cpu};
}

/* The physical address of page tables that map both the kernel and the current thread. */
uint64_t view_page_table(struct guest_view *view);
/* That of page tables which map the kernel and are never freed, or 0 if they cannot be found. */
uint64_t view_lasting_page_table(struct guest_view *view);
/* 0 if the OS has no threads. */
uint64_t view_thread(struct guest_view *view);

/* Has it show the memory of other page tables. */
static inline void view_use_page_table(struct guest_view *view, uint64_t page_table)
{
    view->page_table = page_table;
    view->bytes = NULL;
}

size_t view_read_elsewhere(struct guest_view *view, uint64_t address, void *out, size_t size);

/* Reads memory that is mapped now. Returns how many bytes it read before the first that is not. */
static inline size_t view_read(struct guest_view *view, uint64_t address, void *out, size_t size)
{
    if (!view->bytes || !range_within(address - view->page, size, VM_PAGE_SIZE))
        return view_read_elsewhere(view, address, out, size);
    memcpy(out, view->bytes + (address - view->page), size);
    return size;
}

static inline bool view_read_u64(struct guest_view *view, uint64_t address, uint64_t *value)
{
    return view_read(view, address, value, sizeof *value) == sizeof *value;
}

/* Cuts the string to `size` bytes with its terminator. */
bool view_read_string(struct guest_view *view, uint64_t address, char *out, size_t size);
/* Argument `index` of the C function at whose entry the vCPU stands. */
bool view_call_argument(struct guest_view *view, uint64_t index, uint64_t *value);

/* The registers in the order of D's regs[]. `orig_ax` is the number of the system call under way, or -1. */
struct guest_regs {
    uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
    uint64_t ip, cs, flags, sp, ss;
};

struct guest_regs guest_regs_of(struct vcpu *cpu);
