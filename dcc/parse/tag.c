/* Structs, unions and enums: their tags, their bodies and their layout. */
#include "dcc/check/expr.h"

/* ---- Layout ---- */

struct layout {
    struct type *record;
    struct member **link;
    uint64_t end_bit; /* of the last member */
    /*
     * DTrace starts each bit-field on a byte, as the least integer that holds it, and pads no struct that has one.
     * Scripts get that layout. A header describes memory that C laid out, and gets C's.
     */
    bool follows_c;
    bool has_bit_field;
};

static uint64_t bytes_holding(uint64_t bits)
{
    uint64_t size = 1;
    while (size * 8 < bits)
        size *= 2;
    return size;
}

static void place_member(struct dcc *dcc, struct layout *layout, struct member *member, bool is_bit_field)
{
    struct type *record = layout->record;
    const struct type *type = type_complete(dcc, member->type);
    uint64_t size = type->size, alignment = type->alignment;
    if (is_bit_field && !layout->follows_c)
        size = alignment = bytes_holding(member->bit_size);

    const uint64_t start = record->kind == TYPE_UNION ? 0 : layout->end_bit;
    const bool fits_in_unit =
        member->bit_size && layout->follows_c && start % (size * 8) + member->bit_size <= size * 8;
    member->bit_offset = fits_in_unit ? start : align_up(start, alignment * 8);
    layout->end_bit = member->bit_offset + (is_bit_field ? member->bit_size : size * 8);
    layout->has_bit_field |= is_bit_field;
    if (is_bit_field && layout->follows_c)
        record->size = MAX(record->size, align_up(layout->end_bit, 8) / 8);
    else
        record->size = MAX(record->size, member->bit_offset / 8 + size);
    if (member->name || !is_bit_field)
        record->alignment = MAX(record->alignment, alignment);
    record->depth = MAX(record->depth, member->type->depth + 1);
}

/* ---- Members ---- */

static uint32_t parse_bit_size(struct lexer *lexer, const struct layout *layout, const struct member *member)
{
    struct dcc *dcc = lexer->dcc;
    const struct node *node = parse_conditional(lexer);
    const char *name = member->name ? member->name : "(anonymous)";
    int64_t bits;
    if (!check_constant(dcc, node, &bits) || bits < (layout->follows_c && !member->name ? 0 : 1))
        dcc_fail(dcc, node->position, "D_DECL_BFCONST",
                 "positive integral constant expression expected as bit-field size");
    if (!type_is_integer(member->type))
        dcc_fail(dcc, node->position, "D_DECL_BFTYPE", "invalid type for bit-field: %s", name);
    if ((uint64_t)bits > type_size(dcc, member->type) * 8)
        dcc_fail(dcc, node->position, "D_DECL_BFSIZE", "bit-field too big for type: %s", name);
    return bits;
}

static void parse_member(struct lexer *lexer, struct layout *layout, struct type *base)
{
    struct dcc *dcc = lexer->dcc;
    const struct declarator declarator = parse_declarator(lexer, base);
    const struct position at = declarator.position;
    struct member *member = ARENA_NEW(&dcc->arena, struct member);
    *member = (struct member){.name = declarator.name, .type = type_with_fixed_size(dcc, declarator.type)};
    const bool is_bit_field = lexer_accept(lexer, TOKEN_COLON);
    if (is_bit_field)
        member->bit_size = parse_bit_size(lexer, layout, member);
    else if (!member->name && !type_is_record(member->type))
        dcc_fail(dcc, at, "D_DECL_MNAME", "member declaration requires a name");
    if (member->name && !name_is_plain(member->name))
        dcc_fail(dcc, at, "D_DECL_SCOPE", "D scoping operator may not be used in a member name (%s)", member->name);
    type_require_complete(dcc, at, member->type, "member", member->name ? member->name : "(anonymous)");

    place_member(dcc, layout, member, is_bit_field);
    type_limit_depth(dcc, at, layout->record);
    if (layout->record->size > TYPE_MAX_SIZE - layout->record->alignment)
        dcc_fail(dcc, at, "D_DECL_ARRBIG", "%s is larger than the limit of 4 GiB", type_name(dcc, layout->record));
    if (is_bit_field && !member->name)
        return;
    const char *taken = type_index_member(dcc, layout->record, member);
    if (taken)
        dcc_fail(dcc, at, "D_UNKNOWN", "failed to define member '%s': Duplicate member name definition", taken);
    *layout->link = member;
    layout->link = &member->next;
}

static void parse_members(struct lexer *lexer, struct type *record)
{
    struct layout layout = {.record = record, .link = &record->members};
    layout.follows_c = lexer_peek(lexer)->position.file;
    while (!lexer_accept(lexer, TOKEN_CLOSE_BRACE)) {
        const struct specifiers specifiers = parse_specifiers(lexer);
        if (specifiers.storage)
            dcc_fail(lexer->dcc, specifiers.position, "D_DECL_BADCLASS", "a member may not have a storage class");
        do
            parse_member(lexer, &layout, specifiers.type);
        while (lexer_accept(lexer, TOKEN_COMMA));
        lexer_expect(lexer, TOKEN_SEMICOLON);
    }
    if (layout.follows_c || !layout.has_bit_field)
        record->size = align_up(record->size, record->alignment);
}

/* ---- Enumerators ---- */

