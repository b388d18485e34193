/* A growable array: `VEC(int) numbers = {0};`. Pushing may move the items. The macros evaluate `vec` repeatedly. */
#pragma once

#include "base/alloc.h"

#define VEC(type)                                                                                                      \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

#define VEC_RESERVE(vec, wanted)                                                                                       \
    do {                                                                                                               \
        if ((wanted) > (vec)->capacity) {                                                                              \
            (vec)->capacity = MAX((size_t)(wanted), (vec)->capacity * 2 + 4);                                          \
            (vec)->items = must_reallocarray((vec)->items, (vec)->capacity, sizeof *(vec)->items);                     \
        }                                                                                                              \
    } while (0)

/* Variadic, so that a compound literal needs no parentheses. */
#define VEC_PUSH(vec, ...)                                                                                             \
    do {                                                                                                               \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                                             \
        VEC_RESERVE(vec, (vec)->count + 1);                                                                            \
        (vec)->items[(vec)->count++] = pushed_;                                                                        \
    } while (0)

#define VEC_LAST(vec) ((vec)->items[(vec)->count - 1])

#define VEC_FREE(vec)                                                                                                  \
    do {                                                                                                               \
        free((vec)->items);                                                                                            \
        (vec)->items = NULL;                                                                                           \
        (vec)->count = (vec)->capacity = 0;                                                                            \
    } while (0)

/* Declares `item` as a pointer to each element in turn. */
#define VEC_FOREACH(item, vec)                                                                                         \
    for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define VEC_SORT(vec, compare)                                                                                         \
    do {                                                                                                               \
        if ((vec)->count > 1)                                                                                          \
            qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare);                                          \
    } while (0)
