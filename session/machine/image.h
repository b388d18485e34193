/* What a machine takes from inside its disks: a system image's own way to boot, and programs for the probes. */
#pragma once

#include "probes/probes.h"

struct machine;

/* What an image's boot loader would start. */
struct image_boot {
    struct span kernel, initrd; /* either may be empty */
    const char *line;           /* NULL until it has been read */
    const char *root;           /* the device that holds the system, or NULL */
};

/* These three are for a machine with the option image, whose disks are open. */
bool image_read_boot(struct machine *machine, struct error *err);
/* Opens the image's own kernel, and adds its modules. */
bool image_open_kernel(struct machine *machine, struct error *err);
/* Fills in the members of `config` that say how a system boots. */
bool image_configure(struct machine *machine, struct error *err);

/* This is probes_config.disk_file. Its context is the machine. */
bool image_disk_file(void *context, struct probes_disk_file *file);
