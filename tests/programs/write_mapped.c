/* write_mapped FILE TEXT: stores the text through a shared mapping, prints a line, and keeps the page dirty. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const size_t size = strlen(argv[2]);
    const int fd = open(argv[1], O_RDWR | O_CREAT, 0644);
    if (fd < 0 || ftruncate(fd, (off_t)size) != 0)
        return 1;
    char *const bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return 1;
    memcpy(bytes, argv[2], size);
    if (write(STDOUT_FILENO, "\n", 1) != 1)
        return 1;
    return pause();
}
