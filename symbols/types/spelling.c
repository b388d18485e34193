/* C's declarators read inside out, so a type is spelled by wrapping what has been spelled so far. */
#include "base/alloc.h"
#include "base/text.h"
#include "symbols/types/types.h"

/* Bounds the spelling of a type that contains itself. */
#define MAX_STEPS 256

struct speller {
    const struct btf *btf;
    int steps;
};

static char *spell(struct speller *speller, uint32_t id, const char *declarator);

static char *join(const char *left, const char *right)
{
    return must_asprintf("%s%s%s", left, *right ? " " : "", right);
}

static char *spell_named(const struct speller *speller, const struct btf_type *type, const char *declarator)
{
    const char *name = btf__name_by_offset(speller->btf, type->name_off);
    const char *tag = "";
    if (btf_is_union(type) || (btf_is_fwd(type) && btf_kflag(type)))
        tag = "union ";
    else if (btf_is_struct(type) || btf_is_fwd(type))
        tag = "struct ";
    else if (btf_is_any_enum(type))
        tag = "enum ";
    AUTO_FREE char *specifier = must_asprintf("%s%s", tag, btf_is_void(type) ? "void" : *name ? name : "{...}");
    return join(specifier, declarator);
}

static char *spell_qualified(struct speller *speller, const struct btf_type *type, const char *declarator)
{
    const char *qualifier = btf_is_const(type) ? "const" : btf_is_volatile(type) ? "volatile" : "restrict";
    const struct btf_type *target = btf__type_by_id(speller->btf, type->type);
    for (int i = 0; i < MAX_STEPS && btf_is_mod(target); i++)
        target = btf__type_by_id(speller->btf, target->type);

    if (btf_is_ptr(target)) {
        AUTO_FREE char *qualified = join(qualifier, declarator);
        return spell(speller, type->type, qualified);
    }
    AUTO_FREE char *unqualified = spell(speller, type->type, declarator);
    return join(qualifier, unqualified);
}

static char *spell_suffixed(struct speller *speller, const struct btf_type *type, const char *declarator)
{
    AUTO_TEXT struct text text = {0};
    text_printf(&text, *declarator == '*' ? "(%s)" : "%s", declarator);
    if (btf_is_array(type)) {
        text_printf(&text, "[%u]", btf_array(type)->nelems);
        return spell(speller, btf_array(type)->type, text_string(&text));
    }
    text_puts(&text, btf_vlen(type) ? "(" : "(void");
    for (int i = 0; i < btf_vlen(type) && speller->steps < MAX_STEPS; i++) {
        const uint32_t id = btf_params(type)[i].type;
        AUTO_FREE char *parameter = id ? spell(speller, id, "") : must_strdup("...");
        text_printf(&text, "%s%s", i ? ", " : "", parameter);
    }
    text_putc(&text, ')');
    return spell(speller, type->type, text_string(&text));
}

static char *spell(struct speller *speller, uint32_t id, const char *declarator)
{
    const struct btf_type *type = btf__type_by_id(speller->btf, id);
    if (!type || speller->steps++ > MAX_STEPS)
        return join("void", declarator);

    switch (btf_kind(type)) {
    case BTF_KIND_PTR: {
        AUTO_FREE char *pointer = must_asprintf("*%s", declarator);
        return spell(speller, type->type, pointer);
    }
    case BTF_KIND_CONST:
    case BTF_KIND_VOLATILE:
    case BTF_KIND_RESTRICT: return spell_qualified(speller, type, declarator);
    case BTF_KIND_ARRAY:
    case BTF_KIND_FUNC_PROTO: return spell_suffixed(speller, type, declarator);
    case BTF_KIND_TYPE_TAG:
    case BTF_KIND_FUNC:
    case BTF_KIND_VAR: return spell(speller, type->type, declarator);
    default: return spell_named(speller, type, declarator);
    }
}

char *types_spell(const struct types *types, uint32_t id)
{
    return spell(&(struct speller){.btf = types_btf(types)}, id, "");
}
