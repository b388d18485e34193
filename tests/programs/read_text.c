/* read_text FILE START END: copies that range of addresses to stdout, from /proc/kcore or a process's `mem`. */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static off_t offset_in_core(int fd, uint64_t address)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (pread(fd, &header, sizeof header, 0) != sizeof header)
        err(1, "header");
    for (size_t i = 0; i < header.e_phnum; i++)
        if (pread(fd, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) == sizeof segment &&
            address - segment.p_vaddr < segment.p_memsz)
            return (off_t)(segment.p_offset + (address - segment.p_vaddr));
    errx(1, "no segment has the address");
}

int main(int argc, char **argv)
{
    static char bytes[1 << 16];
    if (argc != 4)
        errx(2, "usage: read_text FILE START END");
    const int fd = open(argv[1], O_RDONLY);
    const uint64_t start = strtoull(argv[2], NULL, 16), end = strtoull(argv[3], NULL, 16);
    off_t offset = strstr(argv[1], "kcore") ? offset_in_core(fd, start) : (off_t)start;
    for (uint64_t left = end - start; left;) {
        const ssize_t size = pread(fd, bytes, left < sizeof bytes ? left : sizeof bytes, offset);
        if (size <= 0)
            err(1, "%s", argv[1]);
        fwrite(bytes, 1, size, stdout);
        offset += size;
        left -= size;
    }
    return 0;
}
