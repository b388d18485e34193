/*
 * The protocol between the bundled init and the machine. Both are built from this header.
 *
 * Init fills in a message and writes its virtual address, which is under 4G, to CHANNEL_PORT. The answer is there
 * when that instruction ends. This needs no driver, and takes no guest time. If a page of the message is not mapped
 * and writable, the machine leaves it alone, and init touches the pages and asks again.
 *
 * When the machine has a job for init, it sends a byte on the second serial port.
 *
 * In a system with an init of its own, ours leaves a *helper* behind, which takes its place here. For each party
 * (vmm/party.h) init forks an *attendant*, which does init's work for that party alone. It has its party's number in
 * each message, and init passes the doorbell on to it as SIGUSR1.
 */
#pragma once

#include <stdint.h>

#define CHANNEL_PORT 0x100
#define CHANNEL_DATA_SIZE (64 * 1024)
#define CHANNEL_MAX_COMMANDS 256
#define CHANNEL_FIRST_PID 1000
#define CHANNEL_HELPER_PID 29999
#define CHANNEL_UNANSWERED INT32_MIN
#define CHANNEL_LATER 1 /* the result of an attendant's CHANNEL_OUTPUT that it has to send again */

/* The name of init's file in an initramfs that has an /init of its own. */
#define INIT_BESIDE_INITRD "vdtrace"
/* Starts a console line on which init says why it cannot use the channel. */
#define INIT_CONSOLE_PREFIX "vdtrace init: "

/* What init can ask. Where data or an answer is "strings", they follow one another, each ending in a NUL. */
enum channel_request {
    CHANNEL_GET_NEEDS = 1, /* result: enum boot_needs */
    CHANNEL_READY,         /* the machine may be saved here */
    CHANNEL_GET_PLAN,      /* argument: an attendant's pid; answer: struct channel_plan */
    CHANNEL_SET_UP,        /* argument: the address of the first command's execve instruction */
    CHANNEL_OUTPUT,        /* argument: 1 or 2, or 3 or 4 for a script's; data: for that stream */
    CHANNEL_GET_INPUT,     /* answer: stdin; result: as from hooks.input */
    CHANNEL_EXITED,        /* argument: a command's pid, or 0 for a script; data: an int32_t wait status */
    CHANNEL_COMMANDS_DONE, /* all have exited, and their output is sent */
    CHANNEL_GET_JOB,       /* argument: whether a script still runs; result: enum channel_job */
    CHANNEL_FIND_MODULE,   /* data: a name; answer: strings for its name and its dependencies; result: size or -1 */
    CHANNEL_READ_MODULE,   /* data: a name; argument: an offset; answer: the bytes there */
    CHANNEL_FLUSHED,       /* JOB_FLUSH is done */
    CHANNEL_JOB_DONE,      /* argument: the pid that JOB_COMMAND has given; or JOB_COPY is done */
    CHANNEL_REAPED,        /* argument: a pid that may have been an attendant's */
    CHANNEL_FAIL,          /* data: a message for the user */
};

enum channel_job {
    JOB_NONE,
    JOB_SCRIPT, /* answer: a string for the shell */
    JOB_FLUSH,  /* end every process, and write out all that the kernel holds for disks and shares */
    JOB_ATTEND, /* answer: the uint32_t number of a party, for which to fork an attendant */
    JOB_WAKE,   /* answer: the uint32_t pid of an attendant that has jobs */
    /* The rest are for an attendant. */
    JOB_COMMAND, /* answer: a list of words. Fork it, and have it wait. */
    JOB_START,   /* let the commands run */
    JOB_COPY,    /* answer: some struct channel_page. Give each process a copy of its own of that page. */
    JOB_LEAVE,   /* end the commands that still run, and exit */
};

struct channel_page {
    uint64_t pid, address;
};

struct channel_header {
    uint32_t request;
    uint32_t argument;
    uint32_t size; /* of the data, and then of the answer that replaces it */
    int32_t result;
    uint64_t party; /* 0 for init */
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
    NEED_INITRD = 1 << 5, /* hand over to the initramfs's own init */
    NEED_HELPER = 1 << 6,
    NEED_CARD = 1 << 7,
};

enum plan_flags {
    PLAN_HOST_ROOT = 1 << 0,
    PLAN_INPUT = 1 << 1,
    PLAN_SHELL = 1 << 2,
    PLAN_SYNC = 1 << 3, /* what the commands write reaches the host, once it is flushed */
    PLAN_PARTIES = 1 << 4,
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
    uint64_t first_pid;
};
