/* The core kernel and its modules, as the guest has laid them out. */
#pragma once

#include "os/linux/linux.h"
#include "probes/source/placed.h"

struct linux_module {
    struct guest_module base;
    uint64_t address;         /* of its struct module; 0 for the core */
    struct span ftrace_sites; /* 64-bit addresses; the core's are known by their bytes in the image */
    struct span jumps;        /* its table of static branches */
    uint64_t jumps_address;

    /* For module_images.c. */
    struct map sections;          /* their addresses, by their numbers in the file */
    struct module_file *captured; /* the file that the kernel was given, if that has DWARF */
    bool looked_for_image;
    struct module_image image;
};

static inline const struct linux_module *linux_module_of(const struct guest_module *module)
{
    return CONTAINER_OF(module, const struct linux_module, base);
}

/* Makes the core, from the image. */
void linux_modules_init(struct guest *guest);
void linux_modules_free(struct guest *guest);

/* Reads the struct module at `address`. NULL if it makes no sense, or if too many have been loaded. */
struct guest_module *linux_modules_add(struct guest_view *view, uint64_t address);
/* Adds those on the kernel's list. */
void linux_modules_scan(struct guest_view *view);
/* The loaded module whose struct module is at `address`, or NULL. */
struct guest_module *linux_module_of_struct(const struct guest *guest, uint64_t address);

/* Whether the function's ftrace site, a call or a no-op of five bytes, is at `address`. */
bool linux_is_ftrace_site(struct guest *guest, const struct guest_module *module, uint64_t address);

/* A static branch: the no-op or jump at `code` leads to `target` while the key is on. */
struct linux_jump {
    uint64_t code, target, key;
};

#define LINUX_JUMP_ENTRY_SIZE 16

struct linux_jump linux_jump_of(const uint8_t entry[LINUX_JUMP_ENTRY_SIZE], uint64_t address);
