/* PCI, virtqueues and the block device, under a driver that also breaks the rules. */
#include <fcntl.h>
#include <linux/virtio_blk.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "tests/unit/devices/board.h"
#include "tests/unit/devices/folder.h"
#include "tests/unit/unit.h"

#define SECTOR 512
#define DISK_SECTORS 40
#define HEADER 0x400
#define STATUS 0x420
#define DATA 0x1000
#define NEXT VRING_DESC_F_NEXT
#define WRITE VRING_DESC_F_WRITE
#define INDIRECT VRING_DESC_F_INDIRECT

static struct folder host;
static struct vm vm;
static struct vm_disk disk;
static uint8_t image[DISK_SECTORS * SECTOR];
static struct error err;

static bool plug_disk(struct vm *board, bool writable)
{
    board_destroy(board);
    disk.writable = writable;
    if (!board_create(board, &(struct vm_config){.disks = &disk, .disk_count = 1}, &err))
        return false;
    board_start(board);
    return true;
}

static int set_up(__attribute__((unused)) void **state)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof image; i++)
        image[i] = (uint8_t)random_next(&seed);
    folder_create(&host);
    folder_write(&host, "disk", image, sizeof image);
    disk.path = folder_path(&host, "disk");
    return !plug_disk(&vm, false);
}

static int tear_down(__attribute__((unused)) void **state)
{
    board_destroy(&vm);
    free((char *)disk.path);
    folder_remove(&host);
    return 0;
}

static void submit(const struct vring_desc *chain, size_t size)
{
    memcpy(vm.ram.base + BOARD_DESCRIPTORS, chain, size);
    board_submit(&vm);
}

/* The data lies at DATA, in two buffers of odd sizes. Returns the status. */
static uint8_t block_request(uint32_t type, uint64_t sector, uint32_t size)
{
    const uint16_t flags = type == VIRTIO_BLK_T_OUT ? NEXT : NEXT | WRITE;
    const struct virtio_blk_outhdr header = {.type = type, .sector = sector};
    const struct vring_desc chain[] = {{HEADER, sizeof header, NEXT, 1},
                                       {DATA, size / 3, flags, 2},
                                       {DATA + size / 3, size - size / 3, flags, 3},
                                       {STATUS, 1, WRITE, 0}};
    memcpy(vm.ram.base + HEADER, &header, sizeof header);
    vm.ram.base[STATUS] = UINT8_MAX;
    submit(chain, sizeof chain);
    assert_string_equal(vm.failure, "");
    return vm.ram.base[STATUS];
}

static void assert_file_holds(const uint8_t *expected)
{
    struct span contents;
    assert_true(file_map(disk.path, &contents, &err));
    assert_int_equal(contents.size, sizeof image);
    assert_memory_equal(contents.data, expected, sizeof image);
    file_unmap(&contents);
}

static void read_and_write_at_random(uint8_t *model)
{
    uint64_t seed = 2;
    memcpy(model, image, sizeof image);
    for (int round = 0; round < 300; round++) {
        const uint64_t sector = random_next(&seed) % DISK_SECTORS;
        const uint32_t size = (1 + random_next(&seed) % MIN(12, DISK_SECTORS - sector)) * SECTOR;
        if (round % 8 == 0) {
            memset(vm.ram.base + DATA, round / 8, size);
            memset(model + sector * SECTOR, round / 8, size);
        }
        assert_int_equal(block_request(round % 8 ? VIRTIO_BLK_T_IN : VIRTIO_BLK_T_OUT, sector, size), VIRTIO_BLK_S_OK);
        assert_memory_equal(vm.ram.base + DATA, model + sector * SECTOR, size);
    }
    assert_int_equal(block_request(VIRTIO_BLK_T_FLUSH, 0, 0), VIRTIO_BLK_S_OK);
}

UNIT_TEST(writes_reach_only_a_writable_image)
{
    uint8_t model[sizeof image];
    read_and_write_at_random(model);
    assert_file_holds(image);
    assert_true(plug_disk(&vm, true));
    read_and_write_at_random(model);
    assert_file_holds(model);
}

