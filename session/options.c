#include "session/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "vmm/vm.h"

struct option_row {
    const char *name;
    enum option_kind kind;
    enum option_setter last_setter;
    uint64_t least, most;
    const char *words;
};

static const struct option_row rows[OPT_COUNT] = {
#define X(id, name, kind, setter, least, most, words) {name, OPTION_##kind, SET_##setter, least, most, words},
    OPTIONS(X)
#undef X
};

struct option_unit {
    const char *words;
    uint64_t scale;
};

static const struct option_unit size_units[] = {
    {"", 1}, {"k|kb|kib", KIB}, {"m|mb|mib", MIB}, {"g|gb|gib", GIB}, {"t|tb|tib", 1024 * GIB}, {NULL, 0},
};

static const struct option_unit time_units[] = {
    {"ns|nsec", 1},
    {"us|usec", NS_PER_US},
    {"ms|msec", NS_PER_MS},
    {"|s|sec", NS_PER_SECOND},
    {"m|min", 60 * NS_PER_SECOND},
    {"h|hour", 3600 * NS_PER_SECOND},
    {"d|day", 86400 * NS_PER_SECOND},
    {NULL, 0},
};

/* The place of `word` among the words that bars separate, or -1. */
static int64_t word_index(const char *words, const char *word)
{
    for (int64_t index = 0;; index++) {
        const size_t length = strcspn(words, "|");
        if (length == strlen(word) && strncasecmp(words, word, length) == 0)
            return index;
        if (!words[length])
            return -1;
        words += length + 1;
    }
}

/* The parsers return a number that is not negative, or -1. */

static int64_t parse_boolean(const char *text)
{
    if (!text || word_index("|yes|on|true|enable|enabled|set|1", text) >= 0)
        return 1;
    return word_index("no|off|false|disable|disabled|unset|0", text) >= 0 ? 0 : -1;
}

static int64_t parse_integer(const char *text, const char **suffix)
{
    char *end;
    errno = 0;
    const int64_t number = strtoll(text, &end, 0);
    *suffix = end;
    return isdigit((unsigned char)text[0]) && errno == 0 ? number : -1;
}

static int64_t scale_by_unit(long double number, const char *suffix, const struct option_unit *units)
{
    for (; units->words; units++)
        if (word_index(units->words, suffix) >= 0)
            return number >= 0 && number * units->scale <= INT64_MAX ? (int64_t)(number * units->scale) : -1;
    return -1;
}

static int64_t parse_duration(const char *text)
{
    /* Not strtod, whose decimal point is the locale's. */
    const char *suffix;
    long double number = parse_integer(text, &suffix);
    if (number >= 0 && suffix[0] == '.') {
        uint64_t divisor = 1;
        for (suffix++; isdigit((unsigned char)*suffix) && divisor < NS_PER_SECOND; suffix++, divisor *= 10)
            number = number * 10 + (*suffix - '0');
        const int64_t scaled = scale_by_unit(number, suffix, time_units);
        return scaled < 0 ? -1 : scaled / (int64_t)divisor;
    }
    return scale_by_unit(number, suffix, time_units);
}

static int64_t parse_range(const char *text, int64_t *first)
{
    const char *suffix;
    int64_t last = parse_integer(text, &suffix);
    *first = suffix[0] == '-' ? last : 1;
    if (suffix[0] == '-')
        last = parse_integer(suffix + 1, &suffix);
    return suffix[0] || *first < 0 || *first > last ? -1 : last;
}

static int64_t parse_number(const struct option_row *row, const char *text)
{
    const char *suffix;
    const int64_t number = parse_integer(text, &suffix);
    switch (row->kind) {
    case OPTION_CHOICE: return word_index(row->words, text);
    case OPTION_RANGE: return parse_range(text, &(int64_t){0});
    case OPTION_SIZE: return scale_by_unit(number, suffix, size_units);
    case OPTION_DURATION: return parse_duration(text);
    case OPTION_INSTANT: return suffix[0] ? parse_duration(text) : number;
    case OPTION_RATE:
        if (word_index("|hz", suffix) >= 0)
            return number > 0 ? (int64_t)NS_PER_SECOND / number : number;
        return scale_by_unit(number, suffix, time_units);
    default: return suffix[0] ? -1 : number;
    }
}

static const char *expected_form(const struct option_row *row)
{
    switch (row->kind) {
    case OPTION_FLAG:
    case OPTION_SWITCH: return "yes or no";
    case OPTION_NUMBER: return "a whole number";
    case OPTION_SIZE: return "a size such as 64k or 2g";
    case OPTION_RATE: return "a rate such as 10hz or 100ms";
    case OPTION_DURATION: return "a duration such as 30s or 5m";
    case OPTION_INSTANT: return "a timestamp such as 1500000000 or 1.5s";
    case OPTION_RANGE: return "a count such as 1000, or a range such as 1001-2000";
    case OPTION_CHOICE: return row->words;
    default: return "a value";
    }
}