static int64_t parse_enumerator_value(struct lexer *lexer, const struct token *name, int64_t value)
{
    struct dcc *dcc = lexer->dcc;
    if (lexer_accept(lexer, TOKEN_ASSIGN) && !check_constant(dcc, parse_conditional(lexer), &value))
        dcc_fail(dcc, name->position, "D_DECL_ENCONST",
                 "enumerator '%s' must be assigned to an integral constant expression", name->text);
    const int64_t most = name->position.file ? UINT32_MAX : INT32_MAX; /* headers have GNU C's unsigned ones */
    if (value < INT32_MIN || value > most)
        dcc_fail(dcc, name->position, "D_DECL_ENOFLOW", "enumerator '%s' value overflows INT_MAX (%d)", name->text,
                 INT32_MAX);
    return value;
}

static void declare_enumerator(struct dcc *dcc, struct position at, struct type *type, const struct member *member)
{
    struct map *names = &scope_current(dcc)->identifiers;
    const struct identifier *previous = map_get_name(names, member->name);
    if (!name_is_plain(member->name))
        dcc_fail(dcc, at, "D_DECL_SCOPE", "D scoping operator may not be used in an enumerator name (%s)",
                 member->name);
    if (previous && previous->kind == IDENTIFIER_ENUMERATOR && previous->type == type)
        dcc_fail(dcc, at, "D_UNKNOWN", "failed to define enumerator '%s': Duplicate member name definition",
                 member->name);
    if (previous || builtin_reserves(dcc, member->name))
        dcc_fail(dcc, at, "D_DECL_IDRED", "identifier redeclared: %s", member->name);
    struct identifier *enumerator = identifier_new(dcc, IDENTIFIER_ENUMERATOR, member->name, type);
    enumerator->is_constant = true;
    enumerator->value = member->value;
    map_put_name(names, enumerator->name, enumerator);
}

static void parse_enumerators(struct lexer *lexer, struct type *type)
{
    struct member **link = &type->members;
    int64_t next = 0;
    do {
        if (type->members && lexer_at(lexer, TOKEN_CLOSE_BRACE))
            break;
        const struct token name = lexer_expect(lexer, TOKEN_IDENTIFIER);
        struct member *member = ARENA_NEW(&lexer->dcc->arena, struct member);
        *member = (struct member){.name = name.text, .value = parse_enumerator_value(lexer, &name, next)};
        declare_enumerator(lexer->dcc, name.position, type, member);
        next = member->value + 1;
        *link = member;
        link = &member->next;
    } while (lexer_accept(lexer, TOKEN_COMMA));
    lexer_expect(lexer, TOKEN_CLOSE_BRACE);
}

/* ---- Tags ---- */

static struct type *declare_tag(struct dcc *dcc, enum type_kind kind, const char *name)
{
    struct type *type = type_new(dcc, kind, name, NULL);
    type->incomplete = true;
    if (kind == TYPE_ENUM) {
        type->size = type->alignment = sizeof(int32_t);
        type->is_signed = true;
    }
    if (name)
        map_put_name(&scope_current(dcc)->tags, name, type);
    return type;
}

/* A definition completes what has been mentioned so far, and hides the kernel's type of that name. */
static struct type *parse_body(struct lexer *lexer, struct position at, enum type_kind kind, const char *name)
{
    struct dcc *dcc = lexer->dcc;
    struct type *type = name ? map_get_name(&scope_current(dcc)->tags, name) : NULL;
    if (type && !type->origin.btf && (!type->incomplete || type->being_defined))
        dcc_fail(dcc, at, "D_DECL_TYPERED", "type redeclared: %s", name);
    if (!type || type->origin.btf)
        type = declare_tag(dcc, kind, name);

    lexer_expect(lexer, TOKEN_OPEN_BRACE);
    dcc_enter(dcc, at);
    type->being_defined = true;
    if (kind == TYPE_ENUM)
        parse_enumerators(lexer, type);
    else
        parse_members(lexer, type);
    type->being_defined = type->incomplete = false;
    dcc_leave(dcc);
    return type;
}

static struct type *find_guest_tag(struct dcc *dcc, enum type_kind kind, struct scoped_name tag)
{
    const enum dcc_type_kind wanted = kind == TYPE_STRUCT  ? DCC_TYPE_STRUCT
                                      : kind == TYPE_UNION ? DCC_TYPE_UNION
                                                           : DCC_TYPE_ENUM;
    return type_from_host(dcc, tag.scope ? tag.scope : "", tag.name, wanted, tag.user);
}

struct type *parse_tagged_type(struct lexer *lexer)
{
    struct dcc *dcc = lexer->dcc;
    const struct token keyword = lexer_next(lexer);
    const enum type_kind kind = keyword.kind == TOKEN_STRUCT  ? TYPE_STRUCT
                                : keyword.kind == TOKEN_UNION ? TYPE_UNION
                                                              : TYPE_ENUM;
    if (lexer_at(lexer, TOKEN_OPEN_BRACE))
        return parse_body(lexer, keyword.position, kind, NULL);

    const struct token word = lexer_expect_word(lexer);
    const struct scoped_name tag = scoped_name_split(dcc, word.text);
    const char *name = arena_printf(&dcc->arena, "%s %s", keyword.text, tag.name);
    if (lexer_at(lexer, TOKEN_OPEN_BRACE)) {
        if (!name_is_plain(word.text))
            lexer_syntax_error(lexer);
        return parse_body(lexer, word.position, kind, name);
    }

    struct type *type = tag.scope ? NULL : scope_find_tag(dcc, word.position, name);
    /* A struct may wait until its members are needed: see type_complete. */
    if (!type && (tag.scope || kind == TYPE_ENUM))
        type = find_guest_tag(dcc, kind, tag);
    if (!type && tag.scope)
        dcc_fail(dcc, word.position, "D_UNKNOWN", "failed to resolve type %s %s: %s", keyword.text, word.text,
                 dcc->types.cause.message[0] ? dcc->types.cause.message : "Unknown type name");
    return type ? type : declare_tag(dcc, kind, name);
}
