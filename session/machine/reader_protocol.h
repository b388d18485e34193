/*
 * Between the host and the program `reader`, which looks into disks from a throwaway guest. Both are built from this
 * header. The program takes the device of the system's root as its argument, if that is known.
 *
 * It reads requests from stdin, and answers each with a list of members as in symbols/kernel/package.h. The last one
 * is named READER_END, and holds why the request has failed, or nothing.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

#define READER_ALIGNMENT 16
#define READER_END ""

enum reader_question {
    /* What the first disk boots: "kernel", "line", any "initrd"s in their order, and the device "root" if it is known.
     */
    READER_BOOT,
    READER_MODULES, /* `path` is a kernel's release. Each module and modules.builtin has its own path. */
    /* These two give "inode", a struct reader_inode, and then a regular file under its real path. Or else nothing. */
    READER_PATH,  /* `path` starts at the system's root */
    READER_INODE, /* it starts at the top of any file system in which it leads to `inode` */
};

struct reader_inode {
    uint64_t number, size, nanoseconds; /* the last is of its mtime */
};

struct reader_request {
    uint64_t question;
    struct reader_inode inode;
    char path[PATH_MAX];
};

struct reader_member {
    uint64_t path_size, size;
};
