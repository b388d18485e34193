/* Patterns and the registry, on a small kernel image with no machine, and with a provider that is defined here. */
#include <unistd.h>

#include "dif/runtime.h"
#include "os/os.h"
#include "probes/provider.h"
#include "tests/unit/symbols/specimen.h"
#include "tests/unit/unit.h"

struct orchard {
    struct kernel_image *kernel;
    struct os os;
    struct probes *probes;
    struct dif_runtime *runtime;
    bool has_plums;      /* the provider has learnt of a further probe */
    struct text planted; /* the functions of the probes that were planted, in order */
};

static const struct provider fruit_provider;

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    static const struct probe_info known[] = {
        {FIRST_OS_ID + 1, "fruit", "tree", "pear", "ripe"},
        {FIRST_OS_ID, "fruit", "tree", "apple", "ripe"},
        {FIRST_OS_ID + 2, "fruit", "bush", "currant", "fallen"},
        {0, "fruit", "tree", "plum", "ripe"},
    };
    const struct orchard *orchard = probes->config.context;
    for (size_t i = 0; i < ARRAY_LEN(known) - !orchard->has_plums; i++)
        probe_offer(probes, pattern, &(struct probe){known[i], .provider = &fruit_provider});
}

static void plant(struct probe *probe)
{
    struct orchard *orchard = probe->probes->config.context;
    text_printf(&orchard->planted, "%s ", probe->info.function);
}

static const struct provider fruit_provider = {.provide = provide, .plant = plant};

static const char *no_reason(struct probes *probes, const struct probe_pattern *pattern)
{
    (void)probes, (void)pattern;
    return NULL;
}

/* Two clauses with the default action. */
static const struct dif_clause clauses[2];

static int set_up(void **state)
{
    static const struct provider *const providers[] = {&fruit_provider, &profile_provider, NULL};
    static const struct vm_config machine;
    struct orchard *orchard = *state = must_calloc(1, sizeof *orchard);
    struct error err;
    AUTO_TEXT struct text image = specimen_kernel(KALLSYMS_REORDERED);
    const struct memory_path file = memory_path_of(span_of(&image));
    orchard->kernel = kernel_open(file.path, NULL, &err);
    close(file.fd);

    orchard->os = bare_os;
    orchard->os.providers = providers;
    orchard->os.why_unmatched = no_reason;
    orchard->probes = probes_create(
        &(struct probes_config){.kernel = orchard->kernel, .os = &orchard->os, .machine = &machine, .context = orchard},
        &err);
    const struct dif_config config = dif_default_config();
    orchard->runtime = dif_runtime_create(&config, probes_guest(orchard->probes));
    probes_set_runtime(orchard->probes, orchard->runtime);
    return !dif_load(orchard->runtime, &(struct dif_program){.clauses = clauses, .clause_count = ARRAY_LEN(clauses)},
                     &err);
}

static int tear_down(void **state)
{
    struct orchard *orchard = *state;
    probes_destroy(orchard->probes);
    dif_runtime_destroy(orchard->runtime);
    kernel_close(orchard->kernel);
    text_free(&orchard->planted);
    free(orchard);
    return 0;
}

#define PATTERN(...) (&(struct probe_pattern){__VA_ARGS__})

static bool list_probe(void *list, const struct probe_info *probe)
{
    text_printf(list, "%s ", *probe->function ? probe->function : probe->name);
    return true;
}

static void assert_lists(void **state, const struct probe_pattern *pattern, const char *expected)
{
    AUTO_TEXT struct text list = {0};
    probes_match(((struct orchard *)*state)->probes, pattern, list_probe, &list);
    assert_string_equal(text_string(&list), expected);
}

static void assert_suggests(void **state, const struct probe_pattern *pattern, const char *expected)
{
    AUTO_TEXT struct text advice = {0};
    probes_suggest(((struct orchard *)*state)->probes, pattern, &advice);
    assert_string_equal(text_string(&advice), expected);
}

