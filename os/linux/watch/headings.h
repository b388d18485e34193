/* The first lines of the kernel's reports of its own bugs, known by their formats for printk. */
#pragma once

#include "base/text.h"

enum report_end {
    END_AT_ONCE,    /* the heading is all, or nothing is known of what follows */
    END_AFTER_DUMP, /* with the stack that it prints */
    END_AT_RULE,    /* with a line of equals signs */
    END_OF_OOPS,    /* when the task is killed */
};

struct report_heading {
    const char *start; /* of the format, after its level and any prefixes of subsystems */
    enum report_end end;
    bool at_fault;     /* an exception or an interrupt has stopped the code that it is about */
    const char *title; /* or NULL for the message's first words */
    bool needs_rule;   /* only after a line of equals signs, since harmless messages start the same way */
    bool is_weak;      /* it may also be a later line of another report */
};

/* Returns NULL if the message starts no report. */
const struct report_heading *heading_find(const char *format, bool follows_rule);
bool heading_is_rule(const char *format);
/* Whether a report that was to have a stack says with this that it has none. */
bool heading_is_withdrawal(const char *format);
/* Whether a panic with this format is only the kernel's answer to the report before it. */
bool heading_is_echo(const char *format);

/* Appends what the message says of the kind of bug, without addresses, pids and the like. */
void heading_put_title(const struct report_heading *heading, const char *message, struct text *title);
