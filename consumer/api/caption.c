/* What a picture says about its run: the commands and the probes, and what its weights count. */
#include "consumer/api/handle.h"
#include "dif/aggregator.h"
#include "dif/record.h"

static bool is_timer(const struct dif_probe_pattern *pattern)
{
    return streq(pattern->provider, "profile") || starts_with(pattern->name, "profile-") ||
           starts_with(pattern->name, "tick-");
}

/* NULL for an action that gives nothing a weight. A sum is known only by its aggregation's name. */
static const char *unit_of(const struct dif_clause *clause, const struct dif_action *action)
{
    const char *const firings = is_timer(&clause->pattern) ? "samples" : "events";
    if (action->kind != DIF_ACT_AGGREGATE)
        return action->kind == DIF_ACT_TRACE && dif_is_stack(action->arguments->type.kind) ? firings : NULL;
    const struct dif_aggregation *const aggregation = action->aggregations[0];
    return aggregation->function == DIF_AGG_COUNT ? firings
           : *aggregation->name                   ? aggregation->name
                                                  : dif_aggregator_name(aggregation->function);
}

/* Adds to a list with commas. */
static void add_once(struct text *list, const char *item)
{
    AUTO_FREE char *padded = must_asprintf(", %s, ", text_string(list)), *wanted = must_asprintf(", %s, ", item);
    if (!strstr(padded, wanted))
        text_printf(list, "%s%s", list->length ? ", " : "", item);
}

static void survey_clause(const struct dif_clause *clause, struct text *probes, struct text *units)
{
    const struct dif_probe_pattern *const at = &clause->pattern;
    AUTO_FREE char *description = must_asprintf("%s:%s:%s:%s", at->provider, at->module, at->function, at->name);
    for (size_t i = 0; i < clause->action_count; i++) {
        const char *const unit = unit_of(clause, &clause->actions[i]);
        if (unit) {
            add_once(probes, description + strspn(description, ":"));
            add_once(units, unit);
        }
    }
}

void api_caption(void *context, struct text *title, struct text *unit)
{
    const dtrace_hdl_t *const dtp = context;
    AUTO_TEXT struct text probes = {0}, units = {0}, commands = {0};
    VEC_FOREACH (program, &dtp->session.programs)
        for (size_t i = 0; i < program->compiled->clause_count; i++)
            survey_clause(&program->compiled->clauses[i], &probes, &units);
    VEC_FOREACH (process, &dtp->session.processes)
        add_once(&commands, CONTAINER_OF(*process, struct ps_prochandle, process)->title);

    const char *const given = option_string(&dtp->options, OPT_TITLE);
    if (given)
        text_puts(title, given);
    else
        text_printf(title, "%s%s%s", text_string(&probes), commands.length ? " in " : "", text_string(&commands));
    text_puts(unit, option_string(&dtp->options, OPT_UNIT) ?: text_string(&units));
}
