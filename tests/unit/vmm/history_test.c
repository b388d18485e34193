/* Checkpoints of a whole Linux guest: four vCPUs, a share, a disk and stdin. The run without them is the reference. */
#include <sys/stat.h>

#include "base/random.h"
#include "session/machine/machine.h"
#include "tests/unit/devices/folder.h"
#include "tests/unit/unit.h"
#include "vmm/history.h"

#define SEED 17
#define PLACES 12
#define INPUT_SIZE 30000
#define DISK_SIZE MIB

/* Four jobs at once, which read what they have written so that a stale device would show. */
#define WORKLOAD                                                                                                       \
    "tee /dev/vda | md5sum; "                                                                                          \
    "for i in 1 2 3; do echo $i >>/share/lines; cat /share/lines; done & "                                             \
    "dd if=/share/given of=/dev/vda bs=4k seek=20 conv=fsync status=none & "                                           \
    "(md5sum </share/given; rm /share/given; ls /share) & "                                                            \
    "dd if=/dev/vda bs=64k count=2 iflag=direct status=none | tee /share/copy | md5sum; wait; "                        \
    "echo over | dd of=/dev/vda conv=sync,fsync status=none; dd if=/dev/vda bs=128k count=1 iflag=direct status=none " \
    "| md5sum"

struct traveller {
    struct folder share, disks;
    struct options options;
    struct machine machine;
    struct text printed;
    uint64_t input_state;
    size_t input_given;
    uint32_t exits;
};

static void fill_randomly(uint64_t *state, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)random_next(state);
}

static void on_output(void *context, enum vm_stream stream, const void *data, size_t size)
{
    struct traveller *const guest = context;
    if (stream != VM_STREAM_CONSOLE)
        text_append(&guest->printed, data, size);
}

/* Like a pipe, it gives each byte once. */
static ptrdiff_t on_input(void *context, void *data, size_t size)
{
    struct traveller *const guest = context;
    size = MIN(size, INPUT_SIZE - guest->input_given);
    fill_randomly(&guest->input_state, data, size);
    guest->input_given += size;
    return (ptrdiff_t)size;
}

static void on_exit_of_command(void *context, __attribute__((unused)) uint32_t pid, int wait_status)
{
    assert_int_equal(wait_status, 0);
    ((struct traveller *)context)->exits++;
}

static const struct machine_listener listener = {on_output, on_input, .command_exited = on_exit_of_command};

static void set(struct traveller *guest, enum option option, const char *value)
{
    struct error err;
    assert_true(options_set(&guest->options, option, value, SET_BY_USER, &err));
}

/* Returns false if the commands have ended first. */
static bool run_to(struct traveller *guest, struct vm_moment goal)
{
    struct error err;
    for (;;) {
        const enum vm_stop stop = vm_run_to(guest->machine.vm, goal, VM_NEVER, &err);
        if (stop == VM_STOP_GOAL || stop == VM_STOP_COMMANDS_DONE)
            return stop == VM_STOP_GOAL;
        assert_true(stop == VM_STOP_EXEC || stop == VM_STOP_PRESENT);
    }
}

static void boot(struct traveller *guest, const char *disk_mode, bool keeps_history)
{
    struct machine *const machine = &guest->machine;
    struct error err;
    uint64_t random = SEED;
    AUTO_FREE uint8_t *bytes = must_malloc(DISK_SIZE);
    fill_randomly(&random, bytes, DISK_SIZE);
    folder_create(&guest->share);
    folder_create(&guest->disks);
    folder_write(&guest->share, "given", bytes, INPUT_SIZE);
    assert_int_equal(utimensat(guest->share.fd, "given", (const struct timespec[2]){0}, 0), 0);
    folder_write(&guest->disks, "disk", bytes, DISK_SIZE);

    machine_init(machine, &guest->options);
    set(guest, OPT_CPUS, "4");
    set(guest, OPT_SHARE, arena_printf(&machine->arena, "%s:/share:rw", guest->share.path));
    set(guest, OPT_DISK, arena_printf(&machine->arena, "%s/disk%s", guest->disks.path, disk_mode));
    if (keeps_history)
        set(guest, OPT_REWIND, "1ms");
    machine->listener = &listener;
    machine->listener_context = guest;
    machine_add_command(machine, (const char *[]){"sh", "-ec", WORKLOAD, NULL});
    assert_true(machine_configure(machine, &err));
    machine->config.engine = VM_ENGINE_EMU;
    machine->config.boot_cache = true;
    assert_true(machine_power_on(machine, true, &err));
    assert_int_equal(vm_run(machine->vm, VM_NEVER, &err), VM_STOP_INIT_READY);
    assert_int_equal(vm_run(machine->vm, VM_NEVER, &err), VM_STOP_INIT_SET_UP);
    if (keeps_history)
        vm_keep_history(machine->vm);
}

