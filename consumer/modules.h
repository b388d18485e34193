/* The kernel's modules, as the guest's modprobe asks for them. A zeroed one is ready, and reads nothing until asked. */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "symbols/kernel/module.h"
#include "vmm/vm.h"

struct modules {
    bool listed, aliases_read;
    struct module_list list;
    struct map files;    /* by name */
    struct text aliases; /* as in modules.alias */
};

/* For vm_hooks.find_module. `folder` is the same each time, and may be NULL. */
bool modules_find(struct modules *modules, const char *folder, const char *name, struct vm_module *module);
void modules_free(struct modules *modules);
