/* The facts and the features, on the images of real kernels. */
#include <glob.h>

#include "os/linux/linux.h"
#include "os/os.h"
#include "tests/unit/unit.h"

struct bench {
    struct kernel_image *kernel;
    struct vm_config machine;
    struct probes *probes;
    struct text warnings;
};

static void on_event(void *context, __attribute__((unused)) enum probes_event event, const char *message)
{
    text_printf(context, "%s\n", message);
}

static struct guest *open_bench(struct bench *bench, const char *path)
{
    struct error err;
    *bench = (struct bench){.kernel = kernel_open(path, NULL, &err)};
    assert_non_null(bench->kernel);
    const struct probes_config config = {.kernel = bench->kernel,
                                         .os = os_for_image(bench->kernel),
                                         .machine = &bench->machine,
                                         .context = &bench->warnings,
                                         .event = on_event};
    assert_ptr_equal(config.os, &linux_os);
    bench->probes = probes_create(&config, &err);
    assert_non_null(bench->probes);
    return &bench->probes->guest;
}

static void close_bench(struct bench *bench)
{
    probes_destroy(bench->probes);
    kernel_close(bench->kernel);
    text_free(&bench->warnings);
}

static glob_t find_kernels(void)
{
    AUTO_FREE char *pattern =
        must_asprintf("%s/{share/vdtrace/guest,kernels/*}/boot/vmlinuz", getenv("BUILD") ?: "build");
    glob_t found;
    assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &found), 0);
    return found;
}

UNIT_TEST(every_feature_is_supported_and_no_fact_is_misspelt)
{
    /* These belong to kernels that are older, newer or built otherwise. */
    bool seen[LINUX_FACT_COUNT] = {
        [LINUX_KASAN] = true,
        [LINUX_FN_MUTEX_LOCK_NESTED] = true,
        [LINUX_FN_OLD_INTERRUPT_GATE] = true,
        [LINUX_VMA_NEXT] = true,
        [LINUX_RT_SEMAPHORE] = true,
        [LINUX_MODULE_INIT_MEMORY] = true,
        [LINUX_FN_PAGE_QUEUE_WAIT] = true,
    };
    glob_t kernels = find_kernels();
    for (size_t i = 0; i < kernels.gl_pathc; i++) {
        struct bench bench;
        struct guest *const guest = open_bench(&bench, kernels.gl_pathv[i]);
        for (enum linux_feature feature = 0; feature < LINUX_FEATURE_COUNT; feature++)
            linux_require(guest, feature);
        assert_string_equal(text_string(&bench.warnings), "");
        for (enum linux_fact fact = LINUX_NO_FACT + 1; fact < LINUX_FACT_COUNT; fact++)
            seen[fact] |= linux_has(guest, fact);

        AUTO_TEXT struct text unseen = {0};
        for (enum linux_fact fact = LINUX_NO_FACT + 1; i + 1 == kernels.gl_pathc && fact < LINUX_FACT_COUNT; fact++)
            if (!seen[fact])
                linux_explain_lack(guest, fact, &unseen);
        assert_string_equal(text_string(&unseen), "");
        close_bench(&bench);
    }
    globfree(&kernels);
}

static void remove_fact(struct guest *guest, enum linux_fact fact)
{
    linux_of(guest)->findings[fact] = (struct linux_finding){.looked_up = true};
}

UNIT_TEST(a_missing_fact_refuses_its_features_by_name)
{
    glob_t kernels = find_kernels();
    struct bench bench;
    struct guest *const guest = open_bench(&bench, kernels.gl_pathv[0]);
    remove_fact(guest, LINUX_MOUNT_PARENT);
    remove_fact(guest, LINUX_MUTEX_OWNER);
    remove_fact(guest, LINUX_FN_PAGE_FAULT);
    remove_fact(guest, LINUX_DENTRY_DATA);

    assert_false(linux_require(guest, LINUX_PATHS));
    assert_false(linux_require(guest, LINUX_PATHS));
    assert_false(linux_require(guest, LINUX_MUTEXES));
    assert_false(linux_require(guest, LINUX_USER_PROBES));
    assert_true(linux_require(guest, LINUX_ADDRESS_SPACES));
    assert_false(linux_fact(guest, LINUX_DENTRY_DATA)->found);
    assert_string_equal(
        text_string(&bench.warnings),
        "paths cannot be named: the kernel lacks the member mount.mnt_parent\n"
        "a mutex's state cannot be read: the kernel lacks the member mutex.rtmutex.owner or mutex.owner\n"
        "user programs cannot be probed: the kernel lacks the function handle_mm_fault\n"
        "something that the script reads is not known: the kernel lacks the member dentry.d_fsdata\n");
    close_bench(&bench);
    globfree(&kernels);
}

UNIT_TEST(a_family_of_names_matches_by_prefix_suffix_or_whole)
{
    assert_string_equal(linux_name_in(LINUX_TRACEPOINTS, "__tracepoint_kmalloc"), "kmalloc");
    assert_non_null(linux_name_in(LINUX_LABELS, "__x86_return_thunk"));
    assert_non_null(linux_name_in(LINUX_LABELS, "_stext"));
    assert_null(linux_name_in(LINUX_LABELS, "_stext_helper"));
    assert_null(linux_name_in(LINUX_LABELS, "thunk"));
    AUTO_FREE char *name = linux_name_for(LINUX_CALL_HANDLERS, "read");
    assert_string_equal(name, "__x64_sys_read");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_feature_is_supported_and_no_fact_is_misspelt),
        cmocka_unit_test(a_missing_fact_refuses_its_features_by_name),
        cmocka_unit_test(a_family_of_names_matches_by_prefix_suffix_or_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
