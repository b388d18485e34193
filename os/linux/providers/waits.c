/*
 * A task sleeps for I/O without naming a bio. It is the one that holds the page for which the task waits, or else the
 * oldest of the task's own. That is gone when the task wakes, so a copy is kept to show.
 */
#include "os/linux/providers/bios.h"
#include "probes/guest/scratch.h"

#define MAX_VECTORS 1024

static struct wait_note *note_of(struct probe *probe, uint64_t key, bool create)
{
    return (struct wait_note *)stable_note(probe, key, create);
}

void waits_note_bio(struct firing *firing, void *context, __attribute__((unused)) uint64_t datum)
{
    const uint64_t bio = trap_argument(firing, 0);
    const struct linux_finding *const position = linux_fact(firing->view.guest, LINUX_BIO_ITERATOR);
    struct wait_note *const note = note_of(context, bio, true);
    if (!note || note->submitter)
        return;
    *note = (struct wait_note){
        .bio = bio, .submitter = linux_current(&firing->view), .submitted_at = vm_time(firing->probes->vm)};
    view_read(&firing->view, bio + position->value, &note->position, MIN(position->size, sizeof note->position));
}

void waits_forget_bio(struct firing *firing, void *context, __attribute__((unused)) uint64_t datum)
{
    stable_forget(context, trap_argument(firing, 0));
}

TRAP(on_page_ready)
{
    stable_forget(context, linux_current(&firing->view));
}

void waits_note_page(struct firing *firing, void *context, uint64_t page_argument)
{
    struct wait_note *const note = note_of(context, linux_current(&firing->view), true);
    if (note && trap_return(firing, (struct trap){on_page_ready, .context = context}))
        note->page = trap_argument(firing, page_argument);
}

static bool holds_page(struct guest_view *view, uint64_t bio, uint64_t page)
{
    const uint64_t stride = linux_fact(view->guest, LINUX_VECTOR_STRUCT_SIZE)->value;
    const uint64_t count = MIN(linux_get(view, bio, LINUX_BIO_VECTOR_COUNT), MAX_VECTORS);
    for (uint64_t i = 0, vector = linux_get(view, bio, LINUX_BIO_VECTORS); i < count; i++, vector += stride) {
        const uint64_t end =
            linux_get(view, vector, LINUX_VECTOR_OFFSET) + linux_get(view, vector, LINUX_VECTOR_LENGTH);
        const uint64_t pages = align_up(end, VM_PAGE_SIZE) / VM_PAGE_SIZE;
        if (page - linux_get(view, vector, LINUX_VECTOR_PAGE) <
            pages * linux_fact(view->guest, LINUX_PAGE_STRUCT_SIZE)->value)
            return true;
    }
    return false;
}

static const struct wait_note *awaited_bio(struct probe *probe, struct guest_view *view, uint64_t page)
{
    const struct wait_note *oldest = NULL;
    MAP_FOREACH (entry, stable_notes(probe)) {
        const struct wait_note *const note = entry->value;
        if (note->submitter && (!oldest || note->submitted_at < oldest->submitted_at) &&
            (page ? holds_page(view, note->bio, page) : note->submitter == linux_current(view)))
            oldest = note;
    }
    return oldest;
}

static size_t kept_size(struct guest_view *view, enum linux_fact size, size_t room)
{
    return MIN(linux_fact(view->guest, size)->value, room);
}

/* It fires with the task's copy, and ends the wait. */
TRAP(fire_wait)
{
    struct guest_view *const view = &firing->view;
    const struct wait_note *const wait = note_of(context, linux_current(view), false);
    const struct linux_finding *const position = linux_fact(view->guest, LINUX_BIO_ITERATOR);
    if (!wait)
        return;
    struct scratch *const scratch = firing_overlay(firing);
    scratch_write(scratch, wait->bio, wait->bio_bytes, kept_size(view, LINUX_BIO_STRUCT_SIZE, sizeof wait->bio_bytes));
    scratch_write(scratch, wait->vector, wait->vector_bytes,
                  kept_size(view, LINUX_VECTOR_STRUCT_SIZE, sizeof wait->vector_bytes));
    scratch_write(scratch, wait->bio + position->value, &wait->position, MIN(position->size, sizeof wait->position));
    PROBE_FIRE(context, firing, wait->bio, wait->bio, wait->bio);
    if (!wait->page)
        stable_forget(context, linux_current(view));
}

void waits_sleep(struct firing *firing, void *context, uint64_t is_for_end)
{
    struct guest_view *const view = &firing->view;
    struct wait_note *wait = note_of(context, linux_current(view), false);
    const struct wait_note *const bio = awaited_bio(context, view, wait ? wait->page : 0);
    if (!bio || !(wait = note_of(context, linux_current(view), true)))
        return;
    *wait =
        (struct wait_note){bio->position, bio->bio, wait->page, .vector = linux_get(view, bio->bio, LINUX_BIO_VECTORS)};
    view_read(view, wait->bio, wait->bio_bytes, sizeof wait->bio_bytes);
    view_read(view, wait->vector, wait->vector_bytes, sizeof wait->vector_bytes);
    if (is_for_end)
        trap_return(firing, (struct trap){fire_wait, .context = context});
    else
        fire_wait(firing, context, 0);
}
