/* The machine on the emulator, under kernels of a few bytes. */
#include <elf.h>

#include "base/random.h"
#include "tests/unit/unit.h"
#include "vmm/vm.h"

#define LOAD_ADDRESS 0x100000
#define MULTIBOOT_MAGIC 0x1badb002u
#define JUMP_TO_SELF "\xeb\xfe"
#define POWER_OFF "\xb0\xfe\xe6\x64" /* mov $0xfe, %al; out %al, $0x64 */

struct image {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    uint32_t multiboot[3];
    Elf64_Nhdr note;
    char code[16];
};

static struct image image_of(const char *code)
{
    struct image image = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                   .e_machine = EM_X86_64,
                   .e_entry = LOAD_ADDRESS + offsetof(struct image, code),
                   .e_phoff = offsetof(struct image, segments),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 2},
        .segments = {{PT_LOAD, PF_X, 0, LOAD_ADDRESS, LOAD_ADDRESS, sizeof image, sizeof image, 0},
                     {.p_type = PT_NOTE, .p_offset = offsetof(struct image, note), .p_filesz = sizeof image.note}},
        .multiboot = {MULTIBOOT_MAGIC, 0, -MULTIBOOT_MAGIC},
    };
    memcpy(image.code, code, strlen(code));
    return image;
}

static struct vm *try_create(const struct image *image, size_t size, struct error *err)
{
    const struct vm_config config = {
        .cpus = 1,
        .memory = 4 * MIB,
        .kernel = {.path = "image", .elf = {(const uint8_t *)image, size}},
    };
    return vm_create(&config, &(struct vm_hooks){0}, err);
}

static struct vm *create(const struct image *image)
{
    struct error err;
    struct vm *const vm = try_create(image, sizeof *image, &err);
    assert_non_null(vm);
    return vm;
}

static void assert_refused(const struct image *image, size_t size, const char *reason)
{
    struct error err;
    assert_null(try_create(image, size, &err));
    assert_non_null(strstr(err.message, reason));
}

UNIT_TEST(bad_images_are_refused_by_name)
{
    struct image image = image_of(POWER_OFF);
    assert_refused(&image, 10, "not an x86 ELF");
    assert_refused(&image, sizeof image - 1, "truncated");
    image.multiboot[2]++;
    assert_refused(&image, sizeof image, "neither a PVH note nor a Multiboot header");
    image.segments[0].p_memsz = 8 * MIB;
    assert_refused(&image, sizeof image, "--memory");
    image.segments[0].p_paddr = UINT64_MAX - MIB;
    assert_refused(&image, sizeof image, "between 1M and 3G");
}

UNIT_TEST(a_damaged_image_boots_or_is_refused)
{
    uint64_t random = 1;
    size_t refused = 0;
    for (int round = 0; round < 500; round++) {
        struct image image = image_of(POWER_OFF);
        for (int i = 0; i < 3; i++)
            ((uint8_t *)&image)[random_next(&random) % offsetof(struct image, code)] = random_next(&random);
        struct error err = {0};
        struct vm *const vm = try_create(&image, sizeof image, &err);
        assert_true(vm || strstr(err.message, "cannot boot image: "));
        refused += !vm;
        vm_destroy(vm);
    }
    assert_in_range(refused, 50, 450);
}

struct firings {
    uint64_t times[8];
    size_t count, stop_at;
};

static void note_time(void *context, struct vcpu *cpu)
{
    struct firings *const firings = context;
    firings->times[firings->count++] = vm_time(cpu->vm);
    if (firings->count == firings->stop_at)
        vm_request_stop(cpu->vm);
}

UNIT_TEST(timers_fire_exactly_and_once_across_stops)
{
    const struct image image = image_of(JUMP_TO_SELF);
    struct vm *const vm = create(&image);
    struct firings firings = {.stop_at = 2};
    struct error err;
    struct vm_timer *const periodic = vm_timer_start(vm, 0, 100, 1000, note_time, &firings);
    vm_timer_start(vm, 0, 1100, 0, note_time, &firings);

    assert_int_equal(vm_run(vm, 2100, &err), VM_STOP_REQUESTED);
    assert_int_equal(vm_run(vm, 2100, &err), VM_STOP_TIME);
    vm_timer_cancel(vm, periodic);
    assert_int_equal(vm_run(vm, 9000, &err), VM_STOP_TIME);
    assert_int_equal(firings.count, 4);
    assert_memory_equal(firings.times, ((uint64_t[]){100, 1100, 1100, 2100}), 4 * sizeof(uint64_t));
    vm_destroy(vm);
}

UNIT_TEST(stops_leave_no_mark_on_the_digest)
{
    const struct image image = image_of("\x40\xa3\x01\x01\x11\x01\xeb\xf8"); /* inc %eax; store it; again */
    struct vm *const straight = create(&image), *const stopped = create(&image);
    struct error err;
    assert_int_equal(vm_run(straight, 5000, &err), VM_STOP_TIME);
    for (uint64_t until = 125; until <= 5000; until += 125) {
        assert_int_not_equal(vm_state_digest(straight), vm_state_digest(stopped));
        vm_interrupt(stopped);
        assert_int_equal(vm_run(stopped, until, &err), VM_STOP_REQUESTED);
        assert_int_equal(vm_run(stopped, until, &err), VM_STOP_TIME);
    }
    assert_int_equal(vm_state_digest(straight), vm_state_digest(stopped));
    vm_destroy(straight);
    vm_destroy(stopped);
}

UNIT_TEST(reads_stop_at_the_end_of_ram)
{
    const struct image image = image_of(POWER_OFF);
    struct vm *const vm = create(&image);
    struct error err;
    uint8_t bytes[16];
    assert_int_equal(vm_run(vm, VM_NEVER, &err), VM_STOP_POWER_OFF);
    assert_int_equal(vcpu_read(vm_cpu(vm, 0), 0, 4 * MIB - 5, bytes, sizeof bytes), 5);
    assert_int_equal(vcpu_read(vm_cpu(vm, 0), 0, UINT64_MAX - 5, bytes, sizeof bytes), 0);
    vm_destroy(vm);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_images_are_refused_by_name),
        cmocka_unit_test(a_damaged_image_boots_or_is_refused),
        cmocka_unit_test(timers_fire_exactly_and_once_across_stops),
        cmocka_unit_test(stops_leave_no_mark_on_the_digest),
        cmocka_unit_test(reads_stop_at_the_end_of_ram),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
