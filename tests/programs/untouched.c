/* Passes the kernel strings in pages that the process has never touched. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE_SIZE 4096
#define GAP (128 * PAGE_SIZE) /* wider than what Linux maps or reads around a fault */

static const struct {
    char before[GAP], within[GAP - 8], across[GAP];
} paths __attribute__((aligned(PAGE_SIZE))) = {.within = "/never/touched", .across = "/across/two/pages"};

static void try_open(const char *path)
{
    close(open(path, O_RDONLY));
}

int main(void)
{
    try_open(paths.within);
    try_open(paths.across);

    const int file = open("/tmp/file", O_RDWR | O_CREAT, 0600);
    if (write(file, "/in/the/page/cache", sizeof "/in/the/page/cache") < 0)
        return 1;
    try_open(mmap(NULL, PAGE_SIZE, PROT_READ, MAP_PRIVATE, file, 0));
    try_open(mmap(NULL, PAGE_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    try_open(mmap(NULL, PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return 0;
}
