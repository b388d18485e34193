/*
 * The protocol between the bundled init and the machine. Both are built from this header.
 *
 * Init fills in a message and writes its virtual address, which is under 4G, to CHANNEL_PORT. The answer is there
 * when that instruction ends. This needs no driver, and takes no guest time. If a page of the message is not mapped
 * and writable, the machine leaves it alone, and init touches the pages and asks again.
 *
 * When the machine has a job for init, it sends a byte on the second serial port.
 */
#pragma once

#include <stdint.h>

#define CHANNEL_PORT 0x100
#define CHANNEL_DATA_SIZE (64 * 1024)
#define CHANNEL_MAX_COMMANDS 256
#define CHANNEL_FIRST_PID 1000
#define CHANNEL_UNANSWERED INT32_MIN

/* Starts a console line on which init says why it cannot use the channel. */
#define INIT_CONSOLE_PREFIX "vdtrace init: "

/* What init can ask. Where data or an answer is "strings", they follow one another, each ending in a NUL. */
enum channel_request {
    CHANNEL_GET_NEEDS = 1, /* result: enum boot_needs */
    CHANNEL_READY,         /* the machine may be saved here */
    CHANNEL_GET_PLAN,      /* answer: struct channel_plan */
    CHANNEL_SET_UP,        /* argument: the address of the first command's execve instruction */
    CHANNEL_OUTPUT,        /* argument: 1 or 2, or 3 or 4 for a script's; data: for that stream */
    CHANNEL_GET_INPUT,     /* answer: stdin; result: as from hooks.input */
    CHANNEL_EXITED,        /* argument: a command's pid, or 0 for a script; data: an int32_t wait status */
    CHANNEL_COMMANDS_DONE, /* all have exited, and their output is sent */
    CHANNEL_GET_JOB,       /* argument: whether a script still runs; result: enum channel_job */
    CHANNEL_FIND_MODULE,   /* data: a name; answer: strings for its name and its dependencies; result: size or -1 */
    CHANNEL_READ_MODULE,   /* data: a name; argument: an offset; answer: the bytes there */
    CHANNEL_FLUSHED,       /* JOB_FLUSH is done */
    CHANNEL_FAIL,          /* data: a message for the user */
};

enum channel_job {
    JOB_NONE,
    JOB_SCRIPT, /* answer: a string for the shell */
    JOB_FLUSH,  /* end every process, and write out all that the kernel holds for disks and shares */
};

struct channel_header {
    uint32_t request;
    uint32_t argument;
    uint32_t size; /* of the data, and then of the answer that replaces it */
    int32_t result;
};

struct channel_message {
    struct channel_header header;
    char data[CHANNEL_DATA_SIZE];
};

/* This is all that init learns before CHANNEL_READY, so each flag must follow from the boot cache's key. */
enum boot_needs {
    NEED_SHARES = 1 << 0,
    NEED_OVERLAY = 1 << 1,
    NEED_DISKS = 1 << 2,
    NEED_ROOT = 1 << 3,   /* hand over to the system that root= names */
    NEED_SETTLE = 1 << 4, /* idle time is free: let the boot's delayed work finish first */
};

enum plan_flags {
    PLAN_HOST_ROOT = 1 << 0,
    PLAN_INPUT = 1 << 1,
    PLAN_SHELL = 1 << 2,
    PLAN_SYNC = 1 << 3, /* what the commands write reaches the host, once it is flushed */
};

/*
 * What init is to run. These strings follow the struct: the working directory; the environment; for each share its path
 * and "ro" or "rw"; and each command. The environment and each command are lists: the number of words, in decimal, and
 * then the words.
 */
struct channel_plan {
    uint64_t entropy[4];
    uint64_t walltime; /* nanoseconds */
    uint32_t delay;    /* nanoseconds before the commands start, which moves them against the timer tick */
    uint32_t flags;
    uint32_t share_count, command_count;
};