UNIT_TEST(fields_are_shell_patterns)
{
    assert_true(pattern_field_matches("", "anything"));
    assert_true(pattern_field_matches("*", ""));
    assert_true(pattern_field_matches("re?d*", "readv"));
    assert_true(pattern_field_matches("[!a-q]ead", "read"));
    assert_true(pattern_field_matches("a\\*", "a*"));
    assert_false(pattern_field_matches("a\\*", "ab"));
    assert_false(pattern_field_matches("read", "readv"));
    assert_false(pattern_field_matches("read?", "read"));
    assert_true(pattern_field_is_literal("tick-1s"));
    assert_false(pattern_field_is_literal("") || pattern_field_is_literal("tick-[12]s"));
    assert_true(pattern_field_matches_all("") && pattern_field_matches_all("**"));
    assert_false(pattern_field_matches_all("*?"));
}

UNIT_TEST(matches_come_once_in_the_order_of_their_ids)
{
    assert_lists(state, PATTERN(.function = "currant"), "currant ");
    assert_lists(state, PATTERN(.provider = "fruit"), "apple pear currant ");
    assert_lists(state, PATTERN(.module = "tree", .function = "*p*"), "apple pear ");
    assert_lists(state, PATTERN(.module = "bush", .name = "ripe"), "");
}

UNIT_TEST(an_id_outweighs_the_fields)
{
    struct probes *probes = ((struct orchard *)*state)->probes;
    assert_null(probes_by_id(probes, FIRST_OS_ID + 1));
    assert_lists(state, PATTERN(.id = FIRST_OS_ID + 1, .function = "apple"), "pear ");
    assert_string_equal(probes_by_id(probes, FIRST_OS_ID + 1)->function, "pear");
}

UNIT_TEST(timers_are_made_on_demand)
{
    assert_lists(state, PATTERN(.name = "tick-7*"), "");
    assert_lists(state, PATTERN(.name = "tick-7sec"), "tick-7sec ");
    assert_lists(state, PATTERN(.name = "tick-7*"), "tick-7sec ");
    assert_lists(state, PATTERN(.name = "profile-200us"), "profile-200us ");
    assert_lists(state, PATTERN(.name = "profile-199us"), "");
    assert_lists(state, PATTERN(.name = "tick-3weeks"), "");
}

UNIT_TEST(enabled_probes_are_planted_once_and_later_ones_too)
{
    struct orchard *orchard = *state;
    struct probes *probes = orchard->probes;
    struct error err;
    size_t matched;
    assert_lists(state, PATTERN(.function = "currant"), "currant ");
    assert_true(probes_enable(probes, PATTERN(.name = "ripe"), &clauses[0], &matched, &err));
    assert_int_equal(matched, 2);
    assert_true(probes_enable(probes, PATTERN(.function = "plum"), &clauses[1], &matched, &err));
    assert_int_equal(matched, 0);
    assert_false(probes_clause_matched(probes, &clauses[1]));
    assert_string_equal(text_string(&orchard->planted), "");

    probes->armed = true; /* probes_arm would need a machine */
    probes_plant_all(probes);
    probes_plant_all(probes);
    assert_string_equal(text_string(&orchard->planted), "pear apple ");

    orchard->has_plums = true;
    probes_provide_enabled(probes, &fruit_provider);
    assert_string_equal(text_string(&orchard->planted), "pear apple plum ");
    assert_true(probes_clause_matched(probes, &clauses[1]));
    assert_string_equal(probes_by_id(probes, FIRST_DYNAMIC_ID)->function, "plum");
    probes->armed = false;
}

UNIT_TEST(a_misspelt_field_gets_a_suggestion)
{
    assert_suggests(state, PATTERN(.provider = "friut", .name = "ripe"), "did you mean fruit:::ripe?");
    assert_suggests(state, PATTERN(.provider = "fruit", .function = "aple"), "did you mean fruit::apple:?");
    assert_suggests(state, PATTERN(.name = "Fallen"), "did you mean fallen?");
    assert_suggests(state, PATTERN(.provider = "fruit", .function = "watermelon"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(fields_are_shell_patterns, set_up, tear_down),
        cmocka_unit_test_setup_teardown(matches_come_once_in_the_order_of_their_ids, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_id_outweighs_the_fields, set_up, tear_down),
        cmocka_unit_test_setup_teardown(timers_are_made_on_demand, set_up, tear_down),
        cmocka_unit_test_setup_teardown(enabled_probes_are_planted_once_and_later_ones_too, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_misspelt_field_gets_a_suggestion, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
