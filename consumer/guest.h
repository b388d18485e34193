/* The guest as the options describe it, and what is known of it before it runs: its kernel and its probes. */
#pragma once

#include <dtrace.h>

#include "base/arena.h"
#include "consumer/modules.h"
#include "probes/probes.h"
#include "symbols/kernel/kernel.h"

/* Zeroed, it has opened nothing. */
struct guest {
    struct arena arena;
    const char *library_dir;
    struct modules modules;
    struct vm_config config;
    struct kernel_image *kernel;
    struct probes *probes;
    bool failed; /* the last guest_open did */
    struct error failure;
};

/* The bundled D libraries. They and the default guest are found from where the program or the library is. */
const char *guest_library_dir(struct guest *guest);

/* Opens the kernel at the first call. From then on the options cannot choose another, or move it. */
bool guest_open(dtrace_hdl_t *dtp, struct error *err);
/* Opens it, and brings `config` up to the options, all but the engine. */
bool guest_configure(dtrace_hdl_t *dtp, struct error *err);
/* Whether the bundled init runs in it. */
bool guest_has_init(const struct guest *guest);

/* The probes go before the machine, and the kernel after all that has borrowed its types. */
void guest_destroy_probes(struct guest *guest);
void guest_deinit(struct guest *guest);