static bool parse_value(const struct option_row *row, const char *text, int64_t *number, struct error *err)
{
    if (row->kind == OPTION_FLAG || row->kind == OPTION_SWITCH)
        *number = parse_boolean(text);
    else if (!text || !text[0])
        return error_set(err, "Invalid value for specified option: %s needs %s", row->name, expected_form(row));
    else
        *number = row->kind == OPTION_STRING || row->kind == OPTION_LIST ? 1 : parse_number(row, text);

    if (*number < 0)
        return error_set(err, "Invalid value for specified option: %s takes %s, not '%s'", row->name,
                         expected_form(row), text);
    if ((uint64_t)*number < row->least)
        return error_set(err, "Invalid value for specified option: %s must be at least %" PRIu64, row->name,
                         row->least);
    if (row->most && (uint64_t)*number > row->most)
        return error_set(err, "Invalid value for specified option: the limit for %s is %" PRIu64, row->name, row->most);
    return true;
}

static bool same_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "-_");
        b += strspn(b, "-_");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

bool option_find(const char *name, enum option *option, struct error *err)
{
    for (*option = 0; *option < OPT_COUNT; (*option)++)
        if (same_name(rows[*option].name, name))
            return true;
    return error_set(err, "Invalid option name");
}

bool options_set(struct options *options, enum option option, const char *value, enum option_setter setter,
                 struct error *err)
{
    const struct option_row *row = &rows[option];
    if (setter > row->last_setter && setter == SET_AT_RUN_TIME)
        return error_set(err, "Operation illegal when tracing is active");
    if (setter > row->last_setter)
        return error_set(err, "%s reaches into the host, so only the command line can set it", row->name);
    if (row->kind == OPTION_IGNORED)
        return true;

    int64_t number;
    if (!parse_value(row, value, &number, err))
        return false;
    struct option_value *slot = &options->values[option];
    if (!slot->set)
        slot->first_setter = setter;
    slot->set = row->kind != OPTION_FLAG || number;
    slot->number = number;
    if (row->kind == OPTION_RANGE)
        parse_range(value, &slot->first);
    if (row->kind == OPTION_STRING || row->kind == OPTION_LIST)
        VEC_PUSH(&slot->strings, must_strdup(value));
    return true;
}

bool option_is_of_machine(enum option option)
{
    static const enum option all[] = {
        OPT_APPEND,     OPT_BOOTCACHE, OPT_CHAOS,    OPT_CHECK_KERNEL, OPT_CONSOLE,  OPT_CONSOLE_LOG, OPT_CORE,
        OPT_CPUS,       OPT_DEBUGINFO, OPT_DISK,     OPT_ENGINE,       OPT_FORWARD,  OPT_FROM_BOOT,   OPT_GDB,
        OPT_HOST,       OPT_IMAGE,     OPT_INITRD,   OPT_ISA,          OPT_JIT,      OPT_JOBS,        OPT_KASLR,
        OPT_KEEP_GOING, OPT_KERNEL,    OPT_LOCKSTEP, OPT_MEMORY,       OPT_MINIMIZE, OPT_MODULES,     OPT_NET,
        OPT_PCAP,       OPT_REALTIME,  OPT_REWIND,   OPT_ROOT,         OPT_SCHEDULE, OPT_SEED,        OPT_SEEDS,
        OPT_SERVE,      OPT_SHARE,
    };
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        if (all[i] == option)
            return true;
    return false;
}

bool option_has_value(const struct options *options, enum option option, const char *value)
{
    const struct option_row *const row = &rows[option];
    struct error invalid;
    int64_t number;
    return row->kind != OPTION_STRING && row->kind != OPTION_LIST && parse_value(row, value, &number, &invalid) &&
           number == option_number(options, option, row->kind == OPTION_FLAG ? 0 : -1);
}

void options_copy(struct options *to, const struct options *from)
{
    for (enum option option = 0; option < OPT_COUNT; option++) {
        const struct option_value *const value = &from->values[option];
        to->values[option] =
            (struct option_value){value->set, value->first_setter, value->number, .first = value->first};
        VEC_FOREACH (string, &value->strings)
            VEC_PUSH(&to->values[option].strings, must_strdup(*string));
    }
}

void options_free(struct options *options)
{
    for (enum option option = 0; option < OPT_COUNT; option++) {
        VEC_FOREACH (string, &options->values[option].strings)
            free(*string);
        VEC_FREE(&options->values[option].strings);
    }
}
