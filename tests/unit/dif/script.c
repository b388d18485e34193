#include "tests/unit/dif/script.h"

#include <ctype.h>

#include "tests/unit/dif/fake_guest.h"
#include "tests/unit/dif/rehearse.h"

enum {
    PROBE_BEGIN,
    PROBE_END,
    PROBE_ERROR,
    PROBE_HIT,
    PROBE_COUNT,
};

static const struct dif_probe_name probe_names[PROBE_COUNT] = {
    {1, "dtrace", "", "", "BEGIN"},
    {2, "dtrace", "", "", "END"},
    {3, "dtrace", "", "", "ERROR"},
    {4, "fake", "core", "work", "hit"},
};

static int failures;
static uint32_t runs_before_native;
static struct text covered;

/* ---- Running a script ---- */

struct script_run {
    struct fake_guest guest;
    struct dif_runtime *runtime;
    struct dif_probe *probes[PROBE_COUNT];
    struct output *output;
};

/* Notes the cause alone, from between the probe's name and the place in the clause. */
static int note_error(const dtrace_errdata_t *error, void *transcript)
{
    const char *cause = strstr(error->dteda_msg, "): ") + strlen("): ");
    const char *end = strstr(cause, " in action") ?: strstr(cause, " in predicate") ?: strchr(cause, '\n');
    fprintf(transcript, "[%.*s]", (int)(end - cause), cause);
    return DTRACE_HANDLE_OK;
}

static int note_drop(const dtrace_dropdata_t *drop, void *transcript)
{
    fprintf(transcript, "[%.*s]", (int)strcspn(drop->dtdda_msg, "\n"), drop->dtdda_msg);
    return DTRACE_HANDLE_OK;
}

static void drain(struct script_run *run, bool final)
{
    struct error err;
    output_merge(run->output, dif_snap(run->runtime));
    assert_true(output_consume(run->output, dif_drain(run->runtime, final), run->guest.transcript, NULL, &err));
    while (output_request(run->output)) {
        fprintf(run->guest.transcript, "[system %s]", output_request(run->output)->command);
        assert_true(output_resume(run->output, NULL, &err));
    }
}

static void fire(struct script_run *run, size_t probe, uint64_t hit)
{
    run->guest.hit = hit;
    if (dif_fire(run->runtime, run->probes[probe], hit % FAKE_CPUS, &run->guest) & (DIF_MUST_DRAIN | DIF_WANTS_DRAIN))
        drain(run, false);
}

static void trace(struct script_run *run)
{
    FILE *const transcript = run->guest.transcript;
    const struct output_host host = fake_output_host(&run->guest);
    run->output = output_create(&host);
    output_attach(run->output, run->runtime);
    *output_handlers(run->output) = (struct output_handlers){
        .on_error = note_error, .on_drop = note_drop, .error_arg = transcript, .drop_arg = transcript};

    fire(run, PROBE_BEGIN, 0);
    for (uint64_t hit = 1; hit <= FAKE_HITS; hit++)
        fire(run, PROBE_HIT, hit);
    drain(run, false);
    fire(run, PROBE_END, 0);
    drain(run, true);
    if (dif_requests(run->runtime) & DIF_EXITED)
        fprintf(transcript, "[exit %d]", dif_exit_status(run->runtime));

    struct error err;
    assert_true(output_finish(run->output, transcript, &err));
    output_destroy(run->output);
}

static bool enable(struct script_run *run, const struct dif_program *program, struct error *err)
{
    if (!dif_load(run->runtime, program, err))
        return false;
    for (size_t i = 0; i < PROBE_COUNT; i++)
        run->probes[i] = dif_probe_create(run->runtime, &probe_names[i]);
    for (size_t clause = 0; clause < program->clause_count; clause++)
        for (size_t i = 0; i < PROBE_COUNT; i++)
            if (streq(program->clauses[clause].pattern.name, probe_names[i].name))
                dif_enable(run->runtime, run->probes[i], &program->clauses[clause]);
    return dif_start(run->runtime, err);
}

