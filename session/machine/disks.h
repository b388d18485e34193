/*
 * A machine's disks on the host's side: their images, and the files that have been read out of them. The machines of a
 * search share them, so any thread may ask. What they hand out lasts as long as they do.
 */
#pragma once

#include "session/machine/reader_protocol.h"
#include "session/options.h"
#include "vmm/vm.h"

struct machine;

struct disks *disks_create(void);
void disks_destroy(struct disks *disks);
/* Opens those of the options `image` and `disk` that are not open yet, and puts them all in the configuration. */
bool disks_open(struct disks *disks, const struct options *options, struct vm_config *config, struct error *err);
bool disks_lock(const struct disks *disks, struct error *err);

enum disk_view {
    DISKS_AS_GIVEN, /* which for a writable one is as the guest has left it */
    DISKS_AS_LEFT,
};

/* Gives the members of the answer, from the cache if it can. */
bool disks_ask(struct machine *machine, const struct reader_request *request, enum disk_view view, struct span *members,
               struct error *err);
/* The machine's VM is about to go, or to start anew. */
void disks_forget_guest(struct machine *machine);

/* Cuts ":rw" or ":ro" off the end of a disk or a share, and returns whether it was the first. */
bool take_write_mode(char *argument);
