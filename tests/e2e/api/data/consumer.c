/* A consumer as one would write it for libdtrace. It prints what it sees, for the test to compare. */
#include <dtrace.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(dtp, condition) check(dtp, condition, #condition)

static void check(dtrace_hdl_t *dtp, int holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", condition, dtrace_errmsg(dtp, dtp ? dtrace_errno(dtp) : 0));
    exit(1);
}

static dtrace_hdl_t *open_handle(void)
{
    int error;
    dtrace_hdl_t *const dtp = dtrace_open(DTRACE_VERSION, 0, &error);
    CHECK(dtp, dtp != NULL);
    CHECK(dtp, dtrace_setopt(dtp, "engine", "emu") == 0);
    return dtp;
}

static void run(dtrace_hdl_t *dtp, const char *source)
{
    dtrace_prog_t *const program = dtrace_program_strcompile(dtp, source, DTRACE_PROBESPEC_NAME, 0, 0, NULL);
    CHECK(dtp, program && dtrace_program_exec(dtp, program, NULL) == 0 && dtrace_go(dtp) == 0);
}

static void work_to_the_end(dtrace_hdl_t *dtp, FILE *out, dtrace_consume_probe_f *probe, dtrace_consume_rec_f *record)
{
    dtrace_workstatus_t status;
    do {
        dtrace_sleep(dtp);
        status = dtrace_work(dtp, out, probe, record, NULL);
    } while (status == DTRACE_WORKSTATUS_OKAY);
    CHECK(dtp, status == DTRACE_WORKSTATUS_DONE);
}

static int print_probe(__attribute__((unused)) dtrace_hdl_t *dtp, const dtrace_probedesc_t *probe,
                       __attribute__((unused)) void *arg)
{
    printf("probe %s:%s:%s:%s\n", probe->dtpd_provider, probe->dtpd_mod, probe->dtpd_func, probe->dtpd_name);
    return 0;
}

static void before_the_guest(void)
{
    int error;
    CHECK(NULL, dtrace_open(DTRACE_VERSION + 1, 0, &error) == NULL);
    puts(dtrace_errmsg(NULL, error));

    dtrace_hdl_t *const dtp = open_handle();
    dtrace_optval_t size;
    CHECK(dtp, dtrace_setopt(dtp, "bufsize", "4m") == 0 && dtrace_getopt(dtp, "bufsize", &size) == 0);
    printf("bufsize %" PRId64 "\n", size);
    CHECK(dtp, dtrace_setopt(dtp, "nosuch", "1") == -1 && dtrace_stop(dtp) == -1);
    CHECK(dtp, !dtrace_program_strcompile(dtp, "BEGIN { trace(nosuch); }", DTRACE_PROBESPEC_NAME, 0, 0, NULL));
    CHECK(dtp, strstr(dtrace_errmsg(dtp, dtrace_errno(dtp)), "Unknown variable name") != NULL);

    dtrace_probedesc_t pattern;
    CHECK(dtp, dtrace_str2desc(dtp, DTRACE_PROBESPEC_FUNC, "fbt::vfs_read", &pattern) == 0);
    CHECK(dtp, dtrace_probe_iter(dtp, &pattern, print_probe, NULL) == 0);
    dtrace_close(dtp);
}

static int on_firing(const dtrace_probedata_t *data, __attribute__((unused)) void *arg)
{
    printf("firing %s\n", data->dtpda_pdesc->dtpd_name);
    return DTRACE_CONSUME_THIS;
}

static int on_record(const dtrace_probedata_t *data, const dtrace_recdesc_t *record, __attribute__((unused)) void *arg)
{
    if (!record || record->dtrd_action != DTRACEACT_DIFEXPR)
        return record && record->dtrd_action == DTRACEACT_PRINTF ? DTRACE_CONSUME_THIS : DTRACE_CONSUME_NEXT;
    uint64_t value = 0;
    memcpy(&value, data->dtpda_data, record->dtrd_size);
    printf("record of %" PRIu32 " bytes: %" PRIu64 "\n", record->dtrd_size, value);
    return DTRACE_CONSUME_NEXT;
}

static int on_text(const dtrace_bufdata_t *data, __attribute__((unused)) void *arg)
{
    printf("text <%s>\n", data->dtbda_buffered);
    return DTRACE_HANDLE_OK;
}

static int on_fault(const dtrace_errdata_t *data, __attribute__((unused)) void *arg)
{
    printf("fault %d at %" PRIu64 "\n", data->dteda_fault, data->dteda_addr);
    return DTRACE_HANDLE_OK;
}

static void callbacks(void)
{
    dtrace_hdl_t *const dtp = open_handle();
    CHECK(dtp, dtrace_handle_buffered(dtp, on_text, NULL) == 0 && dtrace_handle_err(dtp, on_fault, NULL) == 0);
    run(dtp, "BEGIN { trace(7); printf(\"%s!\", \"hello\"); } BEGIN { trace(*(int *)8); } tick-10ms { exit(0); }"
             "END { trace(9L); }");
    work_to_the_end(dtp, NULL, on_firing, on_record);
    CHECK(dtp, dtrace_status(dtp) == DTRACE_STATUS_STOPPED);
    dtrace_close(dtp);
}

