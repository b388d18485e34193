/*
 * Allocation for bookkeeping whose size we bound ourselves. It cannot fail. When the host refuses, a reserve is given
 * up, on which a session comes to an orderly end. If that is not enough, the process ends. Whatever grows at a script's
 * or the guest's will is checked against a limit first, or uses plain malloc.
 */
#pragma once

#include <stdlib.h>

#include "base/util.h"

#define ALLOCATES __attribute__((malloc, returns_nonnull, warn_unused_result))

ALLOCATES void *must_malloc(size_t size);
ALLOCATES void *must_calloc(size_t count, size_t size);
ALLOCATES char *must_strdup(const char *string);
ALLOCATES char *must_strndup(const char *string, size_t length);
ALLOCATES PRINTF_LIKE(1) char *must_asprintf(const char *format, ...);
__attribute__((returns_nonnull, warn_unused_result)) void *must_reallocarray(void *old, size_t count, size_t size);

/* Whether the host would give this much more. */
bool host_has_memory(size_t size);
/* Sets the reserve aside, unless it is there already. */
void alloc_keep_reserve(void);
/* How often the host has refused one of the functions above. */
uint32_t alloc_refusals(void);
/* Replaces abort() as the end of a process whose reserve was not enough. Set it before there are threads. */
void alloc_set_last_resort(void (*end_process)(void));

void free_indirect(const void *pointer_to_pointer);

/* `AUTO_FREE char *name = ...;` is freed at the end of its scope. */
#define AUTO_FREE __attribute__((cleanup(free_indirect)))
