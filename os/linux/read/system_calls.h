/* The system calls of a kernel: their names, the functions that handle them, and the types of their arguments. */
#pragma once

#include "os/linux/linux.h"

/* Numbers from here on have no name. */
#define LINUX_SYSTEM_CALLS 800
#define LINUX_SYSTEM_CALL_ARGS 6
/* A 64-bit call with this bit in its number is one of x32. */
#define LINUX_X32_BIT UINT32_C(0x40000000)
/* Calls that pass structures have numbers of their own in x32, from here on. */
#define LINUX_FIRST_X32_ONLY 512

enum linux_abi {
    LINUX_ABI_NATIVE,
    LINUX_ABI_IA32,
    LINUX_ABI_X32,
    LINUX_ABI_COUNT,
};

struct linux_system_call {
    const char *name; /* NULL if neither the kernel nor the ABI has one */
    uint64_t handler; /* 0 if the kernel has none for this call, and for all of x32 */
};

struct linux_system_calls {
    struct linux_system_call calls[LINUX_ABI_COUNT][LINUX_SYSTEM_CALLS];
    bool has_ia32;
};

/* Reads the tables in the kernel's image. */
void linux_system_calls_read(struct probes *probes, struct linux_system_calls *table);

/* The name that the ABI gives that number, as strace prints it, or NULL. */
const char *linux_system_call_name(enum linux_abi abi, uint32_t number);
/* What the kernel's source calls the native call of that name: "newstat" for "stat". */
const char *linux_system_call_source_name(const char *name);

static inline void linux_system_call_arguments(const struct guest_regs *regs, enum linux_abi abi,
                                               uint64_t args[LINUX_SYSTEM_CALL_ARGS])
{
    const uint64_t native[] = {regs->di, regs->si, regs->dx, regs->r10, regs->r8, regs->r9};
    const uint64_t narrow[] = {regs->bx, regs->cx, regs->dx, regs->si, regs->di, regs->bp};
    for (size_t i = 0; i < LINUX_SYSTEM_CALL_ARGS; i++)
        args[i] = abi == LINUX_ABI_IA32 ? (uint32_t)narrow[i] : native[i];
}

struct linux_call_types {
    uint32_t count;
    const char *types[LINUX_SYSTEM_CALL_ARGS]; /* as C spells them, in the image */
    const char *names[LINUX_SYSTEM_CALL_ARGS]; /* of the parameters */
    uint32_t misfits; /* bit n is set if this ABI passes argument n in another way than its type says */
};

/* Calls of one name have the native call's types in every ABI. False if the kernel does not describe the call. */
bool linux_system_call_types(struct guest *guest, const struct linux_system_calls *table, enum linux_abi abi,
                             uint32_t number, struct linux_call_types *out);
