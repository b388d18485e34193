/* The options, which -x, long flags, pragmas, setopt() and dtrace_setopt() share. docs/options.md describes each. */
#pragma once

#include <dtrace.h>

#include "base/error.h"
#include "base/vec.h"

/* How an option's value is written. */
enum option_kind {
    OPTION_FLAG,   /* nothing, or yes, no and their kin; off is unset */
    OPTION_SWITCH, /* the same, but off is 0, to tell it from the default */
    OPTION_NUMBER,
    OPTION_SIZE,     /* 16k, 4m */
    OPTION_RATE,     /* 10hz or 100ms, kept as a period; a bare number is in hertz */
    OPTION_DURATION, /* 100ms; a bare number is in seconds */
    OPTION_INSTANT,  /* the same, but a bare number is in nanoseconds, as `timestamp` is */
    OPTION_RANGE,    /* 5-9, or 9 for 1-9; `number` is the last */
    OPTION_CHOICE,   /* kept as an index into the row's words */
    OPTION_STRING,
    OPTION_LIST,    /* a string that adds to the earlier ones */
    OPTION_IGNORED, /* DTrace's, with no meaning here */
};

/* Who sets an option, from the most trusted to the least. Each option names the least trusted that may set it. */
enum option_setter {
    SET_BY_USER, /* the command line or the API; options that reach into the host go no further */
    SET_BY_PRAGMA,
    SET_AT_RUN_TIME,
};

