/*
 * The inside of probes/: what a provider is, and what it may call.
 *
 * Probes are made on demand. When a pattern is matched or enabled, each provider adds the probes that fit it, and
 * the registry does the rest: it keeps every enabling, gives a new probe the clauses of all that match it, and has the
 * provider plant a probe once it has clauses and tracing is armed. So a provider that learns of new code (a module, a
 * library) only has to call probes_provide_enabled.
 *
 *     engine -> site (one address) -> trap -> provider fills a struct firing -> probe_fire -> dif_fire
 *                                                                  clause -> dif_guest.c -> the firing's view
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "probes/firing/firing.h"
#include "probes/os.h"

/* Fixed ids follow from the kernel's image alone. An OS's providers have those in the gaps. The rest go in turn. */
enum {
    FIRST_WATCH_ID = 90,
    FIRST_OS_ID = 100,
    FIRST_PROFILE_ID = 5500,
    FIRST_HIGH_OS_ID = 6000,
    FIRST_FBT_ID = 20000,
    FIRST_DYNAMIC_ID = 10000000,
};

struct probe {
    struct probe_info info;
    struct probes *probes;
    const struct provider *provider;
    struct dif_probe *clauses; /* NULL until it is enabled */
    bool planted;
    uint64_t firings;
    const struct argument_reader *reader; /* made when args[] is first read */

    /* The provider's own. */
    void *data;
    uint64_t number;
};

struct locals_survey;

/* How long before its first firing a probe must be planted, to fire just as if it always had been. */
enum probe_lead {
    LEAD_NONE,
    LEAD_BRIEF,
    LEAD_WHOLE_PAST,    /* it ends what may have begun at any time */
    LEAD_CHANGES_GUEST, /* the guest runs differently with it, so it is planted even if it is never to fire */
};

/* Only `provide` is required. */
struct provider {
    /* Adds at least the probes that the pattern matches, with probe_add. No field of the pattern is NULL. */
    void (*provide)(struct probes *probes, const struct probe_pattern *pattern);
    /* Used in place of pattern_matches, for probes that go by several names. */
    bool (*matches)(const struct probe *probe, const struct probe_pattern *pattern);
    /* Whether it may have probes for the pattern later. */
    bool (*may_provide)(struct probes *probes, const struct probe_pattern *pattern);
    /* `args` arrives zeroed. */
    void (*argument_types)(struct probe *probe, struct probe_args *args);
    /* The same for one function, from a provider whose firings name their `copy`. */
    void (*copy_argument_types)(struct probe *probe, const struct probe_copy *copy, struct probe_args *args);
    /* Names the instructions at which it fires, for the types of `locals`: see source/locals.h. */
    void (*survey)(struct probe *probe, struct locals_survey *survey);
    enum probe_lead (*lead)(const struct probe *probe);

    /* At a probe named `entry`: has the call return this in place of running. Returns why it cannot, or NULL. */
    const char *(*override)(struct firing *firing, uint64_t value);

    /* From now on it fires. What cannot be done is told with probes_warn. */
    void (*plant)(struct probe *probe);
    /* Undoes what `plant` did, but for traps (traps/traps.h), which are removed for it. */
    void (*unplant)(struct probe *probe);
    /* A module was loaded: plants there a probe that is planted already. */
    void (*plant_in_module)(struct probe *probe, struct guest_module *module);
    /* The end of the run, for probes_warn. */
    void (*report)(struct probes *probes);

    /* Its probes are traps in the kernel's text, and are planted anew when the kernel has rewritten that. */
    bool in_kernel_text;
};

/* The providers that need no OS. */
extern const struct provider dtrace_provider, fbt_provider, profile_provider, kinst_provider, line_provider,
    watch_provider;

/* A clause, and the description with which it was enabled. It is kept for the probes that come later. */
struct enabling {
    struct probe_pattern pattern;
    const struct dif_clause *clause;
    size_t matched;
};

/* See probes_wait_until. */
struct probes_window {
    uint64_t since; /* 0 once every firing counts */
    enum probes_opening opening;
    bool is_shut; /* no vCPU has come to that time, and only the probes that need a lead are planted */
    struct vm_timer *timers[VM_MAX_CPUS];
};

