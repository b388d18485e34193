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

/* The bytes of the word that come before its first zero. */
static uint64_t text_mask(uint64_t word)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX, zeros = (word - ones) & ~word & ones << 7;
    return zeros ? (zeros ^ (zeros - 1)) >> 8 : UINT64_MAX;
}

bool dif_answer_name(struct dif_query *query, const char name[DIF_NAME_SIZE])
{
    const uint64_t first = load_u64(name), second = load_u64(name + sizeof first) & UINT64_MAX >> 8;
    const uint64_t first_mask = text_mask(first), second_mask = first_mask == UINT64_MAX ? text_mask(second) : 0;
    const uint64_t words[] = {first & first_mask, second & second_mask};
    if (unlikely(query->size < sizeof words))
        return dif_answer_string(query, (const char *)words);
    memcpy(query->buffer, &words[0], sizeof *words);
    memcpy(query->buffer + sizeof *words, &words[1], sizeof *words);
    query->used = 1 + (first_mask == UINT64_MAX ? sizeof first + __builtin_ctzll(~second_mask) / 8
                                                : (size_t)__builtin_ctzll(~first_mask) / 8);
    return true;
}
