/* Linux's ORC unwind tables. The entries' format has changed several times; a rule is the same for all of them. */
#pragma once

#include "base/util.h"

enum orc_base {
    ORC_BASE_UNDEFINED,
    ORC_BASE_PREVIOUS_SP,
    ORC_BASE_AX,
    ORC_BASE_DX,
    ORC_BASE_DI,
    ORC_BASE_BP,
    ORC_BASE_SP,
    ORC_BASE_R10,
    ORC_BASE_R13,
    ORC_BASE_BP_INDIRECT, /* *(bp + offset) */
    ORC_BASE_SP_INDIRECT, /* *sp + offset */
};

enum orc_frame {
    ORC_FRAME_UNDEFINED,
    ORC_FRAME_END,          /* of the stack */
    ORC_FRAME_CALL,         /* the return address is just below the previous sp */
    ORC_FRAME_REGS,         /* a struct pt_regs is at the previous sp */
    ORC_FRAME_REGS_PARTIAL, /* an iret frame is at the previous sp */
};

struct orc_rule {
    enum orc_frame frame;
    enum orc_base sp_base, bp_base; /* bp is saved at bp_base + bp_offset, or is unchanged if that is undefined */
    int32_t sp_offset, bp_offset;
    bool signal; /* the next frame was interrupted: look its address up as it is, not less one */
};

struct orc_format {
    enum {
        ORC_FLAGS_END,
        ORC_FLAGS_SIGNAL_END,
        ORC_FLAGS_WIDE_TYPE
    } flags;
    bool has_ax; /* the registers are numbered anew */
};

#define ORC_ENTRY_SIZE 6

/* A module's table is this too: copies of its sorted arrays from the guest, with the kernel's format. */
struct orc_table {
    struct span ips; /* 32-bit offsets, each from its own address */
    uint64_t ips_address;
    struct span entries;
    struct orc_format format;
};

/* The caller checks that `address` is in the text that the table describes. */
bool orc_find(const struct orc_table *table, uint64_t address, struct orc_rule *rule);
struct orc_format orc_detect_format(struct span entries);
