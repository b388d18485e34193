/* Files on the guest's disks, which the probes' owner reads for us. Their bytes outlive the probes. */
#pragma once

#include "os/linux/read/mm.h"

/* The regular file that a system has at an absolute path. `name` becomes its path without symbolic links. */
bool disk_file_at(const struct probes_config *config, const char *path, const char **name, struct span *bytes);
/* The one behind a file that the guest has open, if it agrees with all that the guest has in memory of that. */
bool disk_file_behind(const struct probes_config *config, const struct mm_view *space, const struct mapped_file *mapped,
                      struct span *bytes);