/* X(id, name, kind, the last setter allowed, least, most, words); `most` 0 is no limit. */
/* clang-format off */
#define OPTIONS(X) \
    X(AGGHIST,       "agghist",       FLAG,     AT_RUN_TIME, 0, 0, NULL) \
    X(AGGNOZERO,     "aggnozero",     FLAG,     AT_RUN_TIME, 0, 0, NULL) \
    X(AGGPACK,       "aggpack",       FLAG,     AT_RUN_TIME, 0, 0, NULL) \
    X(AGGPERCPU,     "aggpercpu",     IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(AGGRATE,       "aggrate",       RATE,     AT_RUN_TIME, 0, 0, NULL) \
    X(AGGSIZE,       "aggsize",       SIZE,     BY_PRAGMA,   0, 0, NULL) \
    X(AGGSORTKEY,    "aggsortkey",    FLAG,     AT_RUN_TIME, 0, 0, NULL) \
    X(AGGSORTKEYPOS, "aggsortkeypos", NUMBER,   AT_RUN_TIME, 0, INT32_MAX, NULL) \
    X(AGGSORTPOS,    "aggsortpos",    NUMBER,   AT_RUN_TIME, 0, INT32_MAX, NULL) \
    X(AGGSORTREV,    "aggsortrev",    FLAG,     AT_RUN_TIME, 0, 0, NULL) \
    X(AGGZOOM,       "aggzoom",       FLAG,     AT_RUN_TIME, 0, 0, NULL) \
    X(AMIN,          "amin",          STRING,   BY_PRAGMA,   0, 0, NULL) \
    X(ANY_STATUS,    "any-status",    FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(APPEND,        "append",        LIST,     BY_PRAGMA,   0, 0, NULL) \
    X(ARGREF,        "argref",        FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(ATTACH,        "attach",        STRING,   BY_USER,     0, 0, NULL) \
    X(BOOTCACHE,     "bootcache",     SWITCH,   BY_PRAGMA,   0, 0, NULL) \
    X(BUFPOLICY,     "bufpolicy",     CHOICE,   BY_PRAGMA,   0, 0, "ring|fill|switch") \
    X(BUFRESIZE,     "bufresize",     CHOICE,   BY_PRAGMA,   0, 0, "auto|manual") \
    X(BUFSIZE,       "bufsize",       SIZE,     BY_PRAGMA,   0, 0, NULL) \
    X(CHAOS,         "chaos",         FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(CHECK_KERNEL,  "check-kernel",  FLAG,     BY_USER,     0, 0, NULL) \
    X(CLEANRATE,     "cleanrate",     RATE,     BY_PRAGMA,   0, 0, NULL) \
    X(CONSOLE,       "console",       FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(CONSOLE_LOG,   "console-log",   STRING,   BY_USER,     0, 0, NULL) \
    X(CORE,          "core",          STRING,   BY_USER,     0, 0, NULL) \
    X(CPP,           "cpp",           FLAG,     BY_USER,     0, 0, NULL) \
    X(CPPHDRS,       "cpphdrs",       FLAG,     BY_USER,     0, 0, NULL) \
    X(CPPPATH,       "cpppath",       STRING,   BY_USER,     0, 0, NULL) \
    X(CPU,           "cpu",           NUMBER,   BY_PRAGMA,   0, VM_MAX_CPUS - 1, NULL) \
    X(CPUS,          "cpus",          NUMBER,   BY_PRAGMA,   1, VM_MAX_CPUS, NULL) \
    X(DEADMAN,       "deadman",       DURATION, BY_PRAGMA,   1, 0, NULL) \
    X(DEBUGINFO,     "debuginfo",     STRING,   BY_USER,     0, 0, NULL) \
    X(DEFAULTARGS,   "defaultargs",   FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(DEFINE,        "define",        LIST,     BY_USER,     0, 0, NULL) \
    X(DESTRUCTIVE,   "destructive",   FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(DISK,          "disk",          LIST,     BY_USER,     0, 0, NULL) \
    X(DROPTAGS,      "droptags",      FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(DYNVARSIZE,    "dynvarsize",    SIZE,     BY_PRAGMA,   0, 0, NULL) \
    X(EMPTY,         "empty",         FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(ENCODING,      "encoding",      CHOICE,   BY_PRAGMA,   0, 0, "ascii|utf8") \
    X(ENGINE,        "engine",        CHOICE,   BY_PRAGMA,   0, 0, "auto|kvm|emu") \
    X(ENV,           "env",           LIST,     BY_PRAGMA,   0, 0, NULL) \
    X(ERRTAGS,       "errtags",       FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(EVALTIME,      "evaltime",      IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(EXIT_STATUS,   "exit-status",   FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(FAIL_ON_OOPS,  "fail-on-oops",  FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(FLOWINDENT,    "flowindent",    FLAG,     AT_RUN_TIME, 0, 0, NULL) \
    X(FORMAT,        "format",        CHOICE,   BY_PRAGMA,   0, 0, "text|json|folded|flamegraph|perfetto") \
    X(FORWARD,       "forward",       LIST,     BY_USER,     0, 0, NULL) \
    X(FROM_BOOT,     "from-boot",     FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(GDB,           "gdb",           STRING,   BY_USER,     0, 0, NULL) \
    X(HOST,          "host",          FLAG,     BY_USER,     0, 0, NULL) \
    X(IMAGE,         "image",         STRING,   BY_USER,     0, 0, NULL) \
    X(INCDIR,        "incdir",        LIST,     BY_USER,     0, 0, NULL) \
    X(INITRD,        "initrd",        STRING,   BY_USER,     0, 0, NULL) \
    X(IREGS,         "iregs",         IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(ISA,           "isa",           CHOICE,   BY_PRAGMA,   0, 0, "x86-64-v3|x86-64-v2") \
    X(JIT,           "jit",           SWITCH,   BY_PRAGMA,   0, 0, NULL) \
    X(JOBS,          "jobs",          NUMBER,   BY_PRAGMA,   1, 1024, NULL) \
    X(JSTACKFRAMES,  "jstackframes",  NUMBER,   BY_PRAGMA,   0, UINT16_MAX, NULL) \
    X(JSTACKSTRSIZE, "jstackstrsize", SIZE,     BY_PRAGMA,   0, 0, NULL) \
    X(KASLR,         "kaslr",         FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(KDEFS,         "kdefs",         IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(KEEP_GOING,    "keep-going",    FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(KERNEL,        "kernel",        STRING,   BY_USER,     0, 0, NULL) \
    X(KNODEFS,       "knodefs",       IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(LATE,          "late",          IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(LAZYLOAD,      "lazyload",      IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(LIBDIR,        "libdir",        LIST,     BY_USER,     0, 0, NULL) \
    X(LINKMODE,      "linkmode",      IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(LINKTYPE,      "linktype",      IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(LOCKSTEP,      "lockstep",      SWITCH,   BY_PRAGMA,   0, 0, NULL) \
    X(MANGLED,       "mangled",       FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(MAXMEM,        "maxmem",        SIZE,     BY_PRAGMA,   MIB, 0, NULL) \
    X(MEMORY,        "memory",        SIZE,     BY_PRAGMA,   2 * MIB, 1024 * GIB, NULL) \
    X(MINIMIZE,      "minimize",      FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(MODULES,       "modules",       LIST,     BY_USER,     0, 0, NULL) \
    X(NET,           "net",           FLAG,     BY_USER,     0, 0, NULL) \
    X(NOLIBS,        "nolibs",        FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(NSPEC,         "nspec",         NUMBER,   BY_PRAGMA,   0, MIB, NULL) \
    X(PCAP,          "pcap",          STRING,   BY_USER,     0, 0, NULL) \
    X(PGMAX,         "pgmax",         IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(PSPEC,         "pspec",         FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(QUIET,         "quiet",         FLAG,     AT_RUN_TIME, 0, 0, NULL) \
    X(RAWBYTES,      "rawbytes",      FLAG,     AT_RUN_TIME, 0, 0, NULL) \
    X(REALTIME,      "realtime",      SWITCH,   BY_PRAGMA,   0, 0, NULL) \
    X(REWIND,        "rewind",        DURATION, BY_PRAGMA,   1, 0, NULL) \
    X(ROOT,          "root",          STRING,   BY_PRAGMA,   0, 0, NULL) \
    X(SCHEDULE,      "schedule",      STRING,   BY_PRAGMA,   0, 0, NULL) \
    X(SEED,          "seed",          NUMBER,   BY_PRAGMA,   0, 0, NULL) \
    X(SEEDS,         "seeds",         RANGE,    BY_PRAGMA,   0, 0, NULL) \
    X(SERVE,         "serve",         STRING,   BY_USER,     0, 0, NULL) \
    X(SHARE,         "share",         LIST,     BY_USER,     0, 0, NULL) \
    X(SINCE,         "since",         INSTANT,  BY_PRAGMA,   0, 0, NULL) \
    X(SPECSIZE,      "specsize",      SIZE,     BY_PRAGMA,   0, 0, NULL) \
    X(SRCLINES,      "srclines",      FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(STACKFRAMES,   "stackframes",   NUMBER,   BY_PRAGMA,   0, UINT16_MAX, NULL) \
    X(STACKINDENT,   "stackindent",   NUMBER,   AT_RUN_TIME, 0, UINT16_MAX, NULL) \
    X(STATS,         "stats",         FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(STATUSRATE,    "statusrate",    RATE,     BY_PRAGMA,   0, 0, NULL) \
    X(STDC,          "stdc",          IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(STRICT,        "strict",        FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(STRIP,         "strip",         IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(STRSIZE,       "strsize",       SIZE,     BY_PRAGMA,   1, MIB, NULL) \
    X(SWITCHRATE,    "switchrate",    RATE,     AT_RUN_TIME, 0, 0, NULL) \
    X(SYSLIBDIR,     "syslibdir",     STRING,   BY_USER,     0, 0, NULL) \
    X(TEMPORAL,      "temporal",      IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(TIMEOUT,       "timeout",       DURATION, BY_PRAGMA,   1, 0, NULL) \
    X(TITLE,         "title",         STRING,   BY_PRAGMA,   0, 0, NULL) \
    X(TREGS,         "tregs",         IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(UDEFS,         "udefs",         IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(UNDEF,         "undef",         LIST,     BY_USER,     0, 0, NULL) \
    X(UNIT,          "unit",          STRING,   BY_PRAGMA,   0, 0, NULL) \
    X(UNODEFS,       "unodefs",       IGNORED,  BY_PRAGMA,   0, 0, NULL) \
    X(USTACKFRAMES,  "ustackframes",  NUMBER,   BY_PRAGMA,   0, UINT16_MAX, NULL) \
    X(VERBOSE,       "verbose",       FLAG,     BY_PRAGMA,   0, 0, NULL) \
    X(VERSION,       "version",       STRING,   BY_PRAGMA,   0, 0, NULL) \
    X(WORKDIR,       "workdir",       STRING,   BY_PRAGMA,   0, 0, NULL) \
    X(ZDEFS,         "zdefs",         FLAG,     BY_PRAGMA,   0, 0, NULL)
/* clang-format on */

enum option {
#define X(id, ...) OPT_##id,
    OPTIONS(X)
#undef X
    OPT_COUNT,
};

/* In the order of the engine row's words. */
enum engine_choice {
    ENGINE_AUTO,
    ENGINE_KVM,
    ENGINE_EMU
};

/* In the order of the format row's words. */
enum output_format {
    OUTPUT_TEXT,
    OUTPUT_JSON,
    OUTPUT_FOLDED,
    OUTPUT_FLAMEGRAPH,
    OUTPUT_PERFETTO,
};

struct option_value {
    bool set;
    enum option_setter first_setter;
    int64_t number;
    int64_t first; /* of a range */
    VEC(char *) strings;
};

/* A zeroed set has nothing set. */
struct options {
    struct option_value values[OPT_COUNT];
};

/* Finds an option by its name, in which dashes and underscores do not count. */
bool option_find(const char *name, enum option *option, struct error *err);
/* Parses and stores a value, which may be NULL to turn a flag on. */
bool options_set(struct options *options, enum option option, const char *value, enum option_setter setter,
                 struct error *err);
/* Whether it shapes the machine or its whole run, and so is not for a script that attaches to one. */
bool option_is_of_machine(enum option option);
/* Whether setting it to this value would change nothing. A string never counts, since it may be a relative path. */
bool option_has_value(const struct options *options, enum option option, const char *value);
/* `to` must have nothing set. */
void options_copy(struct options *to, const struct options *from);
void options_free(struct options *options);

static inline bool option_is_set(const struct options *options, enum option option)
{
    return options->values[option].set;
}

static inline int64_t option_number(const struct options *options, enum option option, int64_t fallback)
{
    return option_is_set(options, option) ? options->values[option].number : fallback;
}

/* The last value that a string option was given, or NULL if it is unset. */
static inline const char *option_string(const struct options *options, enum option option)
{
    return option_is_set(options, option) ? VEC_LAST(&options->values[option].strings) : NULL;
}