UNIT_TEST(refuses_sectors_outside_the_disk)
{
    assert_true(plug_disk(&vm, true));
    assert_int_equal(board_access(&vm, BUS_MMIO, board_region(&vm, VIRTIO_PCI_CAP_DEVICE_CFG), 8, false, 0),
                     DISK_SECTORS);
    for (uint32_t type = VIRTIO_BLK_T_IN; type <= VIRTIO_BLK_T_OUT; type++) {
        assert_int_equal(block_request(type, DISK_SECTORS - 1, 2 * SECTOR), VIRTIO_BLK_S_IOERR);
        assert_int_equal(block_request(type, UINT64_MAX, SECTOR), VIRTIO_BLK_S_IOERR);
        assert_int_equal(block_request(type, UINT64_C(1) << 55, SECTOR), VIRTIO_BLK_S_IOERR);
        assert_int_equal(block_request(type, 0, SECTOR + 1), VIRTIO_BLK_S_IOERR);
    }
    assert_int_equal(block_request(VIRTIO_BLK_T_DISCARD, 0, 0), VIRTIO_BLK_S_UNSUPP);
    assert_file_holds(image);
}

UNIT_TEST(takes_a_time_that_varies)
{
    uint64_t least = UINT64_MAX, most = 0;
    for (uint32_t i = 0; i < 100; i++) {
        const uint64_t start = vm.time;
        assert_int_equal(block_request(VIRTIO_BLK_T_IN, 0, SECTOR), VIRTIO_BLK_S_OK);
        least = MIN(least, vm.time - start);
        most = MAX(most, vm.time - start);
    }
    assert_in_range(least, 50000 + SECTOR, 60000);
    assert_in_range(most, 140000, 151000);
}

UNIT_TEST(locks_the_image)
{
    struct vm other = {0};
    assert_true(plug_disk(&other, false));
    assert_false(plug_disk(&other, true));
    assert_non_null(strstr(err.message, "is in use"));
    assert_true(plug_disk(&vm, true));
    assert_false(plug_disk(&other, false));
    board_destroy(&other);
}

UNIT_TEST(names_what_is_no_raw_disk)
{
    folder_write(&host, "disk", "KDMV\0\0\0\3", 8);
    assert_false(plug_disk(&vm, false));
    assert_non_null(strstr(err.message, "qemu-img convert -f vmdk -O raw"));
    folder_write(&host, "disk", "", 0);
    assert_false(plug_disk(&vm, false));
    assert_non_null(strstr(err.message, "is empty"));
    assert_true(unlinkat(host.fd, "disk", 0) == 0 && mkfifoat(host.fd, "disk", 0600) == 0);
    assert_false(plug_disk(&vm, false));
    assert_non_null(strstr(err.message, "neither a file nor a block device"));
}

