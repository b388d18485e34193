/*
 * A guest that is only a few bytes of memory, some types and symbols, and one probe, for scripts to run against.
 *
 *     enum color { RED, GREEN = 5 };
 *     struct node { int value; unsigned flags : 3; struct node *next; char name[8]; enum color color; };
 *     typedef struct node node_t;
 *
 *     `head      struct node    {7, 5, &tail, "head", GREEN}, where tail is {-9, 0, NULL, "tail", RED}
 *     `greeting  char [16]      "hello, world"; it is the only memory that copyout() may write
 *     `half      float          0.5
 *     `pi        double         3.14159
 *     `large     long double    1e20
 *     `wide      int [4]        L"añ"
 *     `counter   4 bytes        42, with no type
 *     `blob      24 bytes       with no type
 *     `visits    4 bytes        a per-CPU variable: 10 on CPU 0, and 11 on CPU 1
 *     `work      a function at 0x9000 in the module `core`. In the process, `main` of `a.out` is at 0x400000.
 *
 * Its dialect has pid and leader (100), tid, execname ("a.out"), mood ("calm"), percpu() and node_name().
 *
 * The probe fake:core:work:hit fires FAKE_HITS times. In hit N, counted from 1, argK is 10 * K + N, the time is
 * 1000 * N, and the thread is 101 on CPU 1 if N is odd and else 102 on CPU 0. BEGIN and END count as hit 0.
 * args[] has the types int and struct node *. The probes `unreadable`, `wide` and `untranslated` never fire, and have
 * an args[0] that the compiler must refuse. locals.round is N, except that the last hit cannot read it.
 */
#pragma once

#include <stdio.h>

#include "consumer/output/output.h"
#include "dcc/dcc.h"

#define FAKE_HITS 4
#define FAKE_CPUS 2

struct fake_node {
    int32_t value;
    uint32_t flags : 3;
    uint64_t next;
    char name[8];
    int32_t color;
};

struct fake_memory {
    struct fake_node head, tail;
    char greeting[16];
    float half;
    double pi;
    long double large;
    uint32_t wide[4];
    int32_t counter, visits[FAKE_CPUS];
    uint8_t blob[24];
};

struct fake_guest {
    struct options options;
    struct btf *types;
    struct fake_memory memory;
    uint64_t hit, stalled;
    FILE *transcript; /* where a destructive action is noted, as in "[raise 9]" */
};

void fake_guest_init(struct fake_guest *guest, FILE *transcript);
void fake_guest_deinit(struct fake_guest *guest);

/* The context of these three is the guest. */
struct dcc_host fake_compiler_host(struct fake_guest *guest);
struct output_host fake_output_host(struct fake_guest *guest);
extern const struct dif_guest fake_callbacks;
