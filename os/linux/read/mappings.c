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

bool mm_view_init(struct mm_view *space, struct guest_view *view)
{
    *space = (struct mm_view){.view = view};
    return linux_require(view->guest, LINUX_ADDRESS_SPACES) && linux_current_get(view, LINUX_TASK_MM, &space->mm) &&
           space->mm;
}

uint64_t mm_get(const struct mm_view *space, uint64_t base, enum linux_fact member)
{
    return is_kernel_address(base) ? linux_get(space->view, base, member) : 0;
}

bool mm_read_mapping(const struct mm_view *space, uint64_t vma, struct mm_mapping *mapping)
{
    if (mm_get(space, vma, LINUX_VMA_MM) != space->mm)
        return false;
    *mapping = (struct mm_mapping){
        .start = mm_get(space, vma, LINUX_VMA_START),
        .end = mm_get(space, vma, LINUX_VMA_END),
        .flags = mm_get(space, vma, LINUX_VMA_FLAGS),
        .file = mm_get(space, vma, LINUX_VMA_FILE),
        .offset = mm_get(space, vma, LINUX_VMA_PAGE) * VM_PAGE_SIZE,
        .anonymous = !mm_get(space, vma, LINUX_VMA_OPERATIONS),
    };
    return mapping->start < mapping->end && !is_kernel_address(mapping->end);
}

struct mapping_walk {
    const struct mm_view *space;
    uint64_t first, last; /* the addresses of interest */
    mapping_visit_fn *visit;
    void *context;
    uint64_t visited;
};

static void visit_vma(struct mapping_walk *walk, uint64_t vma)
{
    struct mm_mapping mapping;
    if (mm_read_mapping(walk->space, vma, &mapping) && mapping.start <= walk->last && mapping.end > walk->first)
        walk->visit(walk->context, &mapping);
}

/* Returns how many words the array has, or 0. */
static size_t read_array(const struct mm_view *space, uint64_t node, enum linux_fact member, uint64_t out[MAX_SLOTS])
{
    const struct linux_finding *const array = linux_fact(space->view->guest, member);
    const bool fits = array->size <= MAX_SLOTS * sizeof *out;
    return fits && view_read(space->view, node + array->value, out, array->size) == array->size
               ? array->size / sizeof *out
               : 0;
}

static void walk_node(struct mapping_walk *walk, uint64_t pointer, uint64_t low, uint64_t high, uint32_t depth)
{
    const uint64_t node = pointer & ~NODE_TAG_MASK, type = NODE_TYPE(pointer);
    const bool has_gaps = type == NODE_RANGES_AND_GAPS;
    uint64_t pivots[MAX_SLOTS] = {0}, slots[MAX_SLOTS];
    if (type < NODE_LEAF || type > NODE_RANGES_AND_GAPS || depth == MAX_TREE_HEIGHT ||
        !read_array(walk->space, node, has_gaps ? LINUX_MAPLE_GAP_PIVOTS : LINUX_MAPLE_PIVOTS, pivots))
        return;

    const size_t count = read_array(walk->space, node, has_gaps ? LINUX_MAPLE_GAP_SLOTS : LINUX_MAPLE_SLOTS, slots);
    for (size_t i = 0; i < count && low <= walk->last && walk->visited++ < MAX_VISITED; i++) {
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

static void walk_mappings(struct mapping_walk *walk)
{
    const struct mm_view *space = walk->space;
    const uint64_t first = mm_get(space, space->mm, LINUX_MM_MAPPINGS);
    const bool is_tree = linux_fact(space->view->guest, LINUX_MM_MAPPINGS)->alternative == 0;
    if (is_tree && IS_ROOT_NODE(first))
        walk_node(walk, first, 0, UINT64_MAX, 0);
    for (uint64_t vma = is_tree ? 0 : first; vma && walk->visited++ < MAX_VISITED;
         vma = mm_get(space, vma, LINUX_VMA_NEXT))
        visit_vma(walk, vma);
}

void mm_visit_mappings(const struct mm_view *space, mapping_visit_fn *visit, void *context)
{
    walk_mappings(&(struct mapping_walk){.space = space, .last = UINT64_MAX, .visit = visit, .context = context});
}

static void keep_mapping(void *context, const struct mm_mapping *mapping)
{
    *(struct mm_mapping *)context = *mapping;
}

bool mm_mapping_at(const struct mm_view *space, uint64_t address, struct mm_mapping *mapping)
{
    *mapping = (struct mm_mapping){0};
    walk_mappings(&(struct mapping_walk){
        .space = space, .first = address, .last = address, .visit = keep_mapping, .context = mapping});
    return mapping->end;
}
