#include "probes/guest/guest.h"

#include "probes/os.h"

struct types *guest_types(struct guest *guest)
{
    if (!guest->types_tried) {
        guest->types_tried = true;
        guest->types = kernel_types(guest->kernel, &guest->why_no_types);
    }
    return guest->types;
}

bool guest_is_user_address(const struct guest *guest, uint64_t address)
{
    return guest->os->programs && guest->os->programs->is_user_address(address);
}

bool guest_image_read(const struct guest *guest, uint64_t address, void *out, size_t size)
{
    const struct span bytes = elf_bytes_at(kernel_elf(guest->kernel), address);
    if (bytes.size < size)
        return false;
    memcpy(out, bytes.data, size);
    return true;
}

const char *guest_image_string(const struct guest *guest, uint64_t address)
{
    const struct span bytes = elf_bytes_at(kernel_elf(guest->kernel), address);
    return address && bytes.size && memchr(bytes.data, '\0', bytes.size) ? (const char *)bytes.data : NULL;
}

uint64_t guest_image_pointer(const struct guest *guest, uint64_t address)
{
    uint64_t pointer;
    return address && guest_image_read(guest, address, &pointer, sizeof pointer) && pointer
               ? pointer + kernel_slide(guest->kernel)
               : 0;
}
