/*
 * The kernel rewrites its own text, and first checks that it holds what it should. Where breakpoints are bytes in that
 * text, a site is lifted from before the check until after the write. ftrace sites need none of this: nothing is ever
 * planted on them (see code_body).
 */
#include "os/linux/read/module.h"
#include "os/linux/watch/watches.h"
#include "vmm/x86.h"

#define JUMP_SIZE 5
#define TRAMPOLINE_SIZE 8
#define MAX_QUEUED 65536

typedef VEC(struct lift) lift_list;

struct patching {
    lift_list queued;   /* static branches whose new code waits for the next batch */
    lift_list applying; /* those of the batch that is being written */
    lift_list detours;  /* what the jumps of optimised kprobes cover */
};

struct patching *patching_create(void)
{
    return must_calloc(1, sizeof(struct patching));
}

void patching_destroy(struct patching *patching)
{
    VEC_FREE(&patching->queued);
    VEC_FREE(&patching->applying);
    VEC_FREE(&patching->detours);
    free(patching);
}

static struct lift lift_of(uint64_t start, uint64_t size)
{
    return (struct lift){.start = start, .end = start + size};
}

/* A trap carries two words, so the range's size travels as its context. */
static void lower_on_return(struct firing *firing, void *size, uint64_t start)
{
    sites_lower(firing->probes->sites, lift_of(start, (uintptr_t)size));
}

static void lift_until_return(struct firing *firing, uint64_t start, uint64_t size)
{
    if (start && start + size > start &&
        trap_return(firing, (struct trap){lower_on_return, (void *)(uintptr_t)size, start, true}))
        sites_lift(firing->probes->sites, lift_of(start, size));
}

/* (address, bytes, size) */
TRAP(on_poke)
{
    lift_until_return(firing, trap_argument(firing, 0), trap_argument(firing, 2));
}

/* (site, trampoline, ...) */
TRAP(on_static_call)
{
    lift_until_return(firing, trap_argument(firing, 0), JUMP_SIZE);
    lift_until_return(firing, trap_argument(firing, 1), TRAMPOLINE_SIZE);
}

/* ---- Static branches ---- */

static uint64_t branch_of_entry(struct firing *firing)
{
    uint8_t entry[LINUX_JUMP_ENTRY_SIZE];
    const uint64_t address = trap_argument(firing, 0);
    if (view_read(&firing->view, address, entry, sizeof entry) != sizeof entry)
        return 0;
    return linux_jump_of(entry, address).code;
}

TRAP(on_branch)
{
    lift_until_return(firing, branch_of_entry(firing), 1);
}

TRAP(on_branch_queued)
{
    lift_list *const queued = &linux_of(firing->view.guest)->patching->queued;
    if (queued->count < MAX_QUEUED) {
        VEC_PUSH(queued, lift_of(branch_of_entry(firing), 1));
        sites_lift(firing->probes->sites, VEC_LAST(queued));
    }
}

TRAP(on_batch_written)
{
    lift_list *const applying = &linux_of(firing->view.guest)->patching->applying;
    while (applying->count)
        sites_lower(firing->probes->sites, applying->items[--applying->count]);
}

TRAP(on_batch)
{
    struct patching *const patching = linux_of(firing->view.guest)->patching;
    while (patching->queued.count && patching->applying.count < MAX_QUEUED)
        VEC_PUSH(&patching->applying, patching->queued.items[--patching->queued.count]);
    trap_return(firing, (struct trap){on_batch_written, .watch = true});
}

/* ---- Kprobes ---- */

static uint64_t kprobe_address(struct firing *firing, uint64_t index)
{
    return linux_get(&firing->view, trap_argument(firing, index), LINUX_KPROBE_ADDRESS);
}

/* The kernel decodes the whole function, and copies instructions from it. */
static void lift_function(struct firing *firing, uint64_t address)
{
    const struct guest_module *const module = guest_module_with_code(&firing->probes->guest, address);
    struct symbol function;
    if (module && symtab_at(module->symbols, address, &function))
        lift_until_return(firing, function.address, function.size);
}

TRAP(on_kprobe)
{
    lift_function(firing, kprobe_address(firing, 0));
}

/* From now on the kernel may put a jump there, and a byte of ours inside it would send it astray. */
TRAP(on_detour)
{
    lift_list *const detours = &linux_of(firing->view.guest)->patching->detours;
    const uint64_t address = kprobe_address(firing, 1);
    lift_function(firing, address);
    if (address && detours->count < MAX_QUEUED) {
        VEC_PUSH(detours, lift_of(address + 1, JUMP_SIZE - 1));
        sites_lift(firing->probes->sites, VEC_LAST(detours));
    }
}

/* An optimized_kprobe starts with its kprobe. */
TRAP(on_detour_removed)
{
    lift_list *const detours = &linux_of(firing->view.guest)->patching->detours;
    const uint64_t address = kprobe_address(firing, 0);
    for (size_t i = detours->count; i-- > 0;) {
        if (detours->items[i].start == address + 1) {
            sites_lower(firing->probes->sites, detours->items[i]);
            detours->items[i] = detours->items[--detours->count];
        }
    }
}

/* ---- The boot ---- */

static struct lift whole_kernel(uint64_t spared)
{
    return (struct lift){0, UINT64_MAX, spared};
}

TRAP(on_alternatives_applied)
{
    probes_replant_kernel(firing->probes);
    sites_lower(firing->probes->sites, whole_kernel(datum));
}

/* Returns, indirect calls and much else change all over the text, and with them where instructions begin. */
TRAP(on_alternatives)
{
    uint64_t back;
    if (view_read_u64(&firing->view, firing->view.cpu->gpr[VM_RSP], &back) &&
        trap_return(firing, (struct trap){on_alternatives_applied, NULL, back, true}) &&
        vm_breakpoints_visible(firing->probes->vm))
        sites_lift(firing->probes->sites, whole_kernel(back));
}

void patching_attach(struct probes *probes, enum probes_stage stage)
{
    static const struct {
        enum linux_fact function;
        trap_fn *run;
    } patchers[] = {
        {LINUX_FN_POKE, on_poke},
        {LINUX_FN_STATIC_CALL, on_static_call},
        {LINUX_FN_BRANCH, on_branch},
        {LINUX_FN_BRANCH_QUEUED, on_branch_queued},
        {LINUX_FN_BRANCH_BATCH, on_batch},
        {LINUX_FN_KPROBE, on_kprobe},
        {LINUX_FN_KPROBE_DETOUR, on_detour},
        {LINUX_FN_KPROBE_DETOUR_END, on_detour_removed},
    };

    if (stage == PROBES_AT_RESET)
        linux_trap(probes, LINUX_FN_ALTERNATIVES, (struct trap){on_alternatives, .watch = true});
    if (!vm_breakpoints_visible(probes->vm))
        return;
    for (size_t i = 0; i < ARRAY_LEN(patchers); i++)
        linux_trap(probes, patchers[i].function, (struct trap){patchers[i].run, .watch = true});

    /* ftrace copies this code to make its trampolines. */
    const uint64_t start = linux_find(&probes->guest, LINUX_FTRACE_CALLER)->value;
    const uint64_t end = linux_find(&probes->guest, LINUX_FTRACE_CALLERS_END)->value;
    if (start && end > start)
        sites_lift(probes->sites, (struct lift){.start = start, .end = end + 1});
}
