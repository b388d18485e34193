#include "os/linux/read/culprit.h"

#include "probes/code/functions.h"

/* A report is made no more calls than this away from the code that it is about. */
#define MAX_REPORT_DEPTH 24

static const char *function_at(struct probes *probes, uint64_t frame, char buffer[MAX_FUNCTION_NAME])
{
    const char *const symbol = probes_kernel_symbol(probes, dif_frame_address(frame) - dif_frame_returns(frame)).name;
    return symbol ? function_name(symbol, buffer) : NULL;
}

static bool is_frame_of(struct probes *probes, uint64_t frame, enum linux_fact family)
{
    char buffer[MAX_FUNCTION_NAME];
    const char *const name = function_at(probes, frame, buffer);
    return name && linux_name_in(family, name);
}

/* Fills the site from the frame that is `skipped` frames away. Its registers become that frame's. */
static void unwind_into(struct guest_view *view, struct guest_regs regs, enum unwind_start start, size_t skipped,
                        struct crash_site *site)
{
    VEC_RESERVE(&site->frames, CRASH_MAX_FRAMES);
    struct frames frames = frames_in(site->frames.items, CRASH_MAX_FRAMES, skipped + (start == UNWIND_FROM_CALLER));
    site->has_all_regs = linux_unwind_from(view, &regs, start, &frames);
    site->regs = regs;
    site->frames.count = frames.count;
    site->cpu = view->cpu->index;
    site->thread = linux_current(view);
    site->is_blocked = false;
}

static void find_from_call(struct guest_view *view, bool wants_fault, struct crash_site *site)
{
    const struct guest_regs regs = guest_regs_of(view->cpu);
    unwind_into(view, regs, UNWIND_FROM_CALLER, 0, site);
    size_t skipped = 0;
    for (size_t i = 0; i < MIN(site->frames.count, MAX_REPORT_DEPTH); i++) {
        const uint64_t frame = site->frames.items[i];
        if (!dif_frame_returns(frame)) {
            const bool starts_task = i + 1 == site->frames.count;
            skipped = wants_fault && !starts_task ? i : skipped;
            break;
        }
        if (is_frame_of(linux_of(view->guest)->probes, frame, LINUX_BUG_REPORTERS))
            skipped = i + 1;
    }
    if (skipped && skipped < site->frames.count)
        unwind_into(view, regs, UNWIND_FROM_CALLER, skipped, site);
}

void culprit_of_call(struct guest_view *view, struct crash_site *site)
{
    find_from_call(view, false, site);
}

void culprit_of_fault(struct guest_view *view, struct crash_site *site)
{
    find_from_call(view, true, site);
}

bool culprit_of_saved_regs(struct guest_view *view, uint64_t address, struct crash_site *site)
{
    struct guest_regs regs;
    if (view_read(view, address, &regs, sizeof regs) != sizeof regs || (regs.cs & 3) != 0)
        return false;
    unwind_into(view, regs, UNWIND_FROM_RIP, 0, site);
    return true;
}

/* The scheduler has left the task's stack with the registers that it saves, and the address at which it goes on. */
bool culprit_of_blocked(struct guest_view *view, uint64_t task, struct crash_site *site)
{
    if (!linux_supports(view->guest, LINUX_BLOCKED_STACKS))
        return false;
    const uint64_t saved = linux_get(view, task, LINUX_TASK_SAVED_SP);
    const struct guest_regs regs = {
        .ip = linux_get(view, saved, LINUX_SWITCH_RETURN),
        .sp = saved + linux_offset(view->guest, LINUX_SWITCH_RETURN) + sizeof saved,
        .bp = linux_get(view, saved, LINUX_SWITCH_BP),
    };
    unwind_into(view, regs, UNWIND_FROM_RETURN, 0, site);
    site->thread = task;
    site->is_blocked = true;
    return true;
}

/* The kernel keeps the code that sleeps and that takes locks together, so as to pass over it in the same way. */
static bool is_blameless(struct probes *probes, uint64_t frame)
{
    static const enum linux_fact ranges[][2] = {{LINUX_SLEEP_TEXT_START, LINUX_SLEEP_TEXT_END},
                                                {LINUX_LOCK_TEXT_START, LINUX_LOCK_TEXT_END}};
    const uint64_t address = dif_frame_address(frame) - dif_frame_returns(frame);
    for (size_t i = 0; i < ARRAY_LEN(ranges); i++)
        if (address >= linux_find(&probes->guest, ranges[i][0])->value &&
            address < linux_find(&probes->guest, ranges[i][1])->value)
            return true;
    return !guest_module_with_code(&probes->guest, address) || is_frame_of(probes, frame, LINUX_BLAMELESS) ||
           is_frame_of(probes, frame, LINUX_BUG_REPORTERS);
}

void culprit_name(struct probes *probes, const struct crash_site *site, uint64_t named, struct text *title)
{
    size_t first = 0;
    while (first < site->frames.count && is_blameless(probes, site->frames.items[first]))
        first++;
    const uint64_t frame = named && !is_blameless(probes, named) ? named
                           : first < site->frames.count          ? site->frames.items[first]
                                                                 : site->regs.ip;
    char buffer[MAX_FUNCTION_NAME];
    const char *const name = function_at(probes, frame, buffer);
    if (name) {
        text_puts(title, " in ");
        linux_put_printable(title, name, strcspn(name, "."));
    }
}
