/* Mappings are a list until Linux 6.0, and then a maple tree: a B-tree of ranges, each ending at its pivot. */
#include "os/linux/read/mm.h"

#define MAX_VISITED (256 * KIB)
#define MAX_TREE_HEIGHT 16
#define MAX_SLOTS 32

/* A pointer to a node has the node's type in its low bits. */
#define NODE_TAG_MASK UINT64_C(0xff)
#define NODE_TYPE(pointer) ((pointer) >> 3 & 0xf)
#define IS_ROOT_NODE(pointer) (((pointer)&3) == 2)

enum {
    NODE_LEAF = 1,
    NODE_RANGES,
    NODE_RANGES_AND_GAPS,
};

static void learn_layout(struct mm_layout *layout, struct guest *guest)
{
    layout->known = true;
    const struct types *types = guest->is_linux ? guest_types(guest) : NULL;
    if (!types)
        return;
#define X(ID, structure, member) layout->fields[MM_##ID] = linux_find_field(guest, #structure, #member);
    MM_MEMBERS(X)
#undef X
    int64_t bit;
    if (types_find_enumerator(types, "PG_uptodate", &bit) && bit >= 0 && bit < 64)
        layout->up_to_date = UINT64_C(1) << bit;
    layout->page_struct_size = types_size(types, types_find(types, "page", BTF_KIND_STRUCT));
    layout->page_array_pointer = symtab_address(guest->symbols, "vmemmap_base");
}

bool mm_view_init(struct mm_view *space, struct guest_view *view, struct mm_layout *layout)
{
    if (!layout->known)
        learn_layout(layout, view->guest);
    *space = (struct mm_view){.view = view, .layout = layout};
    return linux_current_get(view, LINUX_TASK_MM, &space->mm) && space->mm;
}

uint64_t mm_get(const struct mm_view *space, uint64_t base, enum linux_fact member)
{
    uint64_t value;
    return is_kernel_address(base) && linux_load(space->view, base, space->layout->fields[member], &value) ? value : 0;
}

bool mm_read_mapping(const struct mm_view *space, uint64_t vma, struct mapping *mapping)
{
    if (mm_get(space, vma, LINUX_VMA_MM) != space->mm)
        return false;
    *mapping = (struct mapping){
        .start = mm_get(space, vma, LINUX_VMA_START),
        .end = mm_get(space, vma, LINUX_VMA_END),
        .flags = mm_get(space, vma, LINUX_VMA_FLAGS),
        .file = mm_get(space, vma, LINUX_VMA_FILE),
        .offset = mm_get(space, vma, LINUX_VMA_PAGE) * VM_PAGE_SIZE,
        .anonymous = !mm_get(space, vma, LINUX_VMA_OPERATIONS),
    };
    return mapping->start < mapping->end && !is_kernel_address(mapping->end);
}

struct walk {
    const struct mm_view *space;
    uint64_t first, last; /* the addresses of interest */
    mapping_visit_fn *visit;
    void *context;
    uint64_t visited;
};

static void visit_vma(struct walk *walk, uint64_t vma)
{
    struct mapping mapping;
    if (mm_read_mapping(walk->space, vma, &mapping) && mapping.start <= walk->last && mapping.end > walk->first)
        walk->visit(walk->context, &mapping);
}

static bool read_array(const struct mm_view *space, uint64_t node, struct linux_field field, uint64_t out[MAX_SLOTS])
{
    return field.size <= MAX_SLOTS * sizeof *out &&
           view_read(space->view, node + field.offset, out, field.size) == field.size;
}

static void walk_node(struct walk *walk, uint64_t pointer, uint64_t low, uint64_t high, uint32_t depth)
{
    const uint64_t node = pointer & ~NODE_TAG_MASK, type = NODE_TYPE(pointer);
    const struct linux_field *fields = walk->space->layout->fields;
    const struct linux_field pivot_field = fields[type == NODE_RANGES_AND_GAPS ? LINUX_MAPLE_GAP_PIVOTS : LINUX_MAPLE_PIVOTS];
    const struct linux_field slot_field = fields[type == NODE_RANGES_AND_GAPS ? LINUX_MAPLE_GAP_SLOTS : LINUX_MAPLE_SLOTS];
    uint64_t pivots[MAX_SLOTS] = {0}, slots[MAX_SLOTS];
    if (type < NODE_LEAF || type > NODE_RANGES_AND_GAPS || depth == MAX_TREE_HEIGHT ||
        !read_array(walk->space, node, pivot_field, pivots) || !read_array(walk->space, node, slot_field, slots))
        return;

    for (size_t i = 0; i < slot_field.size / sizeof *slots && low <= walk->last && walk->visited++ < MAX_VISITED; i++) {
        const uint64_t end = pivots[i] || i == 0 ? pivots[i] : high;
        if (slots[i] && end >= walk->first) {
            if (type == NODE_LEAF)
                visit_vma(walk, slots[i]);
            else
                walk_node(walk, slots[i], low, end, depth + 1);
        }
        if (end >= high)
            return;
        low = end + 1;
    }
}

static void walk_mappings(struct walk *walk)
{
    const struct mm_view *space = walk->space;
    const uint64_t root = mm_get(space, space->mm, LINUX_MM_TREE);
    if (IS_ROOT_NODE(root))
        walk_node(walk, root, 0, UINT64_MAX, 0);
    for (uint64_t vma = mm_get(space, space->mm, LINUX_MM_LIST); vma && walk->visited++ < MAX_VISITED;
         vma = mm_get(space, vma, LINUX_VMA_NEXT))
        visit_vma(walk, vma);
}

void mm_visit_mappings(const struct mm_view *space, mapping_visit_fn *visit, void *context)
{
    walk_mappings(&(struct walk){.space = space, .last = UINT64_MAX, .visit = visit, .context = context});
}

static void keep_mapping(void *context, const struct mapping *mapping)
{
    *(struct mapping *)context = *mapping;
}

bool mm_mapping_at(const struct mm_view *space, uint64_t address, struct mapping *mapping)
{
    *mapping = (struct mapping){0};
    walk_mappings(
        &(struct walk){.space = space, .first = address, .last = address, .visit = keep_mapping, .context = mapping});
    return mapping->end;
}
