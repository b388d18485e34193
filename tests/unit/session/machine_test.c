/* What a machine does before it has a guest: its configuration, its commands, and its console. */
#include "tests/unit/unit.h"

#include "os/os.h"
#include "session/machine/environment.h"
#include "session/machine/machine.h"

static void print(struct machine_console *console, const char *text)
{
    for (; *text; text++)
        console_append(console, text, 1);
}

UNIT_TEST(the_console_notices_a_phrase_that_comes_byte_by_byte)
{
    struct machine_console console = {.phrases = linux_os.console}, unknown = {0};
    print(&console, "Memory cgroup out of memory: Killed process 7\nsysrq: Emergency Sync\n");
    assert_true(!console.out_of_memory && console.sync_begun && !console.sync_done);
    print(&console, "Out of memory: Killed process 8\n");
    assert_true(console.out_of_memory);
    print(&unknown, "Out of memory: Killed process 8\n");
    assert_false(unknown.out_of_memory);
    console_free(&console);
    console_free(&unknown);
}

UNIT_TEST(an_oops_is_quoted_whole_and_once_with_its_controls_escaped)
{
    struct machine_console console = {.phrases = linux_os.console};
    AUTO_TEXT struct text last = {0}, oops = {0}, after = {0};
    print(&console, "calm\r\nBUG: first\r\n\033[2J\r\nend\r\n");
    console_quote_last(&console, 1, &last);
    console_quote_oops(&console, &oops);
    console_quote_last(&console, 1, &after);
    assert_string_equal(text_string(&oops), "\n    BUG: first\n    \\x1b[2J\n    end");
    assert_string_equal(text_string(&last), text_string(&oops));
    assert_string_equal(text_string(&after), "\n    end");
    console_free(&console);
}

UNIT_TEST(commands_get_their_pids_in_order_and_are_copied)
{
    const struct options options = {0};
    struct machine machine;
    char word[] = "true";
    machine_init(&machine, &options);
    assert_int_equal(machine_add_command(&machine, (const char *[]){word, NULL}), 1000);
    word[0] = 'x';
    assert_int_equal(machine_add_command(&machine, (const char *[]){word, NULL}), 1001);
    assert_string_equal(machine.commands.items[0].argv[0], "true");
    machine_deinit(&machine);
}

UNIT_TEST(a_seed_chooses_the_emulator)
{
    struct options options = {0};
    struct machine machine;
    struct text note = {0};
    struct error err;
    machine_init(&machine, &options);
    machine.config.engine = VM_ENGINE_KVM;
    assert_true(options_set(&options, OPT_SEED, "1", SET_BY_USER, &err) &&
                machine_choose_engine(&machine, &note, &err));
    assert_true(machine.config.engine == VM_ENGINE_EMU && note.length == 0);
    assert_true(options_set(&options, OPT_ENGINE, "kvm", SET_BY_USER, &err));
    assert_false(machine_choose_engine(&machine, &note, &err));
    assert_non_null(strstr(err.message, "--seed needs the emulator"));
    machine_deinit(&machine);
}

UNIT_TEST(the_environment_takes_the_last_value_and_only_named_variables_of_the_host)
{
    static const char *const settings[] = {"HOME=/a", "HOME=/b", "PASSED", "ABSENT"};
    struct options options = {0};
    struct arena arena = {0};
    struct vm_config config = {0};
    struct error err;
    setenv("PASSED", "yes", true);
    setenv("PRIVATE", "no", true);
    unsetenv("ABSENT");
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        assert_true(options_set(&options, OPT_ENV, settings[i], SET_BY_USER, &err));
    assert_true(environment_configure(&arena, &options, &config, &err));
    assert_string_equal(vm_config_getenv(&config, "HOME"), "/b");
    assert_string_equal(vm_config_getenv(&config, "PASSED"), "yes");
    assert_null(vm_config_getenv(&config, "PRIVATE"));
    assert_null(vm_config_getenv(&config, "ABSENT"));
    assert_string_equal(config.working_dir, "/");
    arena_free(&arena);
    options_free(&options);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_console_notices_a_phrase_that_comes_byte_by_byte),
        cmocka_unit_test(an_oops_is_quoted_whole_and_once_with_its_controls_escaped),
        cmocka_unit_test(commands_get_their_pids_in_order_and_are_copied),
        cmocka_unit_test(a_seed_chooses_the_emulator),
        cmocka_unit_test(the_environment_takes_the_last_value_and_only_named_variables_of_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
