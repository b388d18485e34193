/* What a packet from gdb asks for. This is its syntax alone: no number in it has been checked against the machine. */
#pragma once

#include "base/text.h"

enum gdb_verb {
    GDB_UNKNOWN, /* which the protocol answers with an empty packet */
    GDB_MALFORMED,

    GDB_FEATURES,
    GDB_NO_ACKS,
    GDB_WHY_STOPPED,
    GDB_WAS_ATTACHED,
    GDB_OFFSETS,
    GDB_READ_DESCRIPTION, /* in these three, `address` is an offset */
    GDB_READ_PROGRAM_NAME,
    GDB_READ_LIBRARIES,
    GDB_MONITOR,

    GDB_FIRST_THREADS,
    GDB_MORE_THREADS,
    GDB_CURRENT_THREAD,
    GDB_THREAD_INFO,
    GDB_THREAD_IS_ALIVE,
    GDB_CHOOSE_THREAD,
    GDB_CHOOSE_MOVING_THREAD,

    GDB_READ_REGISTERS,
    GDB_READ_REGISTER, /* in these two, `address` is its number */
    GDB_WRITE_REGISTER,
    GDB_WRITE_REGISTERS,
    GDB_READ_MEMORY,
    GDB_WRITE_MEMORY,
    GDB_IS_PHYSICAL,
    GDB_SET_PHYSICAL, /* if `address` is not 0, addresses are physical from now on */

    GDB_INSERT_POINT,
    GDB_REMOVE_POINT,
    GDB_RESUME_ACTIONS,
    GDB_RESUME,
    GDB_RESUME_BACKWARD,
    GDB_DETACH,
    GDB_KILL,
    GDB_KILL_SILENTLY,
};

/* By their numbers in the protocol. */
enum gdb_point_kind {
    GDB_BREAKPOINT,
    GDB_HARDWARE_BREAKPOINT,
    GDB_WATCH_WRITES,
    GDB_WATCH_READS,
    GDB_WATCH_ACCESSES,
};

/* Threads count from 1. */
#define GDB_NO_THREAD 0

struct gdb_request {
    enum gdb_verb verb;
    uint64_t address, size;
    enum gdb_point_kind point;
    uint64_t thread;   /* that is named; in a resumption, the one that steps or runs alone */
    bool steps, alone; /* of a resumption */
    struct text data;  /* decoded */
};

/* The caller frees `data`. */
struct gdb_request gdb_request_parse(struct span payload);
