/* What to tell someone whose description matches no probe. */
#include <ctype.h>

#include "probes/code/functions.h"
#include "probes/providers/line.h"

#define MAX_COMPARED 64

/* Insertions, deletions, changes and swaps of neighbours. Case does not count. */
static size_t edit_distance(const char *a, const char *b)
{
    const size_t a_length = strlen(a), b_length = strlen(b);
    if (a_length >= MAX_COMPARED || b_length >= MAX_COMPARED)
        return SIZE_MAX;
    uint8_t cost[MAX_COMPARED][MAX_COMPARED];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            const int changed = cost[i - 1][j - 1] + (tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]));
            cost[i][j] = MIN(changed, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

struct name_search {
    const char *typed;
    size_t offset; /* of the field in a struct probe_info */
    const char *best;
    size_t distance;
};

static bool consider(void *context, const struct probe_info *probe)
{
    struct name_search *const search = context;
    const char *const candidate = *(const char *const *)(const void *)((const char *)probe + search->offset);
    const size_t longer = MAX(strlen(candidate), strlen(search->typed));
    const size_t gap = longer - MIN(strlen(candidate), strlen(search->typed));
    const size_t distance = gap < search->distance ? edit_distance(search->typed, candidate) : SIZE_MAX;
    if (distance < search->distance && *candidate) {
        search->best = candidate;
        search->distance = distance;
    }
    return true;
}

/* Takes one field of the pattern for mistyped. */
static bool mend(struct probes *probes, struct probe_pattern *pattern, const char **field, size_t offset)
{
    struct name_search search = {*field, offset, .distance = 2 + MIN(strlen(*field) / 5, 2)};
    if (!pattern_field_is_literal(*field))
        return false;
    *field = "";
    probes_match(probes, pattern, consider, &search);
    *field = search.best ?: search.typed;
    return search.best != NULL;
}

static bool is_inlined(struct probes *probes, const char *function)
{
    const struct symtab *const copies = kernel_inlined_copies(probes->guest.kernel);
    return copies && symtab_address(copies, function);
}

static const char *foreign_advice(struct probes *probes, const struct probe_pattern *pattern)
{
    return probes->guest.os->foreign_advice ? probes->guest.os->foreign_advice(probes, pattern) : NULL;
}

const char *probes_successor(struct probes *probes, const struct probe_pattern *pattern)
{
    const struct probe_pattern normal = pattern_normalized(pattern);
    return probes->guest.os->successor ? probes->guest.os->successor(&normal) : NULL;
}

void probes_pass_over(struct probes *probes, const struct probe_pattern *pattern)
{
    const struct probe_pattern normal = pattern_normalized(pattern);
    const char *const advice = foreign_advice(probes, &normal);
    if (advice)
        probes_hint(probes, "%s", advice);
}

static const char *known_cause(struct probes *probes, const struct probe_pattern *pattern)
{
    if (starts_with(pattern->name, "tick-") || starts_with(pattern->name, "profile-"))
        return "a timer is named like tick-1s or profile-997, and has a period of at least 200us";
    const bool anywhere = streq(pattern->provider, "fbt") || streq(pattern->provider, "kinst");
    if (streq(pattern->name, "inline") && !kernel_inlined_copies(probes->guest.kernel))
        return "inline probes need the kernel's DWARF: name it with --debuginfo";
    if (anywhere && is_inlined(probes, pattern->function) && !streq(pattern->name, "inline") &&
        !symtab_address(probes->guest.symbols, pattern->function))
        return "that function is only ever inlined: its copies have the fbt probe named inline";
    if (streq(pattern->provider, "kinst") && !*pattern->function)
        return "kinst needs a function, as in kinst::vfs_read:";
    return line_why_unmatched(probes, pattern) ?: probes->guest.os->why_unmatched(probes, pattern);
}

bool probes_suggest(struct probes *probes, const struct probe_pattern *pattern, struct text *out)
{
    struct probe_pattern near = pattern_normalized(pattern);
    if (near.id)
        return false;
    const char *const cause = foreign_advice(probes, &near) ?: known_cause(probes, &near);
    if (cause) {
        text_puts(out, cause);
        return true;
    }
    if (!mend(probes, &near, &near.provider, offsetof(struct probe_info, provider)) &&
        !mend(probes, &near, &near.name, offsetof(struct probe_info, name)) &&
        (streq(near.provider, "kinst") || !mend(probes, &near, &near.function, offsetof(struct probe_info, function))))
        return false;
    if (*near.provider || *near.module || *near.function)
        text_printf(out, "did you mean %s:%s:%s:%s?", near.provider, near.module, near.function, near.name);
    else
        text_printf(out, "did you mean %s?", near.name);
    return true;
}
