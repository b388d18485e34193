/* Split BTF counts its ids and its string offsets on from those of its base, so all of both change with the base. */
#include "symbols/types/relocate.h"

#include "base/text.h"
#include "base/vec.h"

struct relocation {
    VEC(uint32_t) base_ids; /* the kernel's id for each of the stand-in's */
    uint32_t first_id;      /* of the module's own types, on top of the kernel's */
    uint32_t base_strings_size, own_strings_size, kernel_strings_size;
};

static const struct btf_header *header_of(const struct types *types)
{
    uint32_t size;
    return btf__raw_data(types_btf(types), &size);
}

static struct span strings_of(const struct types *types)
{
    const struct btf_header *const header = header_of(types);
    return (struct span){(const uint8_t *)header + header->hdr_len + header->str_off, header->str_len};
}

/* ---- The stand-in's types ---- */

/* Of several types with one name, this takes the first of the same size. */
static uint32_t find_like(const struct types *kernel, const char *name, uint32_t kind, uint32_t size)
{
    const uint32_t first = types_find(kernel, name, kind);
    for (uint32_t id = first; id; id = types_find_next(kernel, id))
        if (types_size(kernel, id) == size)
            return id;
    /* The stand-in gives the true size only of what the module's types embed. */
    return size == 0 || kind == BTF_KIND_ENUM ? first : 0;
}

static uint32_t find_counterpart(const struct types *kernel, const char *name, const struct btf_type *type)
{
    if (!btf_is_fwd(type))
        return find_like(kernel, name, btf_is_any_enum(type) ? BTF_KIND_ENUM : btf_kind(type), type->size);
    return types_find(kernel, name, btf_kflag(type) ? BTF_KIND_UNION : BTF_KIND_STRUCT)
               ?: types_find(kernel, name, BTF_KIND_FWD);
}

static bool match_base(const struct types *base, const struct types *kernel, struct relocation *relocation,
                       struct error *err)
{
    const struct btf *const btf = types_btf(base);
    VEC_PUSH(&relocation->base_ids, 0);
    for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
        const struct btf_type *const type = btf__type_by_id(btf, id);
        const char *const name = btf__name_by_offset(btf, type->name_off);
        VEC_PUSH(&relocation->base_ids, find_counterpart(kernel, name, type));
        if (!VEC_LAST(&relocation->base_ids))
            return error_set(err, "it was built for another kernel: this one has no type %s of the same size", name);
    }
    return true;
}

/* ---- The module's types ---- */

static void move_id(const struct relocation *relocation, uint32_t *id)
{
    const uint32_t base_count = relocation->base_ids.count;
    *id = *id < base_count ? relocation->base_ids.items[*id] : *id - base_count + relocation->first_id;
}

/* The stand-in's strings are put after the module's own. */
static void move_name(const struct relocation *relocation, uint32_t *offset)
{
    if (*offset >= relocation->base_strings_size)
        *offset += relocation->kernel_strings_size - relocation->base_strings_size;
    else if (*offset)
        *offset += relocation->kernel_strings_size + relocation->own_strings_size;
}

static void move_item(const struct relocation *relocation, struct btf_type *type, int i)
{
    switch (btf_kind(type)) {
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
        move_name(relocation, &btf_members(type)[i].name_off);
        move_id(relocation, &btf_members(type)[i].type);
        break;
    case BTF_KIND_FUNC_PROTO:
        move_name(relocation, &btf_params(type)[i].name_off);
        move_id(relocation, &btf_params(type)[i].type);
        break;
    case BTF_KIND_ENUM: move_name(relocation, &btf_enum(type)[i].name_off); break;
    case BTF_KIND_ENUM64: move_name(relocation, &btf_enum64(type)[i].name_off); break;
    case BTF_KIND_DATASEC: move_id(relocation, &btf_var_secinfos(type)[i].type); break;
    default: break;
    }
}

static void move_type(const struct relocation *relocation, struct btf_type *type)
{
    move_name(relocation, &type->name_off);
    for (int i = 0; i < btf_vlen(type); i++)
        move_item(relocation, type, i);
    if (btf_is_array(type)) {
        move_id(relocation, &btf_array(type)->type);
        move_id(relocation, &btf_array(type)->index_type);
    } else if (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type) || btf_is_func(type) ||
               btf_is_func_proto(type) || btf_is_var(type) || btf_is_decl_tag(type)) {
        move_id(relocation, &type->type);
    }
}

static void write_moved(const struct types *own, const struct types *base, const struct relocation *relocation,
                        struct text *out)
{
    const struct btf_header *const old = header_of(own);
    const uint8_t *const old_types = (const uint8_t *)old + old->hdr_len + old->type_off;
    const struct btf_header header = {BTF_MAGIC,
                                      BTF_VERSION,
                                      .hdr_len = sizeof header,
                                      .type_len = old->type_len,
                                      .str_off = old->type_len,
                                      .str_len = old->str_len + relocation->base_strings_size};
    text_append(out, &header, sizeof header);
    text_append(out, old_types, old->type_len);
    text_append(out, strings_of(own).data, strings_of(own).size);
    text_append(out, strings_of(base).data, strings_of(base).size);
    for (uint32_t id = relocation->base_ids.count; id < btf__type_cnt(types_btf(own)); id++) {
        const size_t offset = (const uint8_t *)btf__type_by_id(types_btf(own), id) - old_types;
        move_type(relocation, (void *)(out->data + sizeof header + offset));
    }
}

struct types *types_relocate(struct span raw, struct span raw_base, struct types *kernel, struct error *err)
{
    struct types *const base = types_from_btf(raw_base, NULL, err);
    struct types *const own = base ? types_from_btf(raw, base, err) : NULL, *moved = NULL;
    struct relocation relocation = {.first_id = btf__type_cnt(types_btf(kernel))};
    if (own && match_base(base, kernel, &relocation, err)) {
        relocation.base_strings_size = strings_of(base).size;
        relocation.own_strings_size = strings_of(own).size;
        relocation.kernel_strings_size = strings_of(kernel).size;
        AUTO_TEXT struct text bytes = {0};
        write_moved(own, base, &relocation, &bytes);
        moved = types_from_btf((struct span){(const uint8_t *)bytes.data, bytes.length}, kernel, err);
    }
    VEC_FREE(&relocation.base_ids);
    types_free(own);
    types_free(base);
    return moved;
}
