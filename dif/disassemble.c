/* The listing of -S. It takes code that has not been verified. */
#include <inttypes.h>

#include "dif/dialect.h"
#include "dif/escape.h"
#include "dif/isa.h"

#define COMMENT_COLUMN 44

static void list_string(struct text *out, const char *string, size_t most)
{
    text_putc(out, '"');
    dif_escape(out, string, strnlen(string, most));
    text_putc(out, '"');
}

static void list_operands(struct text *out, const struct dif_instruction *in)
{
    const uint64_t imm = in->imm;
    switch (dif_opcodes[in->op].operands) {
    case DIF_NONE: break;
    case DIF_D: text_printf(out, "%%r%u", in->rd); break;
    case DIF_1: text_printf(out, "%%r%u", in->r1); break;
    case DIF_12: text_printf(out, "%%r%u, %%r%u", in->r1, in->r2); break;
    case DIF_1D: text_printf(out, "%%r%u, %%r%u", in->r1, in->rd); break;
    case DIF_12D:
    case DIF_COPY: text_printf(out, "%%r%u, %%r%u, %%r%u", in->r1, in->r2, in->rd); break;
    case DIF_LABEL: text_printf(out, "%" PRIu64, imm); break;
    case DIF_LOAD: text_printf(out, "[%%r%u%+" PRId64 "], %%r%u", in->r1, imm, in->rd); break;
    case DIF_STORE: text_printf(out, "%%r%u, [%%r%u%+" PRId64 "]", in->r1, in->rd, imm); break;
    case DIF_INTEGER: text_printf(out, "0x%" PRIx64 ", %%r%u", imm, in->rd); break;
    case DIF_STRING: text_printf(out, "DT_STRING[%" PRIu64 "], %%r%u", imm, in->rd); break;
    case DIF_GET_ARRAY: text_printf(out, "DT_VAR(%" PRIu64 "), %%r%u, %%r%u", imm, in->r1, in->rd); break;
    case DIF_GET: text_printf(out, "DT_VAR(%" PRIu64 "), %%r%u", imm, in->rd); break;
    case DIF_SET: text_printf(out, "%%r%u, DT_VAR(%" PRIu64 ")", in->r1, imm); break;
    case DIF_PUSH: text_printf(out, imm ? "%%r%u, %" PRIu64 : "%%r%u", in->r1, imm); break;
    case DIF_CALL: text_printf(out, "DIF_SUBR(%" PRIu64 "), %%r%u", imm, in->rd); break;
    }
}

static void list_variable(struct text *out, const struct dif_program *program, uint64_t id)
{
    static const char *const prefixes[] = {
        [DIF_SCOPE_GLOBAL] = "",
        [DIF_SCOPE_THREAD] = "self->",
        [DIF_SCOPE_CLAUSE] = "this->",
    };
    const struct dif_dialect_builtin *of_dialect = dif_dialect_variable(program->dialect, id);
    if (of_dialect || id < DIF_BUILTIN_COUNT) {
        text_puts(out, of_dialect ? of_dialect->name : dif_builtins[id].name);
        return;
    }
    /* Ids mostly come in order, which spares the search. */
    const size_t count = program->variable_count, guess = id - DIF_VAR_USER < count ? id - DIF_VAR_USER : 0;
    for (size_t i = 0; i < count; i++) {
        const struct dif_variable *variable = program->variables[(guess + i) % count];
        if (variable->id == id) {
            text_printf(out, "%s%s", prefixes[variable->scope], variable->name);
            return;
        }
    }
}

static void list_comment(struct text *out, const struct dif_program *program, const struct dif_object *object,
                         const struct dif_instruction *in)
{
    const enum dif_operands operands = dif_opcodes[in->op].operands;
    if (operands == DIF_GET || operands == DIF_SET || operands == DIF_GET_ARRAY)
        list_variable(out, program, in->imm);
    else if (operands == DIF_CALL && in->imm < DIF_SUBR_COUNT)
        text_puts(out, dif_subroutines[in->imm].name);
    else if (operands == DIF_CALL && dif_dialect_subroutine(program->dialect, in->imm))
        text_puts(out, dif_dialect_subroutine(program->dialect, in->imm)->name);
    else if (operands == DIF_STRING && in->imm < object->strings_size)
        list_string(out, object->strings + in->imm, object->strings_size - in->imm);
}

