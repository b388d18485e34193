/* Whole files and file descriptors. */
#pragma once

#include "base/error.h"

/* Maps a regular file read-only. An empty file gives an empty span. */
bool file_map(const char *path, struct span *contents, struct error *err);
void file_unmap(struct span *contents);
/* Takes a part of what file_map has given out of the process's memory, until it is read again. */
void file_forget(struct span part);

/* Writes all `size` bytes, going on after short writes and signals. On failure errno holds the cause. */
bool file_write_all(int fd, const void *data, size_t size);
/* For libraries that read only files. Returns an anonymous file with these contents, or -1 with errno set. */
int file_in_memory(struct span contents);

void file_close_indirect(const int *fd);

/* `AUTO_CLOSE int fd = open(...);` is closed at the end of its scope, unless it is negative. */
#define AUTO_CLOSE __attribute__((cleanup(file_close_indirect)))