static int print_entry(const dtrace_aggdata_t *entry, __attribute__((unused)) void *arg)
{
    const dtrace_aggdesc_t *const desc = entry->dtada_desc;
    int64_t value;
    memcpy(&value, entry->dtada_data + desc->dtagd_rec[2].dtrd_offset, sizeof value);
    printf("@%s[%s] = %" PRId64 "\n", desc->dtagd_name, entry->dtada_data + desc->dtagd_rec[1].dtrd_offset, value);
    return DTRACE_AGGWALK_NEXT;
}

static void on_process(__attribute__((unused)) struct ps_prochandle *process, const char *message,
                       __attribute__((unused)) void *arg)
{
    puts(message ?: "the process has exited");
}

static void aggregations(void)
{
    dtrace_hdl_t *const dtp = open_handle();
    char *const argv[] = {"dd", "if=/dev/zero", "of=/dev/null", "bs=3", "count=100", "status=none", NULL};
    struct ps_prochandle *const process = dtrace_proc_create(dtp, argv[0], argv);
    CHECK(dtp, process && dtrace_handle_proc(dtp, on_process, NULL) == 0);
    run(dtp, "syscall::write:entry /pid == $target/ { @n[\"calls\"] = sum(1); @n[\"bytes\"] = sum(arg2); }");
    dtrace_proc_continue(dtp, process);
    work_to_the_end(dtp, stdout, NULL, NULL);
    CHECK(dtp, dtrace_aggregate_walk_keysorted(dtp, print_entry, NULL) == 0);
    CHECK(dtp, dtrace_aggregate_walk_valsorted(dtp, print_entry, NULL) == 0);
    dtrace_aggregate_clear(dtp);
    CHECK(dtp, dtrace_aggregate_walk_keyrevsorted(dtp, print_entry, NULL) == 0);
    dtrace_proc_release(dtp, process);
    dtrace_close(dtp);
}

static int measure_record(const dtrace_probedata_t *data, const dtrace_recdesc_t *record,
                          __attribute__((unused)) void *arg)
{
    if (record && record->dtrd_action == DTRACEACT_DIFEXPR)
        printf("a string of %zu in %" PRIu32 " bytes\n", strlen(data->dtpda_data), record->dtrd_size);
    return DTRACE_CONSUME_NEXT;
}

static int measure_entry(const dtrace_aggdata_t *entry, __attribute__((unused)) void *arg)
{
    const dtrace_recdesc_t *const records = entry->dtada_desc->dtagd_rec;
    int64_t value;
    memcpy(&value, entry->dtada_data + records[2].dtrd_offset, sizeof value);
    printf("a key of %zu with %" PRId64 "\n", strlen(entry->dtada_data + records[1].dtrd_offset), value);
    return DTRACE_AGGWALK_NEXT;
}

static void long_strings(void)
{
    dtrace_hdl_t *const dtp = open_handle();
    char source[1000];
    snprintf(source, sizeof source,
             "BEGIN { s = \"abc\"; } BEGIN, END { trace(s); trace(probename); @[s] = sum(strlen(s)); s = \"%0600d\"; }"
             "BEGIN { exit(0); }",
             0);
    run(dtp, source);
    work_to_the_end(dtp, stdout, NULL, measure_record);
    CHECK(dtp, dtrace_aggregate_walk_valsorted(dtp, measure_entry, NULL) == 0);
    dtrace_close(dtp);
}

static int count_entry(__attribute__((unused)) const dtrace_aggdata_t *entry, void *arg)
{
    ++*(int *)arg;
    return DTRACE_AGGWALK_NEXT;
}

/* The fifth tick comes after several of the library's own rounds, and nobody calls dtrace_work. */
static void sleeping_consumer(void)
{
    dtrace_hdl_t *const dtp = open_handle();
    CHECK(dtp, dtrace_setopt(dtp, "aggsize", "4m") == 0);
    run(dtp, "tick-100ms { @[n++] = count(); printf(\"tick\"); }");
    for (int ticks = 0; ticks < 5;) {
        usleep(100000);
        ticks = 0;
        CHECK(dtp, dtrace_status(dtp) == DTRACE_STATUS_OKAY && dtrace_aggregate_snap(dtp) == 0);
        CHECK(dtp, dtrace_aggregate_walk(dtp, count_entry, &ticks) == 0);
    }
    puts("the guest ran while the consumer slept");
    dtrace_close(dtp);
}

static int dawdle(__attribute__((unused)) const dtrace_probedata_t *data, __attribute__((unused)) void *arg)
{
    usleep(1200000);
    return DTRACE_CONSUME_NEXT;
}

static void deadman(void)
{
    dtrace_hdl_t *const dtp = open_handle();
    CHECK(dtp, dtrace_setopt(dtp, "deadman", "1s") == 0);
    run(dtp, "BEGIN");
    CHECK(dtp, dtrace_work(dtp, stdout, dawdle, NULL, NULL) == DTRACE_WORKSTATUS_OKAY);
    CHECK(dtp, dtrace_status(dtp) == DTRACE_STATUS_OKAY);
    usleep(1100000);
    CHECK(dtp, dtrace_status(dtp) == -1);
    puts(dtrace_errmsg(dtp, dtrace_errno(dtp)));
    dtrace_close(dtp);
}

int main(void)
{
    before_the_guest();
    callbacks();
    aggregations();
    long_strings();
    sleeping_consumer();
    deadman();
    return 0;
}
