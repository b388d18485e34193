/* Touches memory in the ways that a watchpoint must see. The first argument names the way. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define BLOCK_SIZE (64 * PAGE)

volatile uint64_t words[8];

void show(const volatile void *start, size_t size);

/* A script starts to watch here. */
__attribute__((noinline)) void show(const volatile void *start, size_t size)
{
    __asm__ volatile("" : : "r"(start), "r"(size) : "memory");
}

static int plain(void)
{
    show(&words[2], sizeof *words);
    words[1] = 1;
    words[2] = 5;
    words[3] = 1;
    words[2] = words[2] + 2;
    const pid_t child = fork();
    if (child == 0) {
        words[2] = 1000; /* in a page of its own */
        _exit(0);
    }
    waitpid(child, NULL, 0);
    words[2] = 7;
    return 0;
}

static int through_alias(void)
{
    const int fd = memfd_create("shared", 0);
    if (ftruncate(fd, PAGE) != 0)
        return 1;
    volatile uint8_t *const watched = mmap(NULL, PAGE, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
    volatile uint8_t *const other = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0);
    show(watched + 16, 4);
    other[15] = 1;
    other[17] = 2;
    return pwrite(fd, "\3", 1, 19) != 1;
}

static int by_device(void)
{
    uint8_t *const block = aligned_alloc(PAGE, PAGE);
    memset(block, 0, PAGE);
    show(block + 8, 4);
    return read(open("/dev/vda", O_RDONLY | O_DIRECT), block, PAGE) != PAGE;
}

/* The pages are first touched after the watch has begun. */
static int in_bulk(void)
{
    volatile uint8_t *const block = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t at = 0; at < BLOCK_SIZE / 2; at += 128)
        show(block + at, 8);
    show(block + BLOCK_SIZE / 2, BLOCK_SIZE / 2);
    for (size_t at = 0; at < BLOCK_SIZE; at += 64)
        block[at] = 1;
    return 0;
}

int main(int argc, char **argv)
{
    const char *const way = argc > 1 ? argv[1] : "";
    return strcmp(way, "alias") == 0    ? through_alias()
           : strcmp(way, "device") == 0 ? by_device()
           : strcmp(way, "bulk") == 0   ? in_bulk()
                                        : plain();
}
