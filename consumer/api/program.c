/* The API's programs: compiling them, and enabling them for dtrace_go. */
#include <dirent.h>
#include <errno.h>

#include "base/file.h"
#include "consumer/api/handle.h"

static dtrace_prog_t *compile(dtrace_hdl_t *dtp, const struct dcc_source *source)
{
    SESSION_HELD(&dtp->session);
    dtrace_prog_t *const program = ARENA_NEW(&dtp->arena, dtrace_prog_t);
    dcc_apply_options(dtp->compiler, source);
    dtp->open_failed = false;
    dtp->error.errnum = 0;
    if (!dcc_compile(dtp->compiler, source, &program->compiled, &dtp->error)) {
        /* The compiler blames the line for which it first needed the guest. An errno is the host's doing too. */
        const bool in_setup = dtp->open_failed || dtp->error.errnum;
        if (dtp->open_failed)
            dtp->error = dtp->open_failure;
        dtp->error.errnum = 0;
        api_failed(dtp, in_setup ? API_GUEST : API_COMPILER);
        return NULL;
    }
    if (dtp->session.state == SESSION_NEW)
        session_tell_before(&dtp->session, UINT64_MAX);
    program->may_match_nothing = (source->flags & DTRACE_C_ZDEFS) || option_is_set(&dtp->options, OPT_ZDEFS);
    if ((source->flags & DTRACE_C_DIFV) || option_is_set(&dtp->options, OPT_VERBOSE)) {
        AUTO_TEXT struct text listing = {0};
        dif_disassemble(program->compiled.program, &listing);
        SESSION_MAY_BLOCK(&dtp->session);
        if (dtp->session.host)
            file_write_all(dtp->session.streams.error, listing.data, listing.length);
        else
            fputs(text_string(&listing), stderr);
    }
    return program;
}

static struct span span_of(const char *text, size_t length)
{
    return (struct span){(const uint8_t *)text, length};
}

dtrace_prog_t *dtrace_program_strcompile(dtrace_hdl_t *dtp, const char *source, dtrace_probespec_t spec, uint_t flags,
                                         int argc, char *const argv[])
{
    return compile(dtp, &(struct dcc_source){span_of(source, strlen(source)), NULL, spec, flags, argc, argv});
}

dtrace_prog_t *dtrace_program_fcompile(dtrace_hdl_t *dtp, FILE *source, uint_t flags, int argc, char *const argv[])
{
    /* Past the limit, one byte is enough for the compiler to refuse it. */
    AUTO_TEXT struct text text = {0};
    char chunk[16 * KIB];
    size_t size;
    while (text.length <= DCC_MAX_SOURCE && (size = fread(chunk, 1, sizeof chunk, source)) > 0)
        text_append(&text, chunk, size);
    if (ferror(source)) {
        error_format_errno(&dtp->error, "cannot read the script");
        api_failed(dtp, API_COMPILER);
        return NULL;
    }
    return compile(dtp, &(struct dcc_source){span_of(text_string(&text), text.length), argc > 0 ? argv[0] : "-",
                                             DTRACE_PROBESPEC_NAME, flags, argc, argv});
}

const char *vdtrace_preprocess(dtrace_hdl_t *dtp, const char *text, size_t size, const char *path, uint_t flags)
{
    SESSION_HELD(&dtp->session);
    const char *const expanded =
        dcc_preprocess(dtp->compiler, &(struct dcc_source){span_of(text, size), path, .flags = flags}, &dtp->error);
    if (!expanded)
        api_failed(dtp, API_COMPILER);
    return expanded;
}

static void list_scripts(dtrace_hdl_t *dtp, const char *kind)
{
    const char *const folder = arena_printf(&dtp->arena, "%s/%s", dtp->machine.data_dir, kind);
    struct dirent **entries;
    const int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (ends_with(entries[i]->d_name, ".d"))
            VEC_PUSH(&dtp->ready_scripts, arena_printf(&dtp->arena, "%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

const char *vdtrace_ready_script(dtrace_hdl_t *dtp, size_t index)
{
    if (!dtp->ready_scripts.count) {
        list_scripts(dtp, "tools");
        list_scripts(dtp, "examples");
    }
    return index < dtp->ready_scripts.count ? dtp->ready_scripts.items[index] : NULL;
}

static void count_action(const struct dif_action *action, dtrace_proginfo_t *info)
{
    switch (action->kind) {
    case DIF_ACT_AGGREGATE: info->dpi_aggregates++; break;
    case DIF_ACT_SPECULATE: info->dpi_speculations++; break;
    case DIF_ACT_EVALUATE:
    case DIF_ACT_DISCARD: break;
    default: info->dpi_recgens++; break;
    }
}

void dtrace_program_info(__attribute__((unused)) dtrace_hdl_t *dtp, dtrace_prog_t *program, dtrace_proginfo_t *info)
{
    if (!info)
        return;
    *info = (dtrace_proginfo_t){
        .dpi_descattr = program->compiled.description_attributes,
        .dpi_stmtattr = program->compiled.statement_attributes,
    };
    const struct dif_program *const compiled = program->compiled.program;
    for (size_t i = 0; i < compiled->clause_count; i++)
        for (size_t j = 0; j < compiled->clauses[i].action_count; j++)
            count_action(&compiled->clauses[i].actions[j], info);
}

int dtrace_program_exec(dtrace_hdl_t *dtp, dtrace_prog_t *program, dtrace_proginfo_t *info)
{
    SESSION_HELD(&dtp->session);
    const struct dif_program *const compiled = program->compiled.program;
    if (!api_open_machine(dtp, &dtp->error))
        return api_failed(dtp, API_GUEST);
    if (!session_add_program(&dtp->session, (struct session_program){compiled, program->may_match_nothing},
                             &dtp->error))
        return api_failed(dtp, API_ACTIVE);

    dtrace_program_info(dtp, program, info);
    for (size_t i = 0; info && i < compiled->clause_count; i++) {
        const struct probe_pattern pattern = session_clause_pattern(&compiled->clauses[i]);
        info->dpi_matches += probes_match(dtp->machine.probes, &pattern, NULL, NULL);
    }
    return 0;
}

int dtrace_program_header(dtrace_hdl_t *dtp, FILE *out, const char *name)
{
    AUTO_TEXT struct text header = {0};
    dcc_write_header(dtp->compiler, name, &header);
    if (fputs(text_string(&header), out) != EOF)
        return 0;
    error_format_errno(&dtp->error, "cannot write the header");
    return api_failed(dtp, API_ABORTED);
}

const char *vdtrace_kernel_checks(dtrace_hdl_t *dtp)
{
    const struct machine *const machine = &dtp->machine;
    struct span file;
    if (!api_open_machine(dtp, &dtp->error) ||
        !((machine->os->checks && !vm_boots_system(&machine->config)) ||
          error_set(&dtp->error, "--check-kernel needs the bundled init, which does not run with --image, --initrd, "
                                 "--root or a bare ELF kernel")) ||
        !file_map(arena_printf(&dtp->arena, "%s/%s", machine->data_dir, machine->os->checks), &file, &dtp->error)) {
        api_failed(dtp, API_GUEST);
        return NULL;
    }
    const char *const text = file.size ? arena_strndup(&dtp->arena, (const char *)file.data, file.size) : "";
    file_unmap(&file);
    return text;
}
