#include "dcc/builtins.h"

#include "dcc/parse/syntax.h"

#define V(minor) D_VERSION(1, minor, 0)
#define OURS 0

#define VARIABLE(name, id, since, type)                                                                                \
    {                                                                                                                  \
        name, BUILTIN_VARIABLE, DIF_VAR_##id, since, type,                                                             \
        {                                                                                                              \
            NULL                                                                                                       \
        }                                                                                                              \
    }
#define ARRAY(name, id, since)                                                                                         \
    {                                                                                                                  \
        name, BUILTIN_ARRAY, DIF_VAR_##id, since, "uint64_t",                                                          \
        {                                                                                                              \
            NULL                                                                                                       \
        }                                                                                                              \
    }
#define SUBROUTINE(name, id, since, type, ...)                                                                         \
    {                                                                                                                  \
        name, BUILTIN_SUBROUTINE, DIF_SUBR_##id, since, type,                                                          \
        {                                                                                                              \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }
#define ACTION(name, id, since, ...)                                                                                   \
    {                                                                                                                  \
        name, BUILTIN_ACTION, DIF_ACT_##id, since, "void",                                                             \
        {                                                                                                              \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }
#define RECORDER(name, id, since, parameter)                                                                           \
    {                                                                                                                  \
        name, BUILTIN_RECORDER, DIF_VALUE_##id, since, NULL,                                                           \
        {                                                                                                              \
            parameter                                                                                                  \
        }                                                                                                              \
    }
#define AGGREGATING(name, id, since, ...)                                                                              \
    {                                                                                                                  \
        name, BUILTIN_AGGREGATING, DIF_AGG_##id, since, "void",                                                        \
        {                                                                                                              \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }

/* clang-format off */
static const struct builtin builtins[] = {
    {"NULL", BUILTIN_CONSTANT, 0, V(0), "int", {NULL}},

    ARRAY("args", ARGS, V(0)),
    ARRAY("regs", REGS, OURS),
    ARRAY("uregs", UREGS, V(0)),
    VARIABLE("arg0", ARG0, V(0), "int64_t"),
    VARIABLE("arg1", ARG1, V(0), "int64_t"),
    VARIABLE("arg2", ARG2, V(0), "int64_t"),
    VARIABLE("arg3", ARG3, V(0), "int64_t"),
    VARIABLE("arg4", ARG4, V(0), "int64_t"),
    VARIABLE("arg5", ARG5, V(0), "int64_t"),
    VARIABLE("arg6", ARG6, V(0), "int64_t"),
    VARIABLE("arg7", ARG7, V(0), "int64_t"),
    VARIABLE("arg8", ARG8, V(0), "int64_t"),
    VARIABLE("arg9", ARG9, V(0), "int64_t"),
    VARIABLE("caller", CALLER, V(0), "uintptr_t"),
    VARIABLE("cpu", CPU, OURS, "processorid_t"),
    VARIABLE("curthread", CURTHREAD, V(0), "struct task_struct *"),
    VARIABLE("cwd", CWD, OURS, "string"),
    VARIABLE("epid", EPID, V(0), "uint_t"),
    VARIABLE("errno", ERRNO, V(0), "int"),
    VARIABLE("execargs", EXECARGS, OURS, "string"),
    VARIABLE("execname", EXECNAME, V(0), "string"),
    VARIABLE("gid", GID, V(0), "gid_t"),
    VARIABLE("id", ID, V(0), "uint_t"),
    VARIABLE("ipl", IPL, V(0), "uint_t"),
    VARIABLE("pid", PID, V(0), "pid_t"),
    VARIABLE("ppid", PPID, V(0), "pid_t"),
    VARIABLE("probefunc", PROBEFUNC, V(0), "string"),
    VARIABLE("probemod", PROBEMOD, V(0), "string"),
    VARIABLE("probename", PROBENAME, V(0), "string"),
    VARIABLE("probeprov", PROBEPROV, V(0), "string"),
    VARIABLE("root", ROOT, OURS, "string"),
    VARIABLE("stackdepth", STACKDEPTH, V(0), "uint32_t"),
    VARIABLE("threadname", THREADNAME, OURS, "string"),
    VARIABLE("tid", TID, V(0), "id_t"),
    VARIABLE("timestamp", TIMESTAMP, V(0), "uint64_t"),
    VARIABLE("ucaller", UCALLER, V(2), "uint64_t"),
    VARIABLE("uid", UID, V(0), "uid_t"),
    VARIABLE("ustackdepth", USTACKDEPTH, V(2), "uint32_t"),
    VARIABLE("vtimestamp", VTIMESTAMP, V(0), "uint64_t"),
    VARIABLE("walltimestamp", WALLTIMESTAMP, V(0), "int64_t"),
    VARIABLE("zonename", ZONENAME, V(0), "string"),

    SUBROUTINE("alloca", ALLOCA, V(0), "void *", "size_t"),
    SUBROUTINE("basename", BASENAME, V(0), "string", "char *"),
    SUBROUTINE("bcopy", BCOPY, V(0), "void", "void *", "void *", "size_t"),
    SUBROUTINE("cleanpath", CLEANPATH, V(0), "string", "char *"),
    SUBROUTINE("copyin", COPYIN, V(0), "void *", "&", "size_t"),
    SUBROUTINE("copyinstr", COPYINSTR, V(0), "string", "&", "?size_t"),
    SUBROUTINE("copyinto", COPYINTO, V(0), "void", "&", "size_t", "void *"),
    SUBROUTINE("copyout", COPYOUT, V(0), "void", "void *", "&", "size_t"),
    SUBROUTINE("copyoutstr", COPYOUTSTR, V(0), "void", "char *", "&", "size_t"),
    SUBROUTINE("d_path", D_PATH, OURS, "string", "struct path *"),
    SUBROUTINE("dentry_path", DENTRY_PATH, OURS, "string", "struct dentry *", "?struct vfsmount *"),
    SUBROUTINE("dirname", DIRNAME, V(0), "string", "char *"),
    SUBROUTINE("getf", GETF, V(10), "struct file *", "int"),
    SUBROUTINE("getmajor", GETMAJOR, V(0), "uint32_t", "uint64_t"),
    SUBROUTINE("getminor", GETMINOR, V(0), "uint32_t", "uint64_t"),
    SUBROUTINE("htonl", HTONL, V(3), "uint32_t", "uint32_t"),
    SUBROUTINE("htonll", HTONLL, V(3), "uint64_t", "uint64_t"),
    SUBROUTINE("htons", HTONS, V(3), "uint16_t", "uint16_t"),
    SUBROUTINE("index", INDEX, V(1), "int", "char *", "char *", "?int"),
    SUBROUTINE("inet_ntoa", INET_NTOA, V(5), "string", "void *"),
    SUBROUTINE("inet_ntoa6", INET_NTOA6, V(5), "string", "void *"),
    SUBROUTINE("inet_ntop", INET_NTOP, V(5), "string", "int", "void *"),
    SUBROUTINE("json", JSON, V(11), "string", "char *", "char *"),
    SUBROUTINE("lltostr", LLTOSTR, V(0), "string", "int64_t", "?int"),
    SUBROUTINE("mutex_owned", MUTEX_OWNED, V(0), "int", "&"),
    SUBROUTINE("mutex_owner", MUTEX_OWNER, V(0), "struct task_struct *", "&"),
    SUBROUTINE("mutex_type_adaptive", MUTEX_TYPE_ADAPTIVE, V(0), "int", "&"),
    SUBROUTINE("mutex_type_spin", MUTEX_TYPE_SPIN, V(0), "int", "&"),
    SUBROUTINE("ntohl", NTOHL, V(3), "uint32_t", "uint32_t"),
    SUBROUTINE("ntohll", NTOHLL, V(3), "uint64_t", "uint64_t"),
    SUBROUTINE("ntohs", NTOHS, V(3), "uint16_t", "uint16_t"),
    SUBROUTINE("percpu", PERCPU, OURS, "void *", "&", "?int"),
    SUBROUTINE("progenyof", PROGENYOF, V(0), "int", "pid_t"),
    SUBROUTINE("psargc", PSARGC, OURS, "int", "struct task_struct *"),
    SUBROUTINE("psargs", PSARGS, OURS, "string", "struct task_struct *"),
    SUBROUTINE("rand", RAND, V(0), "int", NULL),
    SUBROUTINE("rindex", RINDEX, V(1), "int", "char *", "char *", "?int"),
    SUBROUTINE("rw_iswriter", RW_ISWRITER, V(0), "int", "&"),
    SUBROUTINE("rw_read_held", RW_READ_HELD, V(0), "int", "&"),
    SUBROUTINE("rw_write_held", RW_WRITE_HELD, V(0), "int", "&"),
    SUBROUTINE("speculation", SPECULATION, V(0), "int", NULL),
    SUBROUTINE("strchr", STRCHR, V(1), "string", "char *", "char"),
    SUBROUTINE("strjoin", STRJOIN, V(0), "string", "char *", "char *"),
    SUBROUTINE("strlen", STRLEN, V(0), "size_t", "char *"),
    SUBROUTINE("strrchr", STRRCHR, V(1), "string", "char *", "char"),
    SUBROUTINE("strstr", STRSTR, V(1), "string", "char *", "char *"),
    SUBROUTINE("strtok", STRTOK, V(1), "string", "char *", "char *"),
    SUBROUTINE("strtoll", STRTOLL, V(11), "int64_t", "char *", "?int"),
    SUBROUTINE("substr", SUBSTR, V(1), "string", "char *", "int", "?int"),
    SUBROUTINE("tolower", TOLOWER, V(8), "string", "char *"),
    SUBROUTINE("toupper", TOUPPER, V(8), "string", "char *"),

    ACTION("breakpoint", BREAKPOINT, V(0), NULL),
    ACTION("chill", CHILL, V(0), "int64_t"),
    ACTION("clear", CLEAR, V(0), "..."),
    ACTION("commit", COMMIT, V(0), "int"),
    ACTION("denormalize", DENORMALIZE, V(0), "..."),
    ACTION("discard", DISCARD, V(0), "int"),
    ACTION("exit", EXIT, V(0), "int"),
    ACTION("freopen", FREOPEN, V(1), "@", "..."),
    ACTION("ftruncate", FTRUNCATE, V(0), NULL),
    ACTION("normalize", NORMALIZE, V(0), "..."),
    ACTION("panic", PANIC, V(0), NULL),
    ACTION("print", PRINT, V(9), "@"),
    ACTION("printa", PRINTA, V(0), "@", "..."),
    ACTION("printf", PRINTF, V(0), "@", "..."),
    ACTION("raise", RAISE, V(0), "int"),
    ACTION("setopt", SETOPT, V(2), "string", "?string"),
    ACTION("speculate", SPECULATE, V(0), "int"),
    ACTION("stop", STOP, V(0), NULL),
    ACTION("system", SYSTEM, V(0), "@", "..."),
    ACTION("trace", TRACE, V(0), "@"),
    ACTION("tracemem", TRACEMEM, V(0), "@", "int64_t", "..."),
    ACTION("trunc", TRUNC, V(0), "..."),

    RECORDER("func", SYM, V(2), "&"),
    RECORDER("jstack", USTACK, V(0), "..."),
    RECORDER("mod", MOD, V(2), "&"),
    RECORDER("stack", STACK, V(0), "..."),
    RECORDER("sym", SYM, V(2), "&"),
    RECORDER("uaddr", UADDR, V(2), "&"),
    RECORDER("ufunc", USYM, V(2), "&"),
    RECORDER("umod", UMOD, V(2), "&"),
    RECORDER("ustack", USTACK, V(0), "..."),
    RECORDER("usym", USYM, V(2), "&"),

    AGGREGATING("avg", AVG, V(0), "@"),
    AGGREGATING("count", COUNT, V(0), NULL),
    AGGREGATING("llquantize", LLQUANTIZE, V(7), "@", "int64_t", "int64_t", "int64_t", "int64_t", "..."),
    AGGREGATING("lquantize", LQUANTIZE, V(0), "@", "int64_t", "int64_t", "..."),
    AGGREGATING("max", MAX, V(0), "@"),
    AGGREGATING("min", MIN, V(0), "@"),
    AGGREGATING("quantize", QUANTIZE, V(0), "@", "..."),
    AGGREGATING("stddev", STDDEV, V(6), "@"),
    AGGREGATING("sum", SUM, V(0), "@"),
};
/* clang-format on */

const struct builtin *builtin_find(struct dcc *dcc, const char *name)
{
    for (size_t i = dcc->builtins.count; i < ARRAY_LEN(builtins); i++)
        map_put_name(&dcc->builtins, builtins[i].name, (void *)&builtins[i]);
    const struct builtin *builtin = map_get_name(&dcc->builtins, name);
    return builtin && (builtin->since <= dcc->version || dcc->in_system_library) ? builtin : NULL;
}

bool builtin_reserves(struct dcc *dcc, const char *name)
{
    const struct builtin *builtin = builtin_find(dcc, name);
    return builtin && builtin->since != OURS;
}

struct type *builtin_type(struct dcc *dcc, struct position use, const struct builtin *builtin)
{
    if (builtin->kind != BUILTIN_RECORDER)
        return type_from_text(dcc, use, builtin->type);
    if (builtin->id == DIF_VALUE_STACK || builtin->id == DIF_VALUE_USTACK)
        return BASIC(dcc, STACK);
    return builtin->id == DIF_VALUE_SYM || builtin->id == DIF_VALUE_MOD ? BASIC(dcc, SYMBOL) : BASIC(dcc, USER_SYMBOL);
}

dtrace_attribute_t builtin_attributes(const struct builtin *builtin)
{
    if (builtin->type && starts_with(builtin->type, "struct "))
        return ATTRIBUTES(STABLE, PRIVATE, COMMON);
    if (starts_with(builtin->name, "mutex_") || starts_with(builtin->name, "rw_") || starts_with(builtin->name, "getm"))
        return ATTRIBUTES(EVOLVING, EVOLVING, COMMON);
    return ATTRIBUTES_STABLE;
}

const char *builtin_kind_name(const struct builtin *builtin)
{
    static const char *const names[] = {
        [BUILTIN_VARIABLE] = "scalar",
        [BUILTIN_ARRAY] = "array",
        [BUILTIN_CONSTANT] = "constant",
        [BUILTIN_SUBROUTINE] = "function",
        [BUILTIN_ACTION] = "tracing function",
        [BUILTIN_RECORDER] = "tracing function",
        [BUILTIN_AGGREGATING] = "aggregating function",
    };
    return names[builtin->kind];
}
