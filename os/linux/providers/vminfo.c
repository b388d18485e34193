/* Page faults and paging. arg0 is the amount: one fault, or so many pages. */
#include "os/linux/providers/stable.h"

#define FAULT_FLAG_TRIED 0x20
#define VM_FAULT_MAJOR 0x4
#define VM_FAULT_RETRY 0x400
#define BIO_OPERATION_MASK 0xff

enum bio_operation {
    BIO_READ,
    BIO_WRITE,
};

/* A fault that is tried again counts once, as in getrusage(). `datum` is whether it counts even if it is minor. */
TRAP(on_fault_handled)
{
    const uint32_t result = (uint32_t)firing->args[0];
    if (!(result & VM_FAULT_RETRY) && (datum || (result & VM_FAULT_MAJOR)))
        PROBE_FIRE(context, firing, 1);
}

/* (area, address, flags, registers). A second try has waited for I/O in the first. */
TRAP(on_fault)
{
    const bool counts = datum || (trap_argument(firing, 2) & FAULT_FLAG_TRIED);
    trap_return(firing, (struct trap){on_fault_handled, context, .datum = counts});
}

TRAP(on_bio)
{
    const uint64_t bio = trap_argument(firing, 0), size = linux_get(&firing->view, bio, LINUX_BIO_SIZE);
    if (size && (linux_get(&firing->view, bio, LINUX_BIO_OPERATION) & BIO_OPERATION_MASK) == datum)
        PROBE_FIRE(context, firing, align_up(size, VM_PAGE_SIZE) / VM_PAGE_SIZE);
}

TRAP(on_readahead)
{
    const uint64_t pages = linux_get(&firing->view, trap_argument(firing, 0), LINUX_READAHEAD_PAGES);
    if (pages)
        PROBE_FIRE(context, firing, pages);
}

TRAP(on_page_read)
{
    PROBE_FIRE(context, firing, 1);
}

/* clang-format off */
#define AMOUNT {ARG("uint64_t")}
#define BIO_NEEDS .needs = {LINUX_BIO_SIZE, LINUX_BIO_OPERATION}

const struct stable_probe vminfo_probes[] = {
    {"as_fault", AMOUNT, .hooks = {AT(FN_PAGE_FAULT, on_fault, true)}},
    {"maj_fault", AMOUNT, .hooks = {AT(FN_PAGE_FAULT, on_fault, false)}},
    {"fspgin", AMOUNT, .hooks = {AT(FN_READAHEAD, on_readahead), AT(FN_READ_PAGE, on_page_read)},
        .needs = {LINUX_FN_READAHEAD, LINUX_FN_READ_PAGE, LINUX_READAHEAD_PAGES}},
    {"pgpgin", AMOUNT, .hooks = {AT(FN_BIO_SUBMIT, on_bio, BIO_READ)}, BIO_NEEDS},
    {"pgpgout", AMOUNT, .hooks = {AT(FN_BIO_SUBMIT, on_bio, BIO_WRITE)}, BIO_NEEDS},
    {0},
};
/* clang-format on */
