/*
 * Allocation that cannot fail, for bookkeeping whose size we bound ourselves. When the host refuses memory, these
 * functions release an emergency reserve, which lets the session come to an orderly end. If that is not enough, the
 * process ends. Whatever a script or the guest can make grow is checked against a limit first, or uses plain malloc.
 */
#pragma once

#include <stdlib.h>

#include "base/util.h"

#define ALLOCATES __attribute__((malloc, returns_nonnull, warn_unused_result))

ALLOCATES void *must_malloc(size_t size);
ALLOCATES void *must_calloc(size_t count, size_t size);
/* must_calloc for what will all be used soon, or at random: it takes its pages at once, and huge ones if it can. */
ALLOCATES void *must_calloc_dense(size_t count, size_t size);
ALLOCATES char *must_strdup(const char *string);
ALLOCATES char *must_strndup(const char *string, size_t length);
ALLOCATES PRINTF_LIKE(1) char *must_asprintf(const char *format, ...);
__attribute__((returns_nonnull, warn_unused_result)) void *must_reallocarray(void *old, size_t count, size_t size);

/* Whether an allocation of `size` more bytes would succeed now. */
bool alloc_is_possible(size_t size);
/* Allocates the emergency reserve, unless it is held already. */
void alloc_keep_reserve(void);
/* Returns how many times the host has refused memory to a must_ function. */
uint32_t alloc_refusals(void);
/* Replaces abort() as the end of a process whose reserve was not enough. Set it before there are threads. */
void alloc_set_last_resort(void (*end_process)(void));

void alloc_free_indirect(const void *pointer_to_pointer);

/* `AUTO_FREE char *name = ...;` is freed at the end of its scope. */
#define AUTO_FREE __attribute__((cleanup(alloc_free_indirect)))
