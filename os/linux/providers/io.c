/*
 * Block I/O, by the bio. The kernel submits what is left of a bio again when it splits one, and uses its position up
 * as it goes. So each probe notes the bios that are under way, with their first position, which `done` shows again.
 */
#include "os/linux/providers/bios.h"
#include "probes/guest/scratch.h"

#define BIO_OPERATION_MASK 0xff

uint64_t bio_size_if(struct guest_view *view, uint64_t bio, enum bio_operation operation)
{
    return (linux_get(view, bio, LINUX_BIO_OPERATION) & BIO_OPERATION_MASK) == operation
               ? linux_get(view, bio, LINUX_BIO_SIZE)
               : 0;
}

void bio_fire_once(struct firing *firing, void *context, uint64_t operation)
{
    if (bio_size_if(&firing->view, trap_argument(firing, 0), operation))
        PROBE_FIRE(context, firing, 1);
}

/* `datum` is whether the probe is `start`. */
TRAP(on_submit)
{
    const uint64_t bio = trap_argument(firing, 0);
    const struct linux_finding *const position = linux_fact(firing->view.guest, LINUX_BIO_ITERATOR);
    if (stable_note(context, bio, false))
        return;
    struct stable_note *const note = stable_note(context, bio, true);
    if (note)
        view_read(&firing->view, bio + position->value, note, MIN(position->size, sizeof *note));
    if (datum)
        PROBE_FIRE(context, firing, bio, bio, bio);
}

/* `datum` is whether the probe is `done`. */
TRAP(on_end)
{
    const uint64_t bio = trap_argument(firing, 0);
    const struct linux_finding *const position = linux_fact(firing->view.guest, LINUX_BIO_ITERATOR);
    const struct stable_note *const note = stable_note(context, bio, false);
    if (note && datum) {
        scratch_write(firing_overlay(firing), bio + position->value, note, MIN(position->size, sizeof *note));
        PROBE_FIRE(context, firing, bio, bio, bio);
    }
    stable_forget(context, bio);
}

/* clang-format off */
#define BIO_ARGS {{"struct bio *", "bufinfo_t *"}, {"struct bio *", "devinfo_t *"}, {"struct bio *", "fileinfo_t *"}}
#define WAITS(is_done) .feature = LINUX_IO_WAITS, .note_size = sizeof(struct wait_note), .hooks = { \
    AT(FN_BIO_QUEUE, waits_note_bio), AT(FN_BIO_END, waits_forget_bio), AT(FN_PAGE_WAIT, waits_note_page, 0), \
    AT(FN_PAGE_QUEUE_WAIT, waits_note_page, 1), AT(FN_IO_SLEEP, waits_sleep, is_done)}
#define BIO_NEEDS .needs = {LINUX_FN_BIO_QUEUE, LINUX_FN_BIO_END, LINUX_BIO_ITERATOR}

const struct stable_probe io_probes[] = {
    {"start", BIO_ARGS, .hooks = {AT(FN_BIO_QUEUE, on_submit, true), AT(FN_BIO_END, on_end, false)}, BIO_NEEDS},
    {"done", BIO_ARGS, .hooks = {AT(FN_BIO_QUEUE, on_submit, false), AT(FN_BIO_END, on_end, true)}, BIO_NEEDS},
    {"wait-start", BIO_ARGS, WAITS(false)},
    {"wait-done", BIO_ARGS, WAITS(true)},
    {0},
};
/* clang-format on */