static void list_object(struct text *out, const struct dif_program *program, const struct dif_object *object)
{
    text_puts(out, "OFF INSTRUCTION\n");
    for (size_t i = 0; i < object->length; i++) {
        const struct dif_instruction *in = &object->code[i];
        AUTO_TEXT struct text operands = {0}, comment = {0};
        const char *mnemonic = "???";
        if (in->op < DIF_OP_COUNT) {
            mnemonic = dif_opcodes[in->op].mnemonic;
            list_operands(&operands, in);
            list_comment(&comment, program, object, in);
        }
        const size_t start = out->length;
        text_printf(out, operands.length ? "%02zu: %-7s %s" : "%02zu: %s%s", i, mnemonic, text_string(&operands));
        if (comment.length) {
            text_repeat(out, ' ', COMMENT_COLUMN - MIN(out->length - start, COMMENT_COLUMN - 1));
            text_printf(out, "! %s", comment.data);
        }
        text_putc(out, '\n');
    }
}

static void list_type(struct text *out, const struct dif_value_type *type)
{
    static const char *const names[] = {
        [DIF_VALUE_INTEGER] = "integer", [DIF_VALUE_STRING] = "string", [DIF_VALUE_BYTES] = "bytes",
        [DIF_VALUE_SYM] = "sym",         [DIF_VALUE_MOD] = "mod",       [DIF_VALUE_USYM] = "usym",
        [DIF_VALUE_UMOD] = "umod",       [DIF_VALUE_UADDR] = "uaddr",   [DIF_VALUE_STACK] = "stack",
        [DIF_VALUE_USTACK] = "ustack",
    };
    text_printf(out, "%s%s", type->kind == DIF_VALUE_INTEGER && !type->is_signed ? "unsigned " : "", names[type->kind]);
    if (type->size)
        text_printf(out, " (size %u)", type->size);
    text_putc(out, '\n');
}

static void list_action(struct text *out, const struct dif_program *program, const struct dif_action *action)
{
    text_puts(out, dif_action_name(action->kind));
    if (action->format) {
        text_putc(out, ' ');
        list_string(out, action->format, strlen(action->format));
    }
    for (size_t i = 0; i < action->aggregation_count; i++)
        text_printf(out, " @%s", action->aggregations[i]->name);
    if (action->kind == DIF_ACT_AGGREGATE && action->aggregation_count)
        text_printf(out, " = %s()", dif_aggregator_name(action->aggregations[0]->function));
    text_putc(out, '\n');
    for (size_t i = 0; i < action->argument_count; i++) {
        text_puts(out, "DIFO returns ");
        list_type(out, &action->arguments[i].type);
        if (action->arguments[i].object.length)
            list_object(out, program, &action->arguments[i].object);
    }
}

void dif_disassemble(const struct dif_program *program, struct text *out)
{
    for (size_t i = 0; i < program->clause_count; i++) {
        const struct dif_clause *clause = &program->clauses[i];
        const struct dif_probe_pattern *pattern = &clause->pattern;
        if (pattern->id)
            text_printf(out, "\nClause for probe %u\n", pattern->id);
        else
            text_printf(out, "\nClause for %s:%s:%s:%s\n", pattern->provider, pattern->module, pattern->function,
                        pattern->name);
        if (clause->predicate) {
            text_puts(out, "\nPredicate:\nDIFO returns integer\n");
            list_object(out, program, clause->predicate);
        }
        for (size_t j = 0; j < clause->action_count; j++) {
            text_printf(out, "\nAction #%zu: ", j + 1);
            list_action(out, program, &clause->actions[j]);
        }
    }
}
