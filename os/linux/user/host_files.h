/* The host's side of the files that the guest sees through shares. No path leads out of what is shared. */
#pragma once

#include "os/linux/read/mm.h"

struct host_file {
    char *path; /* with no symbolic link in it */
    uint64_t size;
    bool writable; /* by the guest */
};

/* The regular file that the guest would find at an absolute path. The caller frees `file->path`. */
bool host_file_at(const struct vm_config *machine, const char *guest_path, struct host_file *file);
/* Where the guest sees a regular file of the host's, to free; or NULL if that is not shared. */
char *host_file_guest_path(const struct vm_config *machine, const char *host_path);
/* The one behind a file that the guest has open. */
bool host_file_behind(const struct vm_config *machine, const struct mm_view *space, const struct mapped_file *mapped,
                      struct host_file *file);
/* Bytes past the end of the file read as zeros. */
bool host_file_read(const struct host_file *file, uint64_t offset, void *out, size_t size);
