/* The pieces of code that make up a kernel: its core, and the modules as the guest has laid them out. */
#pragma once

#include "os/linux/read/own_tracers.h"

#define LINUX_CORE_NAME "vmlinux"
#define LINUX_MODULE_NAME_SIZE 64
#define LINUX_MODULE_REGIONS 8

/* One load of a module. It is kept after the unload, for the addresses that records hold. */
struct guest_module {
    char name[LINUX_MODULE_NAME_SIZE];
    uint64_t address; /* of its struct module; 0 for the core */
    bool loaded;
    bool init_freed;
    const struct symtab *symbols;

    struct guest_region {
        uint64_t start, end;
        bool init;
    } regions[LINUX_MODULE_REGIONS];
    size_t region_count;

    struct orc_table orc;
    struct span ftrace_sites; /* 64-bit addresses */
    struct span jumps;        /* its jump table */
    uint64_t jumps_address;
};

struct linux_modules {
    struct guest *guest;
    struct guest_module core;
    VEC(struct guest_module *) all; /* oldest first */
    /* The first unwinding finds these two. */
    struct own_tracers own_tracers;
    uint64_t task_start; /* where a new task "returns" to, with no call before it */
};

void linux_modules_init(struct linux_modules *modules, struct guest *guest);
void linux_modules_free(struct linux_modules *modules);

/* Reads the struct module at `address`. NULL if it makes no sense, or if too many have been loaded. */
struct guest_module *linux_modules_add(struct linux_modules *modules, struct guest_view *view, uint64_t address);
/* Adds those on the kernel's list. */
void linux_modules_scan(struct linux_modules *modules, struct guest_view *view);

/* These find loaded ones only, the core among them. */
struct guest_module *guest_module_named(struct linux_modules *modules, const char *name);
struct guest_module *linux_module_of_struct(struct linux_modules *modules, uint64_t address);
/* The one that has code at `address` now. */
struct guest_module *guest_module_with_code(struct linux_modules *modules, uint64_t address);
/* The latest that has or had anything there. */
struct guest_module *guest_module_that_held(struct linux_modules *modules, uint64_t address);

/* Whether the function's ftrace site, a call or a no-op of five bytes, is at `address`. */
bool linux_is_ftrace_site(struct linux_modules *modules, const struct guest_module *module, uint64_t address);

/* A static branch: the no-op or jump at `code` leads to `target` while the key is on. */
struct linux_jump {
    uint64_t code, target, key;
};

#define LINUX_JUMP_ENTRY_SIZE 16

struct linux_jump linux_jump_of(const uint8_t entry[LINUX_JUMP_ENTRY_SIZE], uint64_t address);

enum unwind_start {
    UNWIND_FROM_RIP,
    UNWIND_FROM_RETURN, /* RIP is where a call has just returned to */
    UNWIND_FROM_CALLER, /* RSP points at a return address, which is the first frame */
};

/* Frames as dif/guest.h has them, innermost first. */
size_t linux_unwind(struct linux_modules *modules, struct guest_view *view, enum unwind_start start, uint64_t *frames,
                    size_t most);
