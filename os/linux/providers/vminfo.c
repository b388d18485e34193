/* Page faults and paging. arg0 is the amount: one fault, or so many pages. */
#include "os/linux/providers/bios.h"
#include "os/linux/read/mm.h"

#define FAULT_FLAG_WRITE 0x1
#define FAULT_FLAG_TRIED 0x20
#define VM_FAULT_MAJOR 0x4
#define VM_FAULT_RETRY 0x400

enum fault_kind {
    ZERO_FILL,
    COPY_ON_WRITE,
    PROTECTION,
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

static bool is_fault_of_kind(const struct mm_mapping *mapping, enum page_state state, bool writes, enum fault_kind kind)
{
    const bool is_present = state == PAGE_SHARED || state == PAGE_PRIVATE;
    if (kind == ZERO_FILL)
        return mapping->anonymous && state == PAGE_UNTOUCHED;
    if (kind == PROTECTION)
        return writes && is_present;
    return writes && !(mapping->flags & MAPPING_SHARED) && (is_present || (mapping->file && state == PAGE_UNTOUCHED));
}

TRAP(on_fault_of_kind)
{
    struct mm_view space;
    struct mm_mapping mapping;
    const uint64_t flags = trap_argument(firing, 2);
    if (!(flags & FAULT_FLAG_TRIED) && mm_view_init(&space, &firing->view) &&
        mm_read_mapping(&space, trap_argument(firing, 0), &mapping) &&
        is_fault_of_kind(&mapping, mm_page_state(&space, trap_argument(firing, 1)), flags & FAULT_FLAG_WRITE, datum))
        PROBE_FIRE(context, firing, 1);
}

static void fire_pages(struct probe *probe, struct firing *firing, enum bio_operation operation)
{
    const uint64_t size = bio_size_if(&firing->view, trap_argument(firing, 0), operation);
    if (size)
        PROBE_FIRE(probe, firing, align_up(size, VM_PAGE_SIZE) / VM_PAGE_SIZE);
}

TRAP(on_bio)
{
    fire_pages(context, firing, datum);
}

TRAP(on_file_bio)
{
    struct guest_view *const view = &firing->view;
    const uint64_t page =
        linux_get(view, linux_get(view, trap_argument(firing, 0), LINUX_BIO_VECTORS), LINUX_VECTOR_PAGE);
    if (mm_page_is_of_file(view, page))
        fire_pages(context, firing, BIO_WRITE);
}

/* (node, item, amount). Newer kernels count some events by node. `datum` is the fact of the item. */
TRAP(on_node_count)
{
    const uint64_t amount = trap_argument(firing, 2);
    if ((uint32_t)trap_argument(firing, 1) == linux_fact(firing->view.guest, datum)->value && amount)
        PROBE_FIRE(context, firing, amount);
}

TRAP(on_readahead)
{
    const uint64_t pages = linux_get(&firing->view, trap_argument(firing, 0), LINUX_READAHEAD_PAGES);
    if (pages)
        PROBE_FIRE(context, firing, pages);
}

/* clang-format off */
#define FAULTS(kind) .hooks = {AT(FN_PAGE_FAULT, on_fault_of_kind, kind)}, .feature = LINUX_ADDRESS_SPACES
#define EVENT(item) {LINUX_VM_EVENTS, LINUX_VM_##item, 0}
#define BY_NODE(item) AT(FN_NODE_COUNT, on_node_count, LINUX_NODE_##item, LINUX_NODE_##item)
#define EVENT_NEEDS .needs = {LINUX_VM_EVENTS_SIZE, LINUX_CPU_AREAS}

const struct stable_probe vminfo_probes[] = {
    {"as_fault", AMOUNT, .hooks = {AT(FN_PAGE_FAULT, on_fault, true)}},
    {"maj_fault", AMOUNT, .hooks = {AT(FN_PAGE_FAULT, on_fault, false)}},
    {"fspgin", AMOUNT, .hooks = {AT(FN_READAHEAD, on_readahead), AT(FN_READ_PAGE, stable_fire_once)},
        .needs = {LINUX_FN_READAHEAD, LINUX_FN_READ_PAGE, LINUX_READAHEAD_PAGES}},
    {"pgpgin", AMOUNT, .hooks = {AT(FN_BIO_SUBMIT, on_bio, BIO_READ)}, BIO_SIZE_NEEDS},
    {"pgpgout", AMOUNT, .hooks = {AT(FN_BIO_SUBMIT, on_bio, BIO_WRITE)}, BIO_SIZE_NEEDS},
    {"pgin", AMOUNT, .hooks = {AT(FN_BIO_SUBMIT, bio_fire_once, BIO_READ)}, BIO_SIZE_NEEDS},
    {"pgout", AMOUNT, .hooks = {AT(FN_BIO_SUBMIT, bio_fire_once, BIO_WRITE)}, BIO_SIZE_NEEDS},
    {"fspgout", AMOUNT, .hooks = {AT(FN_BIO_SUBMIT, on_file_bio)}, .feature = LINUX_ADDRESS_SPACES,
        .needs = {LINUX_BIO_SIZE, LINUX_BIO_OPERATION, LINUX_BIO_VECTORS, LINUX_VECTOR_PAGE}},
    {"zfod", AMOUNT, FAULTS(ZERO_FILL)},
    {"cow_fault", AMOUNT, FAULTS(COPY_ON_WRITE)},
    {"prot_fault", AMOUNT, FAULTS(PROTECTION)},
    {"anonpgin", AMOUNT, .counters = {EVENT(PSWPIN)}, EVENT_NEEDS},
    {"anonpgout", AMOUNT, .counters = {EVENT(PSWPOUT)}, EVENT_NEEDS},
    {"pgrrun", AMOUNT, .counters = {EVENT(PAGEOUTRUN)}, EVENT_NEEDS},
    {"scan", AMOUNT, .counters = {EVENT(PGSCAN_ANON), EVENT(PGSCAN_FILE)},
        .hooks = {BY_NODE(PGSCAN_ANON), BY_NODE(PGSCAN_FILE)}, EVENT_NEEDS},
    {"dfree", AMOUNT, .counters = {EVENT(PGSTEAL_ANON), EVENT(PGSTEAL_FILE)},
        .hooks = {BY_NODE(PGSTEAL_ANON), BY_NODE(PGSTEAL_FILE)}, EVENT_NEEDS},
    {"anonfree", AMOUNT, .counters = {EVENT(PGSTEAL_ANON)}, .hooks = {BY_NODE(PGSTEAL_ANON)}, EVENT_NEEDS},
    {"fsfree", AMOUNT, .counters = {EVENT(PGSTEAL_FILE)}, .hooks = {BY_NODE(PGSTEAL_FILE)}, EVENT_NEEDS},
    {0},
};
/* clang-format on */
