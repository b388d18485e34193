/*
 * Runs as root under Linux, and corrupts its own task_struct by the DMA of a disk that no driver has taken.
 *
 *   scribble INIT_TASK TASKS_OFFSET PID_OFFSET OFFSET=VALUE...
 *
 * A value of `self` is the field's own address. It then calls sched_get_priority_max, which looks at none of them, a
 * hundred times, repairs the fields and exits.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/virtio_blk.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/io.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest-images/hostile/virtio.h"

#define SLOT 1
#define DEVICE "/sys/bus/pci/devices/0000:00:01.0"
#define PAGE_SIZE 4096
#define SECTOR_SIZE 512
#define MAX_FIELDS 32
#define CALLS 100
#define IMAGE_BASE UINT64_C(0xffffffff80000000)
#define DIRECT_MAP UINT64_C(0xffff888000000000)
#define FRAME_MASK ((UINT64_C(1) << 55) - 1)

struct page {
    struct queue queue;
    struct virtio_blk_outhdr request;
    uint64_t word;
    uint8_t rest[SECTOR_SIZE - sizeof(uint64_t)], status;
};

static volatile struct page *page;
static uint64_t page_physical;
static volatile uint16_t *doorbell;

#define PHYSICAL(field) (page_physical + offsetof(struct page, field))

static void take_disk(void)
{
    const int driver = open(DEVICE "/driver/unbind", O_WRONLY), pagemap = open("/proc/self/pagemap", O_RDONLY);
    dprintf(driver, "%s", strrchr(DEVICE, '/') + 1);
    void *const bar = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, open(DEVICE "/resource0", O_RDWR), 0);
    page = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    uint64_t entry;
    if (bar == MAP_FAILED || page == MAP_FAILED || ioperm(PCI_ADDRESS_PORT, 8, 1) != 0 ||
        pread(pagemap, &entry, sizeof entry, (off_t)((uintptr_t)page / PAGE_SIZE * sizeof entry)) != sizeof entry)
        err(EXIT_FAILURE, "cannot take the disk");
    page_physical = (entry & FRAME_MASK) * PAGE_SIZE;
    doorbell = virtio_start(SLOT, (uintptr_t)bar, 0, page_physical);
}

/* Reads or writes sector 0, whose first word is at `physical`. */
static void transfer(uint32_t type, uint64_t physical)
{
    const uint16_t flags = VRING_DESC_F_NEXT | (type == VIRTIO_BLK_T_IN ? VRING_DESC_F_WRITE : 0);
    volatile struct queue *const queue = &page->queue;
    page->request.type = type;
    queue->descriptors[0] = (struct vring_desc){PHYSICAL(request), sizeof page->request, VRING_DESC_F_NEXT, 1};
    queue->descriptors[1] = (struct vring_desc){physical, sizeof page->word, flags, 2};
    queue->descriptors[2] = (struct vring_desc){PHYSICAL(rest), sizeof page->rest, flags, 3};
    queue->descriptors[3] = (struct vring_desc){PHYSICAL(status), 1, VRING_DESC_F_WRITE, 0};
    queue->available.index++;
    *doorbell = 0;
    while (queue->used.index != queue->available.index)
        continue;
}

static uint64_t physical_of(uint64_t address)
{
    return address - (address >= IMAGE_BASE ? IMAGE_BASE : DIRECT_MAP);
}

static uint64_t peek(uint64_t address)
{
    transfer(VIRTIO_BLK_T_OUT, physical_of(address));
    transfer(VIRTIO_BLK_T_IN, PHYSICAL(word));
    return page->word;
}

static void poke(uint64_t address, uint64_t value)
{
    page->word = value;
    transfer(VIRTIO_BLK_T_OUT, PHYSICAL(word));
    transfer(VIRTIO_BLK_T_IN, physical_of(address));
}

static uint64_t find_own_task(uint64_t task, uint64_t tasks_offset, uint64_t pid_offset)
{
    while ((pid_t)peek(task + pid_offset) != getpid())
        task = peek(task + tasks_offset) - tasks_offset;
    return task;
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc > 4 + MAX_FIELDS)
        errx(EXIT_FAILURE, "usage: scribble INIT_TASK TASKS_OFFSET PID_OFFSET OFFSET=VALUE...");
    take_disk();
    const uint64_t task =
        find_own_task(strtoull(argv[1], NULL, 0), strtoull(argv[2], NULL, 0), strtoull(argv[3], NULL, 0));

    uint64_t fields[MAX_FIELDS], originals[MAX_FIELDS];
    const int count = argc - 4;
    for (int i = 0; i < count; i++) {
        char *value;
        fields[i] = task + strtoull(argv[4 + i], &value, 0);
        originals[i] = peek(fields[i]);
        poke(fields[i], strcmp(value, "=self") == 0 ? fields[i] : strtoull(value + 1, NULL, 0));
    }
    for (int i = 0; i < CALLS; i++)
        syscall(SYS_sched_get_priority_max, 0);
    for (int i = 0; i < count; i++)
        poke(fields[i], originals[i]);
    return EXIT_SUCCESS;
}
