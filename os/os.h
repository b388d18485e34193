/* The operating systems that vdtrace knows. probes/os.h is the table that each fills in. */
#pragma once

struct dif_dialect;
struct kernel_image;
struct os;

extern const struct os linux_os, bare_os;

/* Never NULL: a kernel that no other recognizes is a bare one. */
const struct os *os_for_image(const struct kernel_image *kernel);

/* Returns what the kernel's OS adds to D. With NULL, before a kernel has been opened, it is what the default one adds.
 */
const struct dif_dialect *os_dialect(const struct kernel_image *kernel);
