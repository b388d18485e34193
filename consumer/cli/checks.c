#include "consumer/cli/checks.h"

#include <stdlib.h>

#define SPACES " \t\r\n"

static const char *next_heading(const char *text)
{
    const char *const need = strstr(text, "\n/* need "), *const check = strstr(text, "\n/* check ");
    return (need && check ? MIN(need, check) : need ?: check) ?: text + strlen(text);
}

/* Takes the next field of a heading, which is "" after the last. */
static const char *take_field(char **fields)
{
    char *const field = strsep(fields, "|");
    if (!field)
        return "";
    for (size_t length = strlen(field); length && field[length - 1] == ' ';)
        field[--length] = '\0';
    return field + strspn(field, " ");
}

void checks_parse(struct check_list *list, const char *text)
{
    const char *at = next_heading(text);
    list->prelude = arena_strndup(&list->arena, text, at - text);
    while (*at) {
        const char *const start = at + strlen("\n/* "), *const body = strchrnul(start, '\n');
        char *fields = arena_strndup(&list->arena, start, body - start - strlen("*/"));
        const bool is_need = streq(strsep(&fields, " "), "need");
        const char *const name = take_field(&fields), *const second = take_field(&fields),
                          *const answer = take_field(&fields);
        at = next_heading(body);
        const char *const program = arena_strndup(&list->arena, body, at - body);
        if (is_need)
            VEC_PUSH(&list->needs, (struct check_need){name, second, .program = program});
        else
            VEC_PUSH(&list->checks,
                     (struct check){name, program, second, answer, .run = fields ? take_field(&fields) : "main"});
    }
}

void checks_free(struct check_list *list)
{
    VEC_FOREACH (check, &list->checks)
        text_free(&check->output);
    VEC_FREE(&list->checks);
    VEC_FREE(&list->needs);
    arena_free(&list->arena);
}

const char *checks_first_lack(const struct check_list *list, const char *needs)
{
    for (size_t length; (length = strcspn(needs, " ")); needs += length + strspn(needs + length, " "))
        VEC_FOREACH (need, &list->needs)
            if (!need->is_met && strlen(need->name) == length && strncmp(need->name, needs, length) == 0)
                return need->option;
    return NULL;
}

/* Returns the length of a mark such as "<7>" at the start of the text, or 0. */
static size_t mark_length(const char *text)
{
    const size_t digits = *text == '<' ? strspn(text + 1, "0123456789") : 0;
    return digits && text[1 + digits] == '>' ? digits + 2 : 0;
}

void checks_take_output(struct check_list *list, const char *printed)
{
    struct text *output = NULL;
    for (bool starts_word = true; *printed;) {
        const size_t mark = mark_length(printed);
        if (mark) {
            const size_t number = strtoul(printed + 1, NULL, 10);
            output = number < list->checks.count ? &list->checks.items[number].output : NULL;
        }
        const size_t gap = mark ?: strspn(printed, SPACES);
        if (!gap && output) {
            text_puts(output, starts_word && output->length ? " " : "");
            text_putc(output, *printed >= ' ' && *printed <= '~' ? *printed : '?');
        }
        starts_word = gap > 0;
        printed += gap ?: 1;
    }
}
