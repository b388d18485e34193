/*
 * A hostile driver of a disk or a share, by the first byte. The rest is commands of a letter and its operands, as
 * pairs of hexadecimal digits or raw bytes, on a device whose first queue has been started.
 */
#include <ctype.h>

#include "tests/unit/devices/board.h"
#include "tests/unit/devices/folder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint8_t take_byte(struct span *input)
{
    if (!input->size)
        return 0;
    input->size--;
    return *input->data++;
}

static uint64_t take_number(struct span *input, uint32_t bytes)
{
    uint64_t value = 0;
    for (uint32_t i = 0; i < bytes; i++) {
        const char digits[] = {(char)take_byte(input), (char)(input->size ? *input->data : 0), '\0'};
        const bool hexadecimal = isxdigit((uint8_t)digits[0]) && isxdigit((uint8_t)digits[1]) && take_byte(input);
        value = value << 8 | (hexadecimal ? strtoul(digits, NULL, 16) : (uint8_t)digits[0]);
    }
    return value;
}

static void run_command(struct vm *vm, struct span *input)
{
    const uint8_t command = take_byte(input);
    if (command == 'n')
        board_submit(vm);
    if (command == 'n' || isspace(command))
        return;
    const uint32_t size = 1u << take_byte(input) % 4;
    const uint64_t offset = take_number(input, 2), value = take_number(input, size);
    const bool write = isupper(command);
    if (tolower(command) == 'm')
        board_access(vm, BUS_MMIO, PCI_MMIO_START + offset, size, write, value);
    else if (tolower(command) == 'p')
        board_access(vm, BUS_PORT, offset, MIN(size, 4), write, value);
    else if (tolower(command) == 'c')
        board_config(vm, offset % PCI_CFG_SPACE_SIZE, MIN(size, 4), write, (uint32_t)value);
    else if (ram_at(&vm->ram, offset, size))
        memcpy(vm->ram.base + offset, &value, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t image[9000];
    struct span input = {data, size};
    struct folder host;
    struct error err;
    struct vm vm;
    folder_create(&host);
    folder_write(&host, "disk", image, sizeof image);
    AUTO_FREE char *path = folder_path(&host, "disk");
    const uint8_t kind = take_byte(&input) % 3;
    const struct vm_disk disk = {.path = path, .writable = kind == 1};
    const struct vm_share share = {.host_path = host.path};
    const struct vm_config config = {.disks = &disk, .disk_count = kind != 2, .shares = &share, .share_count = 1};
    if (!board_create(&vm, &config, &err))
        abort();

    board_start(&vm);
    while (input.size)
        run_command(&vm, &input);
    board_destroy(&vm);
    folder_remove(&host);
    return 0;
}
