#include "symbols/perf_map.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_NAMES_SHOWN 4
#define MAX_ENTRIES_SEARCHED 65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool take_number(char **rest, uint64_t *number)
{
    char *const start = *rest + strspn(*rest, " \t");
    *number = strtoull(start, rest, 16);
    return isxdigit((unsigned char)*start) && isblank((unsigned char)**rest);
}

static int compare_entries(const void *a, const void *b)
{
    const struct perf_map_entry *const first = a, *const second = b;
    return (first->start > second->start) - (first->start < second->start)
               ?: (first->name > second->name) - (first->name < second->name);
}

void perf_map_read(struct perf_map *map, struct span file)
{
    map->entries.count = 0;
    text_truncate(&map->lines, 0);
    text_append(&map->lines, (const char *)file.data, file.size);
    text_putc(&map->lines, '\n');
    char *const first = map->lines.data, *const last = first + map->lines.length;
    for (char *line = first + (starts_with(first, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0), *end; line < last;
         line = end + 1) {
        end = memchr(line, '\n', last - line);
        *end = '\0';
        line[strcspn(line, "\r")] = '\0';
        uint64_t start, size;
        if (take_number(&line, &start) && take_number(&line, &size) && start + size > start &&
            line[strspn(line, " \t")])
            VEC_PUSH(&map->entries,
                     (struct perf_map_entry){start, start + size, .name = line + strspn(line, " \t") - first});
    }
    VEC_SORT(&map->entries, compare_entries);
    uint64_t farthest = 0;
    VEC_FOREACH (entry, &map->entries)
        entry->farthest_end = farthest = MAX(farthest, entry->end);
}

void perf_map_free(struct perf_map *map)
{
    text_free(&map->lines);
    VEC_FREE(&map->entries);
}

/* Keeps the places of the newest names that differ, in order. There is room for one more. */
static size_t add_name(const struct perf_map *map, size_t *names, size_t count, size_t name)
{
    for (size_t i = 0; i < count; i++)
        if (streq(map->lines.data + names[i], map->lines.data + name))
            return count;
    size_t place = count;
    for (; place > 0 && names[place - 1] < name; place--)
        names[place] = names[place - 1];
    names[place] = name;
    return MIN(count + 1, MAX_NAMES_SHOWN + 1);
}

bool perf_map_find(const struct perf_map *map, uint64_t address, uint64_t *start, struct text *name)
{
    const struct perf_map_entry *const entries = map->entries.items;
    size_t after = 0;
    for (size_t high = map->entries.count; after < high;) {
        const size_t middle = after + (high - after) / 2;
        if (entries[middle].start <= address)
            after = middle + 1;
        else
            high = middle;
    }

    size_t names[MAX_NAMES_SHOWN + 2], count = 0;
    *start = 0;
    for (size_t i = after; i-- > 0 && entries[i].farthest_end > address && after - i <= MAX_ENTRIES_SEARCHED;) {
        /* What is given as the start has these same names. */
        const uint64_t edge = entries[i].end <= address ? entries[i].end : entries[i].start;
        *start = MAX(*start, edge);
        if (address < entries[i].end)
            count = add_name(map, names, count, entries[i].name);
    }
    for (size_t i = 0; i < count; i++)
        text_printf(name, "%s%s", i ? " or " : "", i < MAX_NAMES_SHOWN ? map->lines.data + names[i] : "another");
    return count;
}
