#include "dif/dialect.h"

#include "dif/isa.h"

/* DIF_BUILTIN_COUNT if dif.h does not list the name. */
static uint32_t listed_id(const char *name)
{
    uint32_t id = 0;
    while (id < DIF_BUILTIN_COUNT && !streq(dif_builtins[id].name, name))
        id++;
    return id;
}

uint32_t dif_dialect_variable_id(const struct dif_dialect *dialect, size_t index)
{
    uint32_t id = listed_id(dialect->variables[index].name);
    if (id < DIF_BUILTIN_COUNT)
        return id;
    for (size_t earlier = 0; earlier < index; earlier++)
        id += listed_id(dialect->variables[earlier].name) == DIF_BUILTIN_COUNT;
    return id;
}

const struct dif_dialect_builtin *dif_dialect_variable(const struct dif_dialect *dialect, uint64_t id)
{
    uint64_t next_unlisted = DIF_BUILTIN_COUNT;
    for (size_t i = 0; dialect && id < DIF_VAR_USER && i < dialect->variable_count; i++) {
        const struct dif_dialect_builtin *variable = &dialect->variables[i];
        if (id < DIF_BUILTIN_COUNT ? streq(variable->name, dif_builtins[id].name)
                                   : listed_id(variable->name) == DIF_BUILTIN_COUNT && next_unlisted++ == id)
            return variable;
    }
    return NULL;
}

const struct dif_dialect_builtin *dif_dialect_subroutine(const struct dif_dialect *dialect, uint64_t id)
{
    const uint64_t index = id - DIF_SUBR_COUNT;
    return dialect && index < dialect->subroutine_count ? &dialect->subroutines[index] : NULL;
}

bool dif_clause_calls_dialect(const struct dif_clause *clause, const struct dif_dialect *dialect, const char *name)
{
    for (size_t i = 0; i < dialect->subroutine_count; i++)
        if (streq(dialect->subroutines[i].name, name))
            return dif_clause_calls(clause, DIF_SUBR_COUNT + i);
    return false;
}

bool dif_clause_reads_dialect(const struct dif_clause *clause, const struct dif_dialect *dialect, const char *name)
{
    for (size_t i = 0; i < dialect->variable_count; i++)
        if (streq(dialect->variables[i].name, name))
            return dif_clause_reads(clause, dif_dialect_variable_id(dialect, i));
    return false;
}
