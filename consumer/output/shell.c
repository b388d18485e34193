/*
 * The command of system(). The format is shell code, and the values are not: one that is more than a plain word is
 * assigned to a variable ahead of the command, which then only names it. The shell never parses what a variable holds,
 * so a value stays text even where we misjudge the format's quoting.
 */
#include <ctype.h>

#include "consumer/output/internal.h"

struct shell_command {
    struct text *assignments;
    unsigned int variables;
    size_t scanned;
    struct text open; /* the quotes and parentheses around this place, innermost last */
    bool escaping;    /* after a backslash */
};

static char innermost(const struct shell_command *command)
{
    return command->open.length ? command->open.data[command->open.length - 1] : '\0';
}

static void scan(struct shell_command *command, const char *code, size_t index)
{
    const char next = code[index], inside = innermost(command);
    const bool closes = inside == '(' ? next == ')' : next == inside;
    if (command->escaping)
        command->escaping = false;
    else if (closes)
        text_truncate(&command->open, command->open.length - 1);
    else if (inside == '\'')
        return;
    else if (next == '\\')
        command->escaping = true;
    else if (inside == '"' ? next == '`' || (next == '(' && code[index - 1] == '$') : strchr("'\"`(", next) != NULL)
        text_putc(&command->open, next);
}

static bool is_plain_word(const char *value)
{
    for (const char *next = value; *next; next++)
        if (!isalnum((uint8_t)*next) && !strchr("_-+./:", *next))
            return false;
    return *value;
}

static void assign(struct shell_command *command, const char *value)
{
    text_printf(command->assignments, "_d%u='", ++command->variables);
    for (; *value; value++) {
        if (*value == '\'')
            text_puts(command->assignments, "'\\''");
        else
            text_putc(command->assignments, *value);
    }
    text_puts(command->assignments, "'; ");
}

static void protect(void *context, struct text *code, size_t start)
{
    struct shell_command *command = context;
    for (; command->scanned < start; command->scanned++)
        scan(command, code->data, command->scanned);
    const char *value = text_string(code) + start;
    if (!is_plain_word(value)) {
        assign(command, value);
        text_truncate(code, start);
        if (command->escaping)
            text_putc(code, '\n'); /* a line continuation, which is nothing */
        const char inside = innermost(command);
        text_printf(code,
                    inside == '\''  ? "'\"${_d%u}\"'"
                    : inside == '"' ? "${_d%u}"
                                    : "\"${_d%u}\"",
                    command->variables);
    }
    command->escaping = false;
    command->scanned = code->length;
}

void output_print_command(struct output *output, const struct dif_recorded_action *action, struct output_values values,
                          struct text *out)
{
    struct shell_command command = {.assignments = out};
    AUTO_TEXT struct text code = {0};
    output_print_formatted(output, &(struct printing){&code, action, values, .filter = protect, .context = &command});
    text_puts(out, text_string(&code));
    text_free(&command.open);
}
