/*
 * Block I/O, by the bio. The kernel submits what is left of a bio again when it splits one, and uses its position up
 * as it goes. So each probe notes the bios that are under way, with their first position, which `done` shows again.
 */
#include "os/linux/providers/stable.h"
#include "probes/guest/scratch.h"

/* `datum` is whether the probe is `start`. */
TRAP(on_submit)
{
    const uint64_t bio = trap_argument(firing, 0);
    const struct linux_field position = linux_field(firing->view.guest, LINUX_BIO_ITERATOR);
    if (stable_note(context, bio, false))
        return;
    struct stable_note *const note = stable_note(context, bio, true);
    if (note)
        view_read(&firing->view, bio + position.offset, note, MIN(position.size, sizeof *note));
    if (datum)
        PROBE_FIRE(context, firing, bio, bio, bio);
}

/* `datum` is whether the probe is `done`. */
TRAP(on_end)
{
    const uint64_t bio = trap_argument(firing, 0);
    const struct linux_field position = linux_field(firing->view.guest, LINUX_BIO_ITERATOR);
    const struct stable_note *const note = stable_note(context, bio, false);
    if (note && datum) {
        struct scratch *const scratch = firing->probes->scratch;
        scratch_begin(scratch, &firing->view);
        scratch_write(scratch, bio + position.offset, note, MIN(position.size, sizeof *note));
        firing->scratch = scratch;
        PROBE_FIRE(context, firing, bio, bio, bio);
    }
    stable_forget(context, bio);
}

#define BIO_ARGS                                                                                                       \
    {                                                                                                                  \
        {"struct bio *", "bufinfo_t *"}, {"struct bio *", "devinfo_t *"},                                              \
        {                                                                                                              \
            "struct bio *", "fileinfo_t *"                                                                             \
        }                                                                                                              \
    }
#define SUBMITS "submit_bio_noacct submit_bio_noacct_nocheck"

/* clang-format off */
const struct stable_probe io_probes[] = {
    {"start", BIO_ARGS, {AT(SUBMITS, on_submit, true), AT("bio_endio", on_end, false)}},
    {"done", BIO_ARGS, {AT(SUBMITS, on_submit, false), AT("bio_endio", on_end, true)}},
    {0},
};
/* clang-format on */
