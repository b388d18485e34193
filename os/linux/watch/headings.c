#include "os/linux/watch/headings.h"

#include <ctype.h>

#define LEVEL_MARK '\001'
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The first that fits counts. */
static const struct report_heading headings[] = {
    {"BUG: KASAN: ", .end = END_AT_RULE},
    {"BUG: KCSAN: ", .end = END_AT_RULE},
    {"BUG: KMSAN: ", .end = END_AT_RULE},
    {"BUG: KFENCE: ", END_AT_RULE, .at_fault = true},
    {"UBSAN: %s in ", .end = END_AFTER_DUMP},

    {"BUG: kernel NULL pointer dereference", END_OF_OOPS, .at_fault = true},
    {"BUG: unable to handle ", END_OF_OOPS, .at_fault = true},
    {"BUG: stack guard page was hit", END_OF_OOPS, .at_fault = true},
    {"BUG: %s stack guard page was hit", END_OF_OOPS, .at_fault = true},
    {"kernel BUG at ", END_OF_OOPS, true, .title = "kernel BUG"},
    {"Kernel BUG at ", END_OF_OOPS, true, .title = "kernel BUG"},
    {"CFI failure at ", END_OF_OOPS, .at_fault = true},
    {"%s: %04lx [#%d]", END_OF_OOPS, true, .is_weak = true},

    {"WARNING: CPU: %d PID: %d at ", END_AFTER_DUMP, .title = "WARNING"},
    {"WARNING: %s:%d at %pS", END_AFTER_DUMP, .title = "WARNING"},
    {"WARNING: at %pS", END_AFTER_DUMP, .title = "WARNING"},

    {"INFO: task %s:%d blocked for more ", END_AFTER_DUMP, .title = "INFO: task hung"},
    {"INFO: task %s:%d blocked%s for more ", END_AFTER_DUMP, .title = "INFO: task hung"},
    {"BUG: soft lockup ", END_AFTER_DUMP, .at_fault = true},
    {"Watchdog detected hard LOCKUP", END_AFTER_DUMP, true, .title = "BUG: hard lockup"},
    {"INFO: %s self-detected stall", END_AFTER_DUMP, true, .title = "INFO: rcu detected stall"},
    {"INFO: %s detected stalls on ", END_AFTER_DUMP, .title = "INFO: rcu detected stall"},
    {"INFO: %s detected expedited stalls on ", END_AFTER_DUMP, .title = "INFO: rcu detected expedited stall"},

    /* Those of lockdep, and of the other checks of locks. */
    {"WARNING: %s/%d still has locks held", END_AFTER_DUMP, .title = "WARNING: locks are still held"},
    {"WARNING: lock held when returning to user space", .end = END_AT_ONCE},
    {"WARNING: ", END_AFTER_DUMP, .needs_rule = true},
    {"[ BUG: Invalid wait context ]", END_AFTER_DUMP, .title = "BUG: Invalid wait context"},
    {"INFO: trying to register non-static key", .end = END_AFTER_DUMP},
    {"turning off the locking correctness validator", END_AFTER_DUMP, .title = "BUG: lockdep has turned itself off",
     .is_weak = true},
    {"BUG: sleeping function called from invalid context", .end = END_AFTER_DUMP},
    {"BUG: scheduling while atomic", .end = END_AFTER_DUMP},
    {"BUG: spinlock %s on ", .end = END_AFTER_DUMP},
    {"BUG: using %s%s() in preemptible", END_AFTER_DUMP, .title = "BUG: per-CPU data used in preemptible code"},

    {"BUG: Bad page ", .end = END_AFTER_DUMP},
    {"BUG: ", .end = END_AT_ONCE},
    {"BUG %s (%s): ", END_AFTER_DUMP, .title = "BUG: corrupted slab"},
};

static const char *without_level(const char *format)
{
    while (format[0] == LEVEL_MARK && format[1])
        format += 2;
    return format + strspn(format, "\n");
}

/* Goes past one prefix such as "rcu: " or "CPU%u: ". Returns NULL if there is none. */
static const char *past_prefix(const char *text)
{
    const size_t length = strcspn(text, " ");
    return length > 1 && text[length - 1] == ':' && text[length] ? text + length + 1 : NULL;
}

static bool has_words(const char *format, const char *start)
{
    for (const char *text = without_level(format); text; text = past_prefix(text))
        if (starts_with(text, start))
            return true;
    return false;
}

const struct report_heading *heading_find(const char *format, bool follows_rule)
{
    for (size_t i = 0; i < ARRAY_LEN(headings); i++)
        if ((follows_rule || !headings[i].needs_rule) && has_words(format, headings[i].start))
            return &headings[i];
    return NULL;
}

bool heading_is_rule(const char *format)
{
    return starts_with(without_level(format), "==========");
}

bool heading_is_withdrawal(const char *format)
{
    return has_words(format, "INFO: Stall ended") || has_words(format, "INFO: Expedited stall ended");
}

bool heading_is_echo(const char *format)
{
    static const char *const echoes[] = {"Fatal exception", "panic_on_warn set", "panic_on_taint set", "kasan.fault=",
                                         "hung_task: ",     "softlockup: ",      "RCU Stall",          "warn_limit"};
    for (size_t i = 0; i < ARRAY_LEN(echoes); i++)
        if (strstr(format, echoes[i]))
            return true;
    return false;
}

/* Returns the length of a tag such as "BUG: " or "KASAN: " at the start of the text, or 0. */
static size_t tag_length(const char *text)
{
    const size_t length = strspn(text, UPPER_CASE);
    return length && starts_with(text + length, ": ") ? length + strlen(": ") : 0;
}

void heading_put_title(const struct report_heading *heading, const char *message, struct text *title)
{
    static const char *const details[] = {", ", ": ", " at ", " in ", " for address", " on CPU", " - ", "!", ". "};
    if (heading->title) {
        text_puts(title, heading->title);
        return;
    }
    /* A subsystem's prefix goes, and so does the "BUG: " before a sanitizer's name. */
    const char *start = without_level(message);
    while (past_prefix(start) && (tag_length(start) ? tag_length(past_prefix(start)) : !isdigit(*past_prefix(start))))
        start = past_prefix(start);
    size_t length = strlen(start);
    for (size_t i = 0; i < ARRAY_LEN(details); i++) {
        const char *const detail = strstr(start + tag_length(start), details[i]);
        length = detail ? MIN(length, (size_t)(detail - start)) : length;
    }
    text_append(title, start, length - (length && start[length - 1] == '.'));
}
