/* The names of system calls, and the functions that handle them. */
#pragma once

#include "probes/linux/linux.h"

/* Numbers lie below this. */
#define LINUX_SYSTEM_CALLS 512

enum linux_abi {
    LINUX_ABI_NATIVE,
    LINUX_ABI_IA32,
    LINUX_ABI_COUNT,
};

/* NULL if that number has none. */
const char *linux_system_call_name(enum linux_abi abi, uint32_t number);