struct probes {
    struct probes_config config;
    struct arena arena; /* probes, names and whatever else lives as long */
    struct guest guest;
    struct sites *sites;
    struct starvation *starvation;
    struct locals *locals;
    struct watched_ranges *ranges;
    struct scratch *scratch;       /* for one firing at a time */
    struct guest_module *arriving; /* while it is set, the providers look at this module alone */

    VEC(struct probe *) all; /* in the order of their making */
    size_t settled;          /* how many of them have been given their clauses */
    struct map by_id, by_name;
    uint32_t dynamic_ids;
    struct map core_patterns;      /* the wildcards for which fbt has offered the core's functions */
    const uint8_t *function_index; /* NULL until it is needed */
    VEC(struct enabling) enablings;
    struct map warnings; /* given already */
    struct map strings;  /* see probes_intern */

    struct dif_runtime *runtime;
    uint32_t stop_requests;
    bool between_runs; /* BEGIN, END or a late PANIC is firing */
    struct vm *vm;     /* NULL until attached */
    struct vcpu *cpu;  /* one that stands still now */
    uint64_t init;     /* the bundled init's thread, or 0 */
    bool armed;
    uint64_t first_armed_at; /* VM_NEVER before then */
    struct probes_window window;
    const struct crash *told_crash; /* while its event is passed on */
    struct crash *crash;            /* that has ended the run, or NULL */
    bool panicked;                  /* PANIC has fired */
    bool panic_requested;           /* by a clause of the firing under way */
    uint64_t firings;
};

/* ---- Making probes ---- */

/* An empty pattern matches anything. */
bool pattern_field_matches(const char *pattern, const char *text);
bool pattern_field_is_literal(const char *pattern);
bool pattern_field_matches_all(const char *pattern);
/* With "" for each field that is NULL. */
struct probe_pattern pattern_normalized(const struct probe_pattern *pattern);
bool pattern_matches(const struct probe_pattern *pattern, const struct probe_info *probe);

/*
 * Adds a probe like `model`, of which it reads the info (copying the strings; id 0 takes the next free one), the
 * provider and the provider's own fields. If one of that name exists, it returns that. A new probe gets its clauses,
 * and is planted, when `provide` has returned.
 */
struct probe *probe_add(struct probes *probes, const struct probe *model);
/* The same, quickly, for one that has a fixed id and names that last. probe_sibling does not find it. */
struct probe *probe_add_by_id(struct probes *probes, const struct probe *model);
/* The same if the pattern matches the model; else NULL. */
struct probe *probe_offer(struct probes *probes, const struct probe_pattern *pattern, const struct probe *model);
/* The probe that differs from this one only in its name, if it is planted; else NULL. */
struct probe *probe_sibling(const struct probe *probe, const char *name);
/* A copy that lives as long as the probes, and is shared with equal strings. */
const char *probes_intern(struct probes *probes, const char *string);
/* Runs a provider's `provide` for every enabled pattern, and plants what is new. */
void probes_provide_enabled(struct probes *probes, const struct provider *provider);

/* Plants every enabled probe that is not planted, or takes them all out. */
void probes_plant_all(struct probes *probes);
void probes_unplant_all(struct probes *probes);
/* The kernel has rewritten its text. */
void probes_replant_kernel(struct probes *probes);
/* The module has been loaded: makes and plants its probes that are enabled. */
void probes_add_module(struct probes *probes, struct guest_module *module);

/* As a provider's `plant`: its `plant_in_module` for the module that the probe is named for, if that is loaded. */
void probe_plant_in_own_module(struct probe *probe);

/* Passes an event on, and asks the machine to stop if the event says so. */
void probes_tell(struct probes *probes, enum probes_event event, const char *message);
/* Tells the user at once, and once for each text. */
PRINTF_LIKE(2) void probes_warn(struct probes *probes, const char *format, ...);
/* Advice on a result that is right and whole. Unlike a warning, it does not fail --strict. */
PRINTF_LIKE(2) void probes_hint(struct probes *probes, const char *format, ...);

#define FOR_PROVIDERS(each, probes)                                                                                    \
    for (const struct provider *const *each = (probes)->guest.os->providers; *each; each++)

/* Every hook and timer starts with this. */
static inline void firing_init(struct firing *firing, struct probes *probes, struct vcpu *cpu)
{
    probes->cpu = cpu;
    firing->probes = probes;
    firing->view = view_of(&probes->guest, cpu);
    firing->diversion.is_due = false;
    firing_reset(firing);
}