static void finish(struct traveller *guest)
{
    assert_int_equal(guest->exits, 1);
    assert_true(folder_holds(&guest->share, "lines", "1\n2\n3\n"));
    machine_deinit(&guest->machine);
    options_free(&guest->options);
    text_free(&guest->printed);
    folder_remove(&guest->share);
    folder_remove(&guest->disks);
}

static void go_to(struct traveller *guest, struct vm_moment moment)
{
    struct error err;
    assert_true(vm_approach(guest->machine.vm, moment, VM_REPLAY_QUIETLY, &err));
    assert_true(run_to(guest, moment));
}

struct place {
    struct vm_moment moment;
    uint64_t digest;
};

/* Takes a checkpoint here, runs on, and restores it. No step is replayed, so the checkpoint alone must be right. */
static void leave_and_return(struct traveller *guest, const struct place *place, uint64_t distance)
{
    struct vm *const vm = guest->machine.vm;
    struct error err;
    vm_take_checkpoint(vm);
    assert_true(run_to(guest, (struct vm_moment){.step = place->moment.step + distance}));
    assert_true(vm_approach(vm, place->moment, VM_REPLAY_QUIETLY, &err));
    assert_int_equal(vm_now(vm).step, place->moment.step);
    assert_int_equal(vm_state_digest(vm), place->digest);
}

static void travel(const char *disk_mode)
{
    struct traveller straight = {0}, guest = {0};
    struct place places[PLACES];
    uint64_t random = SEED;
    boot(&straight, disk_mode, false);
    const uint64_t before = vm_now(straight.machine.vm).step;
    assert_false(run_to(&straight, VM_MOMENT_NEVER));
    const uint64_t stretch = (vm_now(straight.machine.vm).step - before) / PLACES;

    boot(&guest, disk_mode, true);
    struct vm *const vm = guest.machine.vm;
    const uint64_t first = vm_now(vm).step;
    for (size_t i = 0; i < PLACES; i++) {
        assert_true(run_to(&guest, (struct vm_moment){.step = first + i * stretch + random_next(&random) % stretch}));
        vm_take_checkpoint(vm);
        places[i] = (struct place){vm_now(vm), vm_state_digest(vm)};
    }
    assert_false(run_to(&guest, VM_MOMENT_NEVER));
    const struct place end = {vm_now(vm), vm_state_digest(straight.machine.vm)};
    assert_int_equal(vm_state_digest(vm), end.digest);

    for (size_t left = PLACES; left > 0; left--) {
        struct place *const chosen = &places[random_next(&random) % left], place = *chosen;
        *chosen = places[left - 1];
        go_to(&guest, place.moment);
        assert_int_equal(vm_state_digest(vm), place.digest);
        const uint64_t steps = 1 + random_next(&random) % 10000;
        leave_and_return(&guest, &place, MIN(steps, end.moment.step - place.moment.step));
        assert_true(run_to(&guest, end.moment));
        assert_int_equal(vm_state_digest(vm), end.digest);
    }
    assert_string_equal(text_string(&guest.printed), text_string(&straight.printed));
    assert_int_equal(guest.input_given, INPUT_SIZE);
    finish(&guest);
    finish(&straight);
}

UNIT_TEST(checkpoints_in_any_order_lead_to_the_digest_of_the_straight_run)
{
    travel("");
}

UNIT_TEST(so_they_do_with_a_disk_that_is_written_through)
{
    travel(":rw");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checkpoints_in_any_order_lead_to_the_digest_of_the_straight_run),
        cmocka_unit_test(so_they_do_with_a_disk_that_is_written_through),
    };
    AUTO_TEXT struct text data = {0};
    text_printf(&data, "%s/share/vdtrace", getenv("BUILD") ?: "build");
    setenv("VDTRACE_DATA", text_string(&data), true);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
