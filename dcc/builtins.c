#include "dcc/builtins.h"

#include "dcc/parse/syntax.h"

/*
 * `signature` and `version` are as in dif/dialect.h. Here a parameter may also be "@", which takes anything, and "..."
 * stands for any further arguments.
 */
struct builtin_row {
    const char *name, *signature, *version;
    enum builtin_kind kind;
    uint32_t id;
};

static const struct builtin_row rows[] = {
    {"NULL", "int", "1.0", BUILTIN_CONSTANT, 0},

    {"args", "uint64_t", "1.0", BUILTIN_ARRAY, DIF_VAR_ARGS},
    {"regs", "uint64_t", NULL, BUILTIN_ARRAY, DIF_VAR_REGS},
    {"uregs", "uint64_t", "1.0", BUILTIN_ARRAY, DIF_VAR_UREGS},
    {"$seed", "int64_t", NULL, BUILTIN_VARIABLE, DIF_VAR_SEED},
    {"arg0", "int64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_ARG0},
    {"arg1", "int64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_ARG1},
    {"arg2", "int64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_ARG2},
    {"arg3", "int64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_ARG3},
    {"arg4", "int64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_ARG4},
    {"arg5", "int64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_ARG5},
    {"arg6", "int64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_ARG6},
    {"arg7", "int64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_ARG7},
    {"arg8", "int64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_ARG8},
    {"arg9", "int64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_ARG9},
    {"caller", "uintptr_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_CALLER},
    {"cpu", "processorid_t", NULL, BUILTIN_VARIABLE, DIF_VAR_CPU},
    {"epid", "uint_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_EPID},
    {"errno", "int", "1.0", BUILTIN_VARIABLE, DIF_VAR_ERRNO},
    {"id", "uint_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_ID},
    {"ipl", "uint_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_IPL},
    {"probefunc", "string", "1.0", BUILTIN_VARIABLE, DIF_VAR_PROBEFUNC},
    {"probemod", "string", "1.0", BUILTIN_VARIABLE, DIF_VAR_PROBEMOD},
    {"probename", "string", "1.0", BUILTIN_VARIABLE, DIF_VAR_PROBENAME},
    {"probeprov", "string", "1.0", BUILTIN_VARIABLE, DIF_VAR_PROBEPROV},
    {"stackdepth", "uint32_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_STACKDEPTH},
    {"timestamp", "uint64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_TIMESTAMP},
    {"ucaller", "uint64_t", "1.2", BUILTIN_VARIABLE, DIF_VAR_UCALLER},
    {"stackhash", "uint64_t", NULL, BUILTIN_VARIABLE, DIF_VAR_STACKHASH},
    {"ustackdepth", "uint32_t", "1.2", BUILTIN_VARIABLE, DIF_VAR_USTACKDEPTH},
    {"walltimestamp", "int64_t", "1.0", BUILTIN_VARIABLE, DIF_VAR_WALLTIMESTAMP},
    {"zonename", "string", "1.0", BUILTIN_VARIABLE, DIF_VAR_ZONENAME},

    {"alloca", "void *(size_t)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_ALLOCA},
    {"basename", "string (char *)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_BASENAME},
    {"bcopy", "void (void *, void *, size_t)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_BCOPY},
    {"cleanpath", "string (char *)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_CLEANPATH},
    {"copyin", "void *(&, size_t)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_COPYIN},
    {"copyinstr", "string (&, ?size_t)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_COPYINSTR},
    {"copyinto", "void (&, size_t, void *)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_COPYINTO},
    {"copyout", "void (void *, &, size_t)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_COPYOUT},
    {"copyoutstr", "void (char *, &, size_t)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_COPYOUTSTR},
    {"dirname", "string (char *)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_DIRNAME},
    {"htonl", "uint32_t (uint32_t)", "1.3", BUILTIN_SUBROUTINE, DIF_SUBR_HTONL},
    {"htonll", "uint64_t (uint64_t)", "1.3", BUILTIN_SUBROUTINE, DIF_SUBR_HTONLL},
    {"htons", "uint16_t (uint16_t)", "1.3", BUILTIN_SUBROUTINE, DIF_SUBR_HTONS},
    {"index", "int (char *, char *, ?int)", "1.1", BUILTIN_SUBROUTINE, DIF_SUBR_INDEX},
    {"inet_ntoa", "string (void *)", "1.5", BUILTIN_SUBROUTINE, DIF_SUBR_INET_NTOA},
    {"inet_ntoa6", "string (void *)", "1.5", BUILTIN_SUBROUTINE, DIF_SUBR_INET_NTOA6},
    {"inet_ntop", "string (int, void *)", "1.5", BUILTIN_SUBROUTINE, DIF_SUBR_INET_NTOP},
    {"json", "string (char *, char *)", "1.11", BUILTIN_SUBROUTINE, DIF_SUBR_JSON},
    {"lltostr", "string (int64_t, ?int)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_LLTOSTR},
    {"ntohl", "uint32_t (uint32_t)", "1.3", BUILTIN_SUBROUTINE, DIF_SUBR_NTOHL},
    {"ntohll", "uint64_t (uint64_t)", "1.3", BUILTIN_SUBROUTINE, DIF_SUBR_NTOHLL},
    {"ntohs", "uint16_t (uint16_t)", "1.3", BUILTIN_SUBROUTINE, DIF_SUBR_NTOHS},
    {"rand", "int ()", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_RAND},
    {"rindex", "int (char *, char *, ?int)", "1.1", BUILTIN_SUBROUTINE, DIF_SUBR_RINDEX},
    {"speculation", "int ()", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_SPECULATION},
    {"strchr", "string (char *, char)", "1.1", BUILTIN_SUBROUTINE, DIF_SUBR_STRCHR},
    {"strjoin", "string (char *, char *)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_STRJOIN},
    {"strlen", "size_t (char *)", "1.0", BUILTIN_SUBROUTINE, DIF_SUBR_STRLEN},
    {"strrchr", "string (char *, char)", "1.1", BUILTIN_SUBROUTINE, DIF_SUBR_STRRCHR},
    {"strstr", "string (char *, char *)", "1.1", BUILTIN_SUBROUTINE, DIF_SUBR_STRSTR},
    {"strtok", "string (char *, char *)", "1.1", BUILTIN_SUBROUTINE, DIF_SUBR_STRTOK},
    {"strtoll", "int64_t (char *, ?int)", "1.11", BUILTIN_SUBROUTINE, DIF_SUBR_STRTOLL},
    {"substr", "string (char *, int, ?int)", "1.1", BUILTIN_SUBROUTINE, DIF_SUBR_SUBSTR},
    {"tolower", "string (char *)", "1.8", BUILTIN_SUBROUTINE, DIF_SUBR_TOLOWER},
    {"toupper", "string (char *)", "1.8", BUILTIN_SUBROUTINE, DIF_SUBR_TOUPPER},
    {"override", "void (&)", NULL, BUILTIN_SUBROUTINE, DIF_SUBR_OVERRIDE},
    {"poke", "void (@, @)", NULL, BUILTIN_SUBROUTINE, DIF_SUBR_POKE},
    {"unwatch", "void (&)", NULL, BUILTIN_SUBROUTINE, DIF_SUBR_UNWATCH},
    {"watch", "void (&, size_t)", NULL, BUILTIN_SUBROUTINE, DIF_SUBR_WATCH},

    {"breakpoint", "void ()", "1.0", BUILTIN_ACTION, DIF_ACT_BREAKPOINT},
    {"chill", "void (int64_t)", "1.0", BUILTIN_ACTION, DIF_ACT_CHILL},
    {"clear", "void (...)", "1.0", BUILTIN_ACTION, DIF_ACT_CLEAR},
    {"commit", "void (int)", "1.0", BUILTIN_ACTION, DIF_ACT_COMMIT},
    {"denormalize", "void (...)", "1.0", BUILTIN_ACTION, DIF_ACT_DENORMALIZE},
    {"discard", "void (int)", "1.0", BUILTIN_ACTION, DIF_ACT_DISCARD},
    {"exit", "void (int)", "1.0", BUILTIN_ACTION, DIF_ACT_EXIT},
    {"freopen", "void (@, ...)", "1.1", BUILTIN_ACTION, DIF_ACT_FREOPEN},
    {"ftruncate", "void ()", "1.0", BUILTIN_ACTION, DIF_ACT_FTRUNCATE},
    {"normalize", "void (...)", "1.0", BUILTIN_ACTION, DIF_ACT_NORMALIZE},
    {"panic", "void ()", "1.0", BUILTIN_ACTION, DIF_ACT_PANIC},
    {"print", "void (@)", "1.9", BUILTIN_ACTION, DIF_ACT_PRINT},
    {"printa", "void (@, ...)", "1.0", BUILTIN_ACTION, DIF_ACT_PRINTA},
    {"printf", "void (@, ...)", "1.0", BUILTIN_ACTION, DIF_ACT_PRINTF},
    {"raise", "void (int)", "1.0", BUILTIN_ACTION, DIF_ACT_RAISE},
    {"setopt", "void (string, ?string)", "1.2", BUILTIN_ACTION, DIF_ACT_SETOPT},
    {"speculate", "void (int)", "1.0", BUILTIN_ACTION, DIF_ACT_SPECULATE},
    {"stop", "void ()", "1.0", BUILTIN_ACTION, DIF_ACT_STOP},
    {"system", "void (@, ...)", "1.0", BUILTIN_ACTION, DIF_ACT_SYSTEM},
    {"trace", "void (@)", "1.0", BUILTIN_ACTION, DIF_ACT_TRACE},
    {"tracemem", "void (@, int64_t, ...)", "1.0", BUILTIN_ACTION, DIF_ACT_TRACEMEM},
    {"trunc", "void (...)", "1.0", BUILTIN_ACTION, DIF_ACT_TRUNC},

    {"func", "void (&)", "1.2", BUILTIN_RECORDER, DIF_VALUE_SYM},
    {"jstack", "void (...)", "1.0", BUILTIN_RECORDER, DIF_VALUE_USTACK},
    {"mod", "void (&)", "1.2", BUILTIN_RECORDER, DIF_VALUE_MOD},
    {"stack", "void (...)", "1.0", BUILTIN_RECORDER, DIF_VALUE_STACK},
    {"sym", "void (&)", "1.2", BUILTIN_RECORDER, DIF_VALUE_SYM},
    {"uaddr", "void (&)", "1.2", BUILTIN_RECORDER, DIF_VALUE_UADDR},
    {"ufunc", "void (&)", "1.2", BUILTIN_RECORDER, DIF_VALUE_USYM},
    {"umod", "void (&)", "1.2", BUILTIN_RECORDER, DIF_VALUE_UMOD},
    {"ustack", "void (...)", "1.0", BUILTIN_RECORDER, DIF_VALUE_USTACK},
    {"usym", "void (&)", "1.2", BUILTIN_RECORDER, DIF_VALUE_USYM},

    {"avg", "void (@)", "1.0", BUILTIN_AGGREGATING, DIF_AGG_AVG},
    {"count", "void ()", "1.0", BUILTIN_AGGREGATING, DIF_AGG_COUNT},
    {"llquantize", "void (@, int64_t, int64_t, int64_t, int64_t, ...)", "1.7", BUILTIN_AGGREGATING, DIF_AGG_LLQUANTIZE},
    {"lquantize", "void (@, int64_t, int64_t, ...)", "1.0", BUILTIN_AGGREGATING, DIF_AGG_LQUANTIZE},
    {"max", "void (@)", "1.0", BUILTIN_AGGREGATING, DIF_AGG_MAX},
    {"min", "void (@)", "1.0", BUILTIN_AGGREGATING, DIF_AGG_MIN},
    {"quantize", "void (@, ...)", "1.0", BUILTIN_AGGREGATING, DIF_AGG_QUANTIZE},
    {"stddev", "void (@)", "1.6", BUILTIN_AGGREGATING, DIF_AGG_STDDEV},
    {"sum", "void (@)", "1.0", BUILTIN_AGGREGATING, DIF_AGG_SUM},
};

static void parse_signature(struct dcc *dcc, const char *signature, struct builtin *builtin)
{
    const char *at = strchrnul(signature, '(');
    builtin->type = arena_strndup(&dcc->arena, signature, at - signature - (at[-1] == ' '));
    for (size_t i = 0; i < DIF_MOST_PARAMETERS && *at && *at != ')' && at[1] != ')'; i++) {
        at += strspn(at, "(, ");
        const size_t length = strcspn(at, ",)");
        builtin->parameters[i] = arena_strndup(&dcc->arena, at, length);
        at += length;
    }
}

static void add_builtin(struct dcc *dcc, struct builtin_row row, bool is_evolving)
{
    struct builtin *builtin = ARENA_NEW(&dcc->arena, struct builtin);
    *builtin = (struct builtin){.name = row.name, .kind = row.kind, .id = row.id, .attributes = ATTRIBUTES_STABLE};
    parse_signature(dcc, row.signature, builtin);
    if (row.version)
        dcc_parse_version(row.version, &builtin->since);
    if (starts_with(builtin->type, "struct ")) /* the layout of a kernel's struct is private */
        builtin->attributes = ATTRIBUTES(STABLE, PRIVATE, COMMON);
    else if (is_evolving)
        builtin->attributes = ATTRIBUTES(EVOLVING, EVOLVING, COMMON);
    map_put_name(&dcc->builtins, row.name, builtin);
}

static void add_from_dialect(struct dcc *dcc, const struct dif_dialect_builtin *from, enum builtin_kind kind,
                             uint32_t id)
{
    add_builtin(dcc, (struct builtin_row){from->name, from->signature, from->version, kind, id}, from->is_evolving);
}

const struct dif_dialect *builtin_dialect(struct dcc *dcc)
{
    const struct dif_dialect *dialect = dcc->host.dialect(dcc->host.context);
    if (dialect == dcc->dialect)
        return dialect;
    dcc->dialect = dialect;
    map_free(&dcc->builtins);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        add_builtin(dcc, rows[i], false);
    for (size_t i = 0; i < dialect->variable_count; i++)
        add_from_dialect(dcc, &dialect->variables[i], BUILTIN_VARIABLE, dif_dialect_variable_id(dialect, i));
    for (size_t i = 0; i < dialect->subroutine_count; i++)
        add_from_dialect(dcc, &dialect->subroutines[i], BUILTIN_SUBROUTINE, DIF_SUBR_COUNT + i);
    return dialect;
}

const struct builtin *builtin_find(struct dcc *dcc, const char *name)
{
    builtin_dialect(dcc);
    const struct builtin *builtin = map_get_name(&dcc->builtins, name);
    return builtin && (builtin->since <= dcc->version || dcc->in_system_library) ? builtin : NULL;
}

bool builtin_reserves(struct dcc *dcc, const char *name)
{
    const struct builtin *builtin = builtin_find(dcc, name);
    return builtin && builtin->since;
}

struct type *builtin_type(struct dcc *dcc, struct position use, const struct builtin *builtin)
{
    if (builtin->kind != BUILTIN_RECORDER)
        return type_from_text(dcc, use, builtin->type);
    if (builtin->id == DIF_VALUE_STACK || builtin->id == DIF_VALUE_USTACK)
        return BASIC(dcc, STACK);
    return builtin->id == DIF_VALUE_SYM || builtin->id == DIF_VALUE_MOD ? BASIC(dcc, SYMBOL) : BASIC(dcc, USER_SYMBOL);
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
