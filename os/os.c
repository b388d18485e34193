#include "os/os.h"

#include "probes/os.h"

const struct os *os_for_image(const struct kernel_image *kernel)
{
    static const struct os *const known[] = {&linux_os};
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (known[i]->recognizes(kernel))
            return known[i];
    return &bare_os;
}

const struct dif_dialect *os_dialect(const struct kernel_image *kernel)
{
    return (kernel ? os_for_image(kernel) : &linux_os)->dialect;
}
