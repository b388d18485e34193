#include "tests/unit/unit.h"

#include "session/options.h"

/* Sets one option in a fresh set. Gives its number, DTRACEOPT_UNSET, or -1 with the cause in `err`. */
static int64_t parse(const char *name, const char *value, enum option_setter setter, struct error *err)
{
    struct options options = {0};
    enum option option;
    const bool set = option_find(name, &option, err) && options_set(&options, option, value, setter, err);
    const int64_t number = set ? option_number(&options, option, DTRACEOPT_UNSET) : -1;
    options_free(&options);
    return number;
}

static void gives(const char *name, const char *value, int64_t number)
{
    struct error err = {0};
    const int64_t got = parse(name, value, SET_BY_USER, &err);
    if (got != number)
        fail_msg("%s=%s gives %jd, not %jd %s", name, value ?: "", (intmax_t)got, (intmax_t)number, err.message);
}

static void refused(const char *name, const char *value, enum option_setter setter, const char *cause)
{
    struct error err = {0};
    if (parse(name, value, setter, &err) != -1 || !strstr(err.message, cause))
        fail_msg("%s=%s is not refused with '%s', but '%s'", name, value ?: "", cause, err.message);
}

UNIT_TEST(values_take_their_units)
{
    gives("bufsize", "100", 100);
    gives("bufsize", "0x10k", 16384);
    gives("bufsize", "4M", 4194304);
    gives("memory", "2GiB", 2147483648);
    gives("switchrate", "10", 100000000);
    gives("switchrate", "4hz", 250000000);
    gives("switchrate", "3ms", 3000000);
    gives("timeout", "2", 2000000000);
    gives("timeout", "1.5s", 1500000000);
    gives("timeout", "0.25m", 15000000000);
    gives("bufpolicy", "Fill", DTRACEOPT_BUFPOLICY_FILL);
    gives("engine", "emu", ENGINE_EMU);
    gives("format", "perfetto", OUTPUT_PERFETTO);
}

UNIT_TEST(a_flag_that_is_off_is_unset_and_a_switch_is_zero)
{
    gives("quiet", NULL, 1);
    gives("quiet", "yes", 1);
    gives("quiet", "off", DTRACEOPT_UNSET);
    gives("lockstep", NULL, 1);
    gives("lockstep", "off", 0);
    gives("temporal", "anything", DTRACEOPT_UNSET);
}

UNIT_TEST(dashes_and_underscores_do_not_count_in_a_name)
{
    gives("from_boot", NULL, 1);
    gives("fromboot", NULL, 1);
    gives("lock-step", NULL, 1);
    refused("from", NULL, SET_BY_USER, "Invalid option name");
    refused("", NULL, SET_BY_USER, "Invalid option name");
}

UNIT_TEST(bad_values_are_refused_with_their_cause)
{
    refused("bufsize", NULL, SET_BY_USER, "needs a size");
    refused("bufsize", "-1", SET_BY_USER, "not '-1'");
    refused("bufsize", "4x", SET_BY_USER, "takes a size");
    refused("bufsize", "9999999999t", SET_BY_USER, "takes a size");
    refused("seed", "99999999999999999999", SET_BY_USER, "takes a whole number");
    refused("cpus", "0", SET_BY_USER, "at least 1");
    refused("cpus", "65", SET_BY_USER, "the limit for cpus is 64");
    refused("timeout", "soon", SET_BY_USER, "takes a duration");
    refused("quiet", "maybe", SET_BY_USER, "takes yes or no");
    refused("engine", "qemu", SET_BY_USER, "auto|kvm|emu");
    refused("kernel", "", SET_BY_USER, "needs a value");
}

UNIT_TEST(a_script_cannot_reach_the_host_or_change_a_running_guest)
{
    static const char *const of_host[] = {"kernel", "share", "disk", "core", "console-log", "cpppath", "libdir"};
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(of_host); i++)
        refused(of_host[i], "x", SET_BY_PRAGMA, "only the command line");
    refused("cpus", "2", SET_AT_RUN_TIME, "tracing is active");
    refused("lockstep", "off", SET_AT_RUN_TIME, "tracing is active");
    assert_int_equal(parse("cpus", "2", SET_BY_PRAGMA, &err), 2);
    assert_int_equal(parse("quiet", NULL, SET_AT_RUN_TIME, &err), 1);
}

UNIT_TEST(an_option_keeps_its_values_and_its_first_setter)
{
    struct options options = {0};
    struct error err;
    assert_null(option_string(&options, OPT_APPEND));
    assert_true(options_set(&options, OPT_APPEND, "one", SET_BY_PRAGMA, &err));
    assert_true(options_set(&options, OPT_APPEND, "two", SET_BY_USER, &err));
    assert_false(options_set(&options, OPT_APPEND, "", SET_BY_USER, &err));
    assert_int_equal(options.values[OPT_APPEND].strings.count, 2);
    assert_string_equal(option_string(&options, OPT_APPEND), "two");
    assert_int_equal(options.values[OPT_APPEND].first_setter, SET_BY_PRAGMA);
    options_free(&options);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_take_their_units),
        cmocka_unit_test(a_flag_that_is_off_is_unset_and_a_switch_is_zero),
        cmocka_unit_test(dashes_and_underscores_do_not_count_in_a_name),
        cmocka_unit_test(bad_values_are_refused_with_their_cause),
        cmocka_unit_test(a_script_cannot_reach_the_host_or_change_a_running_guest),
        cmocka_unit_test(an_option_keeps_its_values_and_its_first_setter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