UNIT_TEST(stops_at_a_bad_chain)
{
    static const struct {
        struct vring_desc chain[2];
        const char *complaint;
    } cases[] = {
        {{{BOARD_RAM_SIZE - 1, 2, 0, 0}}, "is not in RAM"},
        {{{UINT64_MAX, 2, WRITE, 0}}, "is not in RAM"},
        {{{DATA, 1, NEXT, BOARD_QUEUE_SIZE}}, "outside its table"},
        {{{DATA, 1, NEXT, 1}, {DATA, 0, NEXT, 0}}, "more than 1024 descriptors"},
        {{{DATA, 1, WRITE | NEXT, 1}, {DATA, 1, 0, 0}}, "follows a writable one"},
        {{{BOARD_DESCRIPTORS, 32, INDIRECT, 0}}, "is nested"},
        {{{BOARD_RAM_SIZE - 16, 32, INDIRECT, 0}}, "table is not in RAM"},
        {{{DATA, 15, INDIRECT, 0}}, "outside its table"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        board_start(&vm);
        submit(cases[i].chain, sizeof cases[i].chain);
        assert_non_null(strstr(vm.failure, cases[i].complaint));
    }
}

UNIT_TEST(stops_at_a_bad_ring)
{
    static const struct {
        uint32_t field, value;
        const char *complaint;
    } cases[] = {
        {VIRTIO_PCI_COMMON_Q_SIZE, 0, "cannot have 0 entries"},
        {VIRTIO_PCI_COMMON_Q_SIZE, 512, "cannot have 512 entries"},
        {VIRTIO_PCI_COMMON_Q_DESCLO, BOARD_RAM_SIZE - 16, "not in RAM"},
        {VIRTIO_PCI_COMMON_Q_AVAILLO, 1, "misaligned"},
        {VIRTIO_PCI_COMMON_Q_USEDHI, 1, "not in RAM"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        board_start(&vm);
        board_set(&vm, cases[i].field, 4, cases[i].value);
        board_submit(&vm);
        assert_non_null(strstr(vm.failure, cases[i].complaint));
    }
    board_start(&vm);
    ((struct vring_avail *)(vm.ram.base + BOARD_AVAILABLE))->idx = BOARD_QUEUE_SIZE;
    board_submit(&vm);
    assert_non_null(strstr(vm.failure, "9 requests wait in a queue of 8"));
}

UNIT_TEST(interrupts_by_pin_until_it_is_read)
{
    const uint64_t isr = board_region(&vm, VIRTIO_PCI_CAP_ISR_CFG);
    block_request(VIRTIO_BLK_T_IN, 0, SECTOR);
    assert_int_equal(vm.pins, 1u << PCI_IRQ(BOARD_SLOT));
    board_config(&vm, PCI_COMMAND, 2, true, PCI_COMMAND_MEMORY | PCI_COMMAND_INTX_DISABLE);
    assert_int_equal(vm.pins, 0);
    board_config(&vm, PCI_COMMAND, 2, true, PCI_COMMAND_MEMORY);
    assert_int_equal(vm.pins, 1u << PCI_IRQ(BOARD_SLOT));
    assert_int_equal(board_access(&vm, BUS_MMIO, isr, 1, false, 0), 1);
    assert_int_equal(vm.pins, 0);
    assert_int_equal(board_access(&vm, BUS_MMIO, isr, 1, false, 0), 0);
}

UNIT_TEST(holds_a_masked_vector_back)
{
    const uint32_t msix = board_capability(&vm, PCI_CAP_ID_MSIX, 0);
    board_config(&vm, PCI_BASE_ADDRESS_0, 4, true, PCI_MMIO_START + MIB);
    const uint64_t entry =
        PCI_MMIO_START + MIB + board_config(&vm, msix + PCI_MSIX_TABLE, 4, false, 0) + PCI_MSIX_ENTRY_SIZE;
    board_config(&vm, msix + PCI_MSIX_FLAGS, 2, true, PCI_MSIX_FLAGS_ENABLE);
    board_access(&vm, BUS_MMIO, entry + PCI_MSIX_ENTRY_DATA, 4, true, 0x41);
    board_set(&vm, VIRTIO_PCI_COMMON_Q_MSIX, 2, 1);

    block_request(VIRTIO_BLK_T_IN, 0, SECTOR);
    assert_int_equal(vm.msi_count, 0);
    board_access(&vm, BUS_MMIO, entry + PCI_MSIX_ENTRY_VECTOR_CTRL, 4, true, 0);
    assert_int_equal(vm.msi_count, 1);
    assert_int_equal(vm.msi_data, 0x41);
    assert_int_equal(vm.pins, 0);
}

#define DISK_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        DISK_TEST(writes_reach_only_a_writable_image),
        DISK_TEST(refuses_sectors_outside_the_disk),
        DISK_TEST(takes_a_time_that_varies),
        DISK_TEST(locks_the_image),
        DISK_TEST(names_what_is_no_raw_disk),
        DISK_TEST(stops_at_a_bad_chain),
        DISK_TEST(stops_at_a_bad_ring),
        DISK_TEST(interrupts_by_pin_until_it_is_read),
        DISK_TEST(holds_a_masked_vector_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
