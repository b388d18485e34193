/* Any bytes as a D script. One that compiles is listed, run and printed, and the verifier must find no fault in it. */
#include "dcc/dcc.h"
#include "tests/unit/dif/rehearse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void get_settings(void *options, struct dcc_settings *settings)
{
    settings->flags = option_is_set(options, OPT_DEFAULTARGS) ? DTRACE_C_DEFARG : 0;
    settings->strsize = option_number(options, OPT_STRSIZE, 0);
    settings->amin = option_string(options, OPT_AMIN);
    settings->version = option_string(options, OPT_VERSION);
    static char *const libraries[] = {"os/linux/lib"};
    settings->library_dirs = (struct dcc_strings){libraries, 1};
    settings->system_library_dir = "dcc/lib";
}

static const struct dif_dialect *get_dialect(void *options)
{
    (void)options;
    return &rehearsal_dialect;
}

static bool get_macro(void *options, const char *name, int64_t *value)
{
    (void)options;
    *value = 2;
    return streq(name, "target");
}

static enum dcc_match match(void *options, const struct dcc_probe_desc *desc, dtrace_attribute_t *attributes,
                            struct error *err)
{
    (void)options, (void)attributes, (void)err;
    return streq(desc->name, "none") ? DCC_MATCH_NONE : DCC_MATCH_SOME;
}

static bool get_probe_args(void *options, const struct dcc_probe_desc *desc, struct dcc_probe_args *args,
                           struct error *err)
{
    (void)options, (void)desc, (void)err;
    *args = (struct dcc_probe_args){3, {{.native = "char **"}, {1, .native = "int"}, {2, .native = "struct s *"}}};
    return true;
}

static bool get_symbol(void *options, const char *scope, const char *name, bool user, struct dcc_symbol *symbol,
                       struct error *err)
{
    (void)options, (void)err;
    *symbol = (struct dcc_symbol){.address = 0x1000, .size = strlen(name), .function = *name == 'f', .per_cpu = user};
    return strlen(scope) < 8;
}

static void try_program(const struct dif_program *program, struct options *options)
{
    AUTO_TEXT struct text listing = {0};
    struct error err;
    dif_disassemble(program, &listing);
    if (!rehearse(program, options, &err) && strstr(err.message, "DIF")) {
        fprintf(stderr, "%s\n%s", err.message, text_string(&listing));
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct options options = {0};
    const struct dcc_host host = {
        .context = &options,
        .settings = get_settings,
        .dialect = get_dialect,
        .set_option = set_script_option,
        .macro = get_macro,
        .match = match,
        .probe_args = get_probe_args,
        .symbol = get_symbol,
    };
    const struct dcc_source source = {
        .text = {data, size},
        .path = "script.d",
        .spec = DTRACE_PROBESPEC_NAME,
        .flags = DTRACE_C_ARGREF | DTRACE_C_ETAGS,
        .argc = 3,
        .argv = (char *const[]){"script.d", "-12", "word"},
    };
    struct dcc *const dcc = dcc_create(&host);
    struct dcc_result result;
    struct error err;
    dcc_apply_options(dcc, &source);
    if (dcc_compile(dcc, &source, &result, &err)) {
        AUTO_TEXT struct text header = {0};
        dcc_write_header(dcc, "script.h", &header);
        try_program(result.program, &options);
    }
    dcc_destroy(dcc);
    options_free(&options);
    return 0;
}
