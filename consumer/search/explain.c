/* Tells what each delay of a failure has held up, and what has happened meanwhile. */
#include <inttypes.h>

#include "consumer/search/internal.h"

#define SHOWN_FRAMES 24

struct explaining {
    struct search_job *job;
    struct chaos_witness *witness;
    struct explanation *explanation;
    struct output_scene *scene; /* that is being taken */
    uint64_t space;             /* of its thread */
};

/* ---- Scenes ---- */

static void add_frames(const struct explaining *explaining, const uint64_t *frames, size_t depth, bool in_program)
{
    const dtrace_hdl_t *const dtp = job_handle(explaining->job);
    struct probes *const probes = dtp->machine.probes;
    for (size_t i = 0; i < MIN(depth, SHOWN_FRAMES); i++) {
        const uint64_t address = dif_frame_address(frames[i]), inside = address - dif_frame_returns(frames[i]);
        AUTO_TEXT struct text lines = {0};
        dtp->session.consumer.name_address(
            in_program ? probes_user_symbol(probes, explaining->space, inside) : probes_kernel_symbol(probes, inside),
            probes_source_place(probes, in_program ? explaining->space : 0, inside), address, "\n", &lines);
        for (char *rest = lines.data + 1, *line; (line = strsep(&rest, "\n"));)
            VEC_PUSH(&explaining->scene->frames, must_strdup(line));
    }
}

static void take_stack(void *context, const struct probes_stack *stack)
{
    struct explaining *const explaining = context;
    explaining->scene->task = must_strdup(stack->task);
    explaining->space = stack->space;
    add_frames(explaining, stack->frames, stack->depth, false);
    add_frames(explaining, stack->user_frames, stack->user_depth, true);
}

static char *name_variable(const struct explaining *explaining, uint64_t address)
{
    const dtrace_hdl_t *const dtp = job_handle(explaining->job);
    struct probes *const probes = dtp->machine.probes;
    const struct probes_symbol symbol = (int64_t)address < 0 ? probes_kernel_symbol(probes, address)
                                                             : probes_user_symbol(probes, explaining->space, address);
    struct text name = {0};
    if (!symbol.name)
        return NULL;
    dtp->session.consumer.name_address(symbol, (struct source_place){0}, address, "", &name);
    return text_take(&name);
}

static void take_scene(void *context, size_t index, enum chaos_role role, struct vcpu *cpu)
{
    struct explaining *const explaining = context;
    struct output_delay *const delay = &explaining->explanation->delays[index];
    explaining->scene = &delay->scenes[role];
    *explaining->scene = (struct output_scene){.cpu = cpu->index, .timestamp = vcpu_time(cpu)};
    probes_visit_thread(job_handle(explaining->job)->machine.probes, cpu->index, take_stack, explaining);
    if (role != ROLE_HELD)
        return;
    delay->testimony = chaos_witness_testimony(explaining->witness, index);
    delay->variable = delay->testimony.address ? name_variable(explaining, delay->testimony.address) : NULL;
}

void search_explain(struct search *search, const struct run_result *failure, struct explanation *out)
{
    out->count = failure->delays.count;
    for (size_t i = 0; i < out->count; i++)
        out->delays[i].delay = failure->delays.delays[i];
    if (!out->count)
        return;
    struct explaining explaining = {search_own_job(search), .explanation = out};
    struct run_order order = {.variation = {failure->seed, .schedule = &failure->delays}};
    explaining.witness = chaos_witness_create(failure->first_delay, take_scene, &explaining);
    search_notify(search, VDTRACE_NOTICE_PROGRESS, "looking at what the delays let happen");
    while ((order.variation.observer = chaos_witness_next_run(explaining.witness)))
        run_result_free(job_run(explaining.job, &order));
    search_notify(search, VDTRACE_NOTICE_PROGRESS, "%s", "");
    chaos_witness_destroy(explaining.witness);
}

void explanation_free(struct explanation *explanation)
{
    for (size_t i = 0; i < explanation->count; i++) {
        free(explanation->delays[i].variable);
        for (enum chaos_role role = 0; role < ROLE_COUNT; role++) {
            struct output_scene *const scene = &explanation->delays[i].scenes[role];
            VEC_FOREACH (frame, &scene->frames)
                free(*frame);
            VEC_FREE(&scene->frames);
            free(scene->task);
        }
    }
}

/* ---- In words ---- */

static void put_duration(uint64_t duration, struct text *out)
{
    const bool is_long = duration >= NS_PER_MS;
    text_printf(out, "%.4g %s", (double)duration / (double)(is_long ? NS_PER_MS : NS_PER_US), is_long ? "ms" : "us");
}

static void put_thread(const struct output_scene *scene, struct text *out)
{
    text_printf(out, "%s%sCPU %" PRIu32, scene->task, *scene->task ? " on " : "", scene->cpu);
}

static void put_stack(const struct output_scene *scene, struct text *out)
{
    text_printf(out, ", at timestamp %" PRIu64 ":", scene->timestamp);
    VEC_FOREACH (frame, &scene->frames)
        text_printf(out, "\n      %s", *frame);
}

static void describe_conflict(const struct output_delay *delay, struct text *out)
{
    const struct chaos_testimony *const testimony = &delay->testimony;
    text_puts(out, "\n    meanwhile ");
    put_thread(&delay->scenes[ROLE_OTHER], out);
    text_printf(out, " %s %#" PRIx64, testimony->other_wrote ? "writes" : "reads", testimony->address);
    if (delay->variable)
        text_printf(out, " (%s)", delay->variable);
    put_stack(&delay->scenes[ROLE_OTHER], out);
    if (!delay->scenes[ROLE_OWN].task)
        return;
    text_printf(out, "\n    which the held thread %s",
                testimony->own_came_first ? (testimony->own_wrote ? "has just written" : "has just read")
                                          : (testimony->own_wrote ? "then writes" : "then reads"));
    put_stack(&delay->scenes[ROLE_OWN], out);
}

static void describe_delay(const struct output_delay *told, struct text *out)
{
    const struct chaos_delay *const delay = &told->delay;
    const struct output_scene *const held = &told->scenes[ROLE_HELD];
    if (delay->kind == DELAY_WAKE)
        text_printf(out, "interrupt number %" PRIu64 " of those that wake CPU %" PRIu32 " is late by ", delay->nth,
                    delay->where);
    else if (delay->kind == DELAY_DISK)
        text_printf(out, "request number %" PRIu64 " of disk %" PRIu32 " is late by ", delay->nth, delay->where);
    else if (held->task)
        put_thread(held, out);
    else
        text_puts(out, "a thread");
    if (delay->kind <= DELAY_STEP)
        text_printf(out, " is held%s for ", delay->kind == DELAY_GATE ? ", with all that follow it," : "");
    put_duration(delay->duration, out);
    if (held->task)
        put_stack(held, out);
    if (told->scenes[ROLE_OTHER].task)
        describe_conflict(told, out);
    else if (held->task)
        text_puts(out, "\n    meanwhile no other thread touches what it uses there");
}

void explanation_describe(const struct explanation *explanation, struct text *out)
{
    if (!explanation->count)
        text_puts(out, "that seed fails with no delay");
    else
        text_printf(out, "the failure needs %zu delay%s:", explanation->count, explanation->count == 1 ? "" : "s");
    for (size_t i = 0; i < explanation->count; i++) {
        text_printf(out, "\n  %zu. ", i + 1);
        describe_delay(&explanation->delays[i], out);
    }
}
