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
    bool signal; /* the next frame was interrupted, so its address is not a return address */
};

/* Which of the formats a kernel's entries have. `flags` names the layout of their last byte, oldest first. */
struct orc_format {
    enum {
        ORC_FLAGS_END,
        ORC_FLAGS_SIGNAL_END,
        ORC_FLAGS_WIDE_TYPE
    } flags;
    bool has_ax; /* the newer numbering of the registers, which starts with ax */
};

#define ORC_ENTRY_SIZE 6

/*
 * The table of a kernel or a module. A module's is a copy of its sorted arrays from the guest, in its kernel's format.
 */
struct orc_table {
    struct span ips; /* 32-bit offsets, each from its own address */
    uint64_t ips_address;
    struct span entries;
    struct orc_format format;
};

size_t orc_count(const struct orc_table *table);
/* A rule holds from its address to that of the next. */
uint64_t orc_address_at(const struct orc_table *table, size_t index);
struct orc_rule orc_rule_at(const struct orc_table *table, size_t index);

/* Finds the rule for an instruction. The caller checks that `address` is in the text that the table describes. */
bool orc_find(const struct orc_table *table, uint64_t address, struct orc_rule *rule);
/* Infers the format from the entries themselves. */
struct orc_format orc_detect_format(struct span entries);

/*
 * Older kernels leave the table in the linker's order, and sort it as they boot. If this one is not sorted, it is given
 * a sorted copy of its bytes, which the caller frees. Otherwise this returns NULL.
 */
void *orc_sort(struct orc_table *table);
