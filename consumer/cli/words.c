#include "consumer/cli/words.h"

#include <ctype.h>

#include "base/text.h"

static bool is_shell_operator(const char *start, size_t length)
{
    return length <= 2 && strspn(start, "|&<>") >= length;
}

static bool is_escape(const char *at, char quote)
{
    return at[0] == '\\' && at[1] && (!quote || (quote == '"' && strchr("$`\"\\\n", at[1])));
}

static bool scan_word(const char **cursor, struct text *word, struct error *err)
{
    const char *at = *cursor;
    char quote = 0;
    for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
        if (is_escape(at, quote)) {
            if (*++at != '\n')
                text_putc(word, *at);
        } else if (*at == quote) {
            quote = 0;
        } else if (!quote && (*at == '"' || *at == '\'')) {
            quote = *at;
        } else {
            text_putc(word, *at);
        }
    }
    *cursor = at;
    return !quote || error_set(err, "the quote %c is never closed", quote);
}

static const char *skip_blanks(const char *at)
{
    while (isspace((unsigned char)*at) || starts_with(at, "\\\n"))
        at++;
    return at;
}

bool words_split(struct arena *arena, const char *line, struct words *words, struct error *err)
{
    *words = (struct words){.items = ARENA_ARRAY(arena, char *, strlen(line) / 2 + 2)};
    for (line = skip_blanks(line); *line; line = skip_blanks(line)) {
        const char *const start = line;
        AUTO_TEXT struct text word = {0};
        if (!scan_word(&line, &word, err))
            return false;
        char *const item = arena_strdup(arena, text_string(&word));
        words->items[words->count++] = item;
        if (!words->shell_operator && is_shell_operator(start, line - start))
            words->shell_operator = item;
    }
    return true;
}