static void run_program(struct script_run *run, const struct dif_program *program)
{
    struct dif_config config = rehearsal_config(&run->guest.options);
    config.runs_before_native = runs_before_native;
    struct error err;
    run->runtime = dif_runtime_create(&config, &fake_callbacks);
    if (enable(run, program, &err))
        trace(run);
    else
        fprintf(run->guest.transcript, "[%s]", err.message);
    dif_runtime_destroy(run->runtime);
}

/*
 * Runs the script, or with `listing` only lists it. The caller frees the transcript. A compile error is left in `err`,
 * and the transcript has only its tag.
 */
static char *transcribe(const char *script, struct text *listing, struct error *err)
{
    const struct dcc_source source = {
        .text = {(const uint8_t *)script, strlen(script)},
        .path = "case.d",
        .spec = DTRACE_PROBESPEC_NAME,
        .flags = DTRACE_C_ETAGS | (strstr(script, "$1") ? 0 : DTRACE_C_ARGREF),
        .argc = 4,
        .argv = (char *const[]){"case.d", "99999999999999999999", "-12", "word"},
    };
    char *text;
    size_t length;
    struct script_run run;
    fake_guest_init(&run.guest, open_memstream(&text, &length));
    assert_true(set_script_option(&run.guest.options, "quiet", NULL, err));

    const struct dcc_host host = fake_compiler_host(&run.guest);
    struct dcc *const dcc = dcc_create(&host);
    struct dcc_result result;
    if (!dcc_compile(dcc, &source, &result, err))
        fprintf(run.guest.transcript, "%.*s", (int)strcspn(err->message, " "), err->message);
    else if (listing)
        dif_disassemble(result.program, listing);
    else
        run_program(&run, result.program);
    dcc_destroy(dcc);
    fclose(run.guest.transcript);
    fake_guest_deinit(&run.guest);

    while (length && text[length - 1] == '\n')
        text[--length] = '\0';
    return text;
}

/* ---- Judging it ---- */

static bool judge(const char *file, int line, const char *script, const char *expected, const char *actual)
{
    if (streq(expected, actual)) {
        text_printf(&covered, " %s %s ", script, actual);
        return true;
    }
    failures++;
    print_error("%s:%d: %.300s\n  expected: %s\n       got: %s\n", file, line, script, expected, actual);
    return false;
}

void script_expect(const char *file, int line, const char *script, const char *format, ...)
{
    char expected[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(expected, sizeof expected, format, arguments);
    va_end(arguments);
    struct error err = {0};
    runs_before_native = DIF_NEVER_NATIVE;
    AUTO_FREE char *transcript = transcribe(script, NULL, &err);
    if (!judge(file, line, script, expected, transcript) && starts_with(transcript, "[D_"))
        print_error("%s\n", err.message);
    if (starts_with(transcript, "[D_"))
        return;
    runs_before_native = 0;
    AUTO_FREE char *native = transcribe(script, NULL, &err);
    judge(file, line, script, transcript, native);
}

void script_expect_message(const char *file, int line, const char *script, const char *message)
{
    struct error err = {0};
    free(transcribe(script, NULL, &err));
    judge(file, line, script, message, err.message);
}

void script_expect_listing(const char *file, int line, const char *script, const char *part)
{
    struct error err;
    AUTO_TEXT struct text listing = {0};
    free(transcribe(script, &listing, &err));
    judge(file, line, script, part, strstr(text_string(&listing), part) ? part : text_string(&listing));
}

int script_count_failures(void **state)
{
    const int count = failures;
    (void)state;
    failures = 0;
    return count;
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

bool script_has_covered(const char *word)
{
    for (const char *at = text_string(&covered); (at = strstr(at, word)); at++)
        if (!is_word_byte(at[-1]) && !is_word_byte(at[strlen(word)]))
            return true;
    return false;
}
