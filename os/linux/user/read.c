/* A page that a process has not touched yet is read from where the kernel would take it. */
#include "os/linux/user/process.h"
#include "os/linux/user/user.h"

static bool read_file_page(struct user *user, const struct mm_view *space, const struct mm_mapping *mapping,
                           uint64_t address, uint8_t *out, size_t size)
{
    const struct mapped_file file = mm_file(space, mapping->file);
    const uint64_t offset = mapping->offset + (address - mapping->start);
    return align_down(offset, VM_PAGE_SIZE) < file.size &&
           objects_read_file(&user->objects, space, &file, offset, out, size);
}

/* The bytes lie in one page. */
static bool read_untouched(struct firing *firing, uint64_t address, uint8_t *out, size_t size)
{
    struct user *user = user_of(firing->probes);
    struct mm_view space;
    struct mm_mapping mapping;
    if (is_kernel_address(address) || !mm_view_init(&space, &firing->view) ||
        !mm_mapping_at(&space, address, &mapping) || !(mapping.flags & (MAPPING_READ | MAPPING_WRITE)) ||
        mapping.flags & MAPPING_USERFAULT || mm_page_state(&space, address) != PAGE_UNTOUCHED)
        return false;
    if (!mapping.anonymous)
        return mapping.file && read_file_page(user, &space, &mapping, address, out, size);
    memset(out, 0, size);
    return true;
}

size_t user_read(struct firing *firing, uint64_t address, void *out, size_t size)
{
    uint8_t *bytes = out;
    size_t done = view_read(&firing->view, address, out, size);
    while (done < size) {
        const size_t part = MIN(size - done, VM_PAGE_SIZE - (address + done) % VM_PAGE_SIZE);
        if (!read_untouched(firing, address + done, bytes + done, part))
            break;
        done += part;
        done += view_read(&firing->view, address + done, bytes + done, size - done);
    }
    return done;
}
