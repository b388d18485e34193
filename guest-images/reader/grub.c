/*
 * grub.cfg is a script. This follows only what grub-mkconfig writes: the last `set` of a variable outside the menu
 * counts, and the first `linux` and `initrd` of an entry.
 */
#include <ctype.h>
#include <stdlib.h>

#include "guest-images/reader/reader.h"

#define MAX_WORDS 256
#define MAX_DEPTH 8
#define MAX_VARIABLES 256

static struct {
    char *name, *value;
} variables[MAX_VARIABLES];

static size_t place_of(const char *name, size_t length)
{
    size_t i = 0;
    while (i < MAX_VARIABLES - 1 && variables[i].name &&
           (strlen(variables[i].name) != length || strncmp(variables[i].name, name, length) != 0))
        i++;
    return i;
}

static void assign(const char *assignment)
{
    const size_t length = strcspn(assignment, "="), place = place_of(assignment, length);
    if (!assignment[length] || place == MAX_VARIABLES - 1)
        return;
    free(variables[place].name);
    variables[place].name = strndup(assignment, strcspn(assignment, "\r\n"));
    variables[place].name[length] = '\0';
    variables[place].value = variables[place].name + length + 1;
}

void expand_grub_variables(char *text, size_t size)
{
    char *const copy = strdup(text);
    FILE *const out = fmemopen(text, size, "w");
    *text = '\0';
    for (const char *at = copy; out && at && *at;) {
        const bool braced = starts_with(at, "${");
        const char *const name = at + 1 + braced;
        size_t length = 0;
        while (*at == '$' && (isalnum((unsigned char)name[length]) || name[length] == '_'))
            length++;
        if (length)
            fputs(variables[place_of(name, length)].value ?: "", out);
        else
            fputc(*at, out);
        at = length ? name + length + (braced && name[length]) : at + 1;
    }
    if (out)
        fclose(out);
    free(copy);
}

const char *grub_default(void)
{
    return variables[place_of("default", strlen("default"))].value ?: "";
}

/* Cuts the line into words in place, and takes their quotes off. */
static size_t split(char *line, char *words[MAX_WORDS])
{
    size_t count = 0;
    for (char *from = line; *(from += strspn(from, " \t\r\n;")) && *from != '#' && count < MAX_WORDS;) {
        char *to = words[count++] = from, quote = '\0';
        for (; *from && (quote || !strchr(" \t\r\n;", *from)); from++) {
            if (quote ? *from == quote : *from == '"' || *from == '\'')
                quote = (char)(quote ? '\0' : *from);
            else
                *to++ = *(from += *from == '\\' && quote != '\'' && from[1]);
        }
        from += *from != '\0';
        *to = '\0';
    }
    return count;
}

static void join(char *const *words, size_t count, char *out, size_t size)
{
    for (size_t i = 0, length = 0; i < count && length < size; i++) {
        const char *const value = strchr(words[i], ' ') ? strchr(words[i], '=') : NULL;
        length += value ? snprintf(out + length, size - length, " %.*s=\"%s\"" + !i, (int)(value - words[i]), words[i],
                                   value + 1)
                        : snprintf(out + length, size - length, " %s" + !i, words[i]);
    }
}

/* `wanted` has a part for each level, with > between them: a number, a title or an id. */
static bool is_wanted(const char *wanted, size_t level, uint32_t index, char *const *words, size_t count)
{
    for (; level && *wanted; level--)
        wanted += strcspn(wanted, ">") + (strchr(wanted, '>') != NULL);
    const size_t length = strcspn(wanted, ">");
    if (strspn(wanted, "0123456789") == length)
        return strtoul(wanted, NULL, 10) == index;
    for (size_t i = 1; i < count; i++)
        if (strlen(words[i]) == length && strncmp(words[i], wanted, length) == 0)
            return true;
    return false;
}

struct menu_reader {
    size_t depth;        /* of braces */
    size_t wanted_depth; /* of those that lead to the wanted entry */
    uint32_t indexes[MAX_DEPTH];
    uint32_t serial, owners[2]; /* of the entry that is being read, and of those that have filled the next two */
    struct boot_entry first, wanted;
};

static void take_command(struct boot_entry *entry, uint32_t *owner, uint32_t serial, char *const *words, size_t count)
{
    if (starts_with(words[0], "linux") && !*entry->kernel) {
        *owner = serial;
        snprintf(entry->kernel, sizeof entry->kernel, "%s", words[1]);
        join(words + 2, count - 2, entry->line, sizeof entry->line);
    } else if (starts_with(words[0], "initrd") && *owner == serial && !*entry->initrds) {
        join(words + 1, count - 1, entry->initrds, sizeof entry->initrds);
    }
}

static void take_line(struct menu_reader *menu, char *const *words, size_t count)
{
    if (streq(words[count - 1], "{")) {
        const bool is_item =
            (streq(words[0], "menuentry") || streq(words[0], "submenu")) && menu->depth < MAX_DEPTH - 1;
        if (is_item && menu->wanted_depth == menu->depth &&
            is_wanted(grub_default(), menu->depth, menu->indexes[menu->depth], words, count))
            menu->wanted_depth++;
        if (is_item) {
            menu->indexes[menu->depth]++;
            menu->indexes[menu->depth + 1] = 0;
        }
        menu->depth++;
        menu->serial++;
    } else if (streq(words[0], "}") && menu->depth) {
        menu->depth--;
        menu->wanted_depth = MIN(menu->wanted_depth, menu->depth);
    } else if (count > 1 && streq(words[0], "set") && !menu->depth) {
        char assignment[LINE_SIZE];
        snprintf(assignment, sizeof assignment, "%s", words[1]);
        expand_grub_variables(assignment, sizeof assignment);
        /* The script copies this variable about only when it boots an entry once. */
        if (!starts_with(assignment, "saved_entry="))
            assign(assignment);
    } else if (count > 1) {
        take_command(&menu->first, &menu->owners[0], menu->serial, words, count);
        if (menu->wanted_depth == menu->depth)
            take_command(&menu->wanted, &menu->owners[1], menu->serial, words, count);
    }
}

static FILE *open_beside(int top, const char *folder, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open_text(top, path);
}

bool read_grub_menu(int top, const char *folder, struct boot_entry *entry)
{
    char line[LINE_SIZE], *words[MAX_WORDS];
    FILE *file = open_beside(top, folder, "grubenv");
    while (file && fgets(line, sizeof line, file))
        assign(line);
    if (file)
        fclose(file);
    if (!(file = open_beside(top, folder, "grub.cfg")))
        return false;

    struct menu_reader menu = {0};
    while (fgets(line, sizeof line, file)) {
        const size_t count = split(line, words);
        if (count)
            take_line(&menu, words, count);
    }
    fclose(file);
    *entry = *menu.wanted.kernel ? menu.wanted : menu.first;
    return *entry->kernel;
}
