#include "base/alloc.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define RESERVE_SIZE (16 * MIB)

/* Memory runs out for a whole process, so these belong to no handle. */
static void *_Atomic reserve;
static atomic_uint refusals;
static void (*last_resort)(void) = abort;

static void *map_untouched(size_t size)
{
    void *const memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

bool alloc_is_possible(size_t size)
{
    void *const memory = map_untouched(size);
    return memory && munmap(memory, size) == 0;
}

static void replace_reserve(void *memory)
{
    void *const old = atomic_exchange(&reserve, memory);
    if (old)
        munmap(old, RESERVE_SIZE);
}

void alloc_keep_reserve(void)
{
    if (!reserve)
        replace_reserve(map_untouched(RESERVE_SIZE));
}

uint32_t alloc_refusals(void)
{
    return refusals;
}

void alloc_set_last_resort(void (*end_process)(void))
{
    last_resort = end_process;
}

__attribute__((cold)) static void spend_reserve(void)
{
    refusals++;
    replace_reserve(NULL);
}

static void *must(void *memory)
{
    if (!memory) {
        last_resort();
        abort();
    }
    return memory;
}

#define LEAST_TO_POPULATE (64 * KIB)
#define INSIST(allocation) ((allocation) ?: (spend_reserve(), must(allocation)))

void *must_malloc(size_t size)
{
    return INSIST(malloc(MAX(size, 1)));
}

void *must_calloc(size_t count, size_t size)
{
    return INSIST(calloc(MAX(count, 1), MAX(size, 1)));
}

void *must_calloc_dense(size_t count, size_t size)
{
    uint8_t *const bytes = must_calloc(count, size);
    const size_t lead = -(uintptr_t)bytes % HUGE_PAGE_SIZE;
    if (count * size >= lead + HUGE_PAGE_SIZE)
        madvise(bytes + lead, align_down(count * size - lead, HUGE_PAGE_SIZE), MADV_HUGEPAGE);
    if (count * size >= LEAST_TO_POPULATE)
        madvise((void *)align_down((uintptr_t)bytes, getpagesize()), count * size, MADV_POPULATE_WRITE);
    return bytes;
}

char *must_strdup(const char *string)
{
    return INSIST(strdup(string));
}

char *must_strndup(const char *string, size_t length)
{
    return INSIST(strndup(string, length));
}

__attribute__((format(printf, 1, 0))) static char *format_string(const char *format, va_list args)
{
    char *string;
    va_list copy;
    va_copy(copy, args);
    const int length = vasprintf(&string, format, copy);
    va_end(copy);
    return length < 0 ? NULL : string;
}

char *must_asprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *const string = INSIST(format_string(format, args));
    va_end(args);
    return string;
}

void *must_reallocarray(void *old, size_t count, size_t size)
{
    return INSIST(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void alloc_free_indirect(const void *pointer_to_pointer)
{
    free(*(void *const *)pointer_to_pointer);
}
