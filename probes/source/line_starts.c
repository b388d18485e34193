#include "probes/source/line_starts.h"

#include "base/map.h"

#define MAX_CODE_SIZE (4 * MIB)
#define NO_NODE SIZE_MAX

/* One instruction of the function. */
struct flow_node {
    uint64_t address;
    size_t successors[2];
    bool closes_loop[2];
    enum {
        UNSEEN,
        ON_PATH,
        LEFT,
    } state;
    const struct source_mark *marks;
    size_t mark_count;
    /* The copy of the line that is under way on all ways to it, or 0. */
    uint64_t under_way;
    bool is_reached;
};

struct flow_graph {
    const struct source_occurrence *occurrence;
    VEC(struct flow_node) nodes;
    struct map by_address; /* a node's index, plus 1 */
    VEC(size_t) work;
};

static size_t node_at(const struct flow_graph *graph, uint64_t address)
{
    return graph->nodes.items ? (uintptr_t)map_get(&graph->by_address, address) - 1 : NO_NODE;
}

/* ---- The graph ---- */

/* The successors are addresses at first. */
static void add_range(struct flow_graph *graph, const struct line_start_request *request, struct source_range range)
{
    const size_t wanted = MIN(range.end - range.start, MAX_CODE_SIZE);
    AUTO_FREE uint8_t *bytes = must_malloc(wanted + 1);
    uint64_t start;
    const size_t size = placed_to_address(request->placed, range.start, &start)
                            ? request->read(request->context, start, bytes, wanted)
                            : 0;
    struct instruction insn;
    for (size_t at = 0; at < size && decode_instruction((struct span){bytes + at, size - at}, start + at, &insn);
         at += insn.size) {
        const bool goes_on =
            insn.flow == FLOW_NEXT || insn.flow == FLOW_CALL || insn.flow == FLOW_BRANCH || insn.flow == FLOW_TRAP;
        VEC_PUSH(&graph->nodes,
                 (struct flow_node){insn.address, .successors = {goes_on ? insn.address + insn.size : 0,
                                                                 insn.flow == FLOW_CALL ? 0 : insn.target}});
        map_put(&graph->by_address, insn.address, (void *)(uintptr_t)graph->nodes.count);
    }
}

static void build(struct flow_graph *graph, const struct line_start_request *request)
{
    VEC_FOREACH (range, &graph->occurrence->ranges)
        add_range(graph, request, *range);
    VEC_FOREACH (node, &graph->nodes)
        for (size_t i = 0; i < ARRAY_LEN(node->successors); i++)
            node->successors[i] = node_at(graph, node->successors[i]);
}

/* A jump closes a loop if it leads to an instruction on the way from `root` to itself. */
static void find_loops(struct flow_graph *graph, size_t root)
{
    VEC_PUSH(&graph->work, root);
    while (graph->work.count) {
        struct flow_node *const node = &graph->nodes.items[VEC_LAST(&graph->work)];
        size_t next = NO_NODE;
        node->state = ON_PATH;
        for (size_t i = 0; i < ARRAY_LEN(node->successors) && next == NO_NODE; i++) {
            const struct flow_node *const successor =
                node->successors[i] == NO_NODE ? NULL : &graph->nodes.items[node->successors[i]];
            node->closes_loop[i] |= successor && successor->state == ON_PATH;
            next = successor && successor->state == UNSEEN ? node->successors[i] : NO_NODE;
        }
        if (next != NO_NODE) {
            VEC_PUSH(&graph->work, next);
        } else {
            node->state = LEFT;
            graph->work.count--;
        }
    }
}

/* ---- The flow ---- */

/* Returns the copy that is under way after the node's marks. Only an exact mark shows that a line is over. */
static uint64_t pass_marks(const struct flow_graph *graph, const struct flow_node *node, uint32_t *starts)
{
    uint64_t under_way = node->under_way;
    for (const struct source_mark *mark = node->marks; mark < node->marks + node->mark_count; mark++) {
        *starts += mark->copy && mark->copy != under_way;
        under_way = mark->copy || graph->occurrence->is_exact ? mark->copy : under_way;
    }
    return under_way;
}

static void reach(struct flow_graph *graph, size_t index, uint64_t under_way)
{
    struct flow_node *const node = index == NO_NODE ? NULL : &graph->nodes.items[index];
    if (!node || (node->is_reached && (node->under_way == under_way || !node->under_way)))
        return;
    node->under_way = node->is_reached ? 0 : under_way;
    node->is_reached = true;
    VEC_PUSH(&graph->work, index);
}

static void flow_from(struct flow_graph *graph, size_t root)
{
    find_loops(graph, root);
    for (reach(graph, root, 0); graph->work.count;) {
        const struct flow_node *const node = &graph->nodes.items[graph->work.items[--graph->work.count]];
        const uint64_t under_way = pass_marks(graph, node, &(uint32_t){0});
        for (size_t i = 0; i < ARRAY_LEN(node->successors); i++)
            reach(graph, node->successors[i], node->closes_loop[i] && !graph->occurrence->is_exact ? 0 : under_way);
    }
}

static void visit_occurrence(void *context, const struct source_occurrence *occurrence)
{
    const struct line_start_request *const request = context;
    struct flow_graph graph = {.occurrence = occurrence};
    uint64_t address;
    build(&graph, request);
    VEC_FOREACH (mark, &occurrence->marks) {
        const bool is_loaded = placed_to_address(request->placed, mark->address, &address);
        const size_t index = is_loaded ? node_at(&graph, address) : NO_NODE;
        if (index != NO_NODE) {
            graph.nodes.items[index].marks = graph.nodes.items[index].marks ?: mark;
            graph.nodes.items[index].mark_count++;
        } else if (is_loaded && mark->copy && !occurrence->ranges.count) {
            request->visit(request->context, address, occurrence->function_line);
        }
    }

    /* What no direct jump leads to is a case of a switch, or the like. Padding has no mark. */
    if (placed_to_address(request->placed, occurrence->entry, &address) && node_at(&graph, address) != NO_NODE)
        flow_from(&graph, node_at(&graph, address));
    for (size_t i = 0; i < graph.nodes.count; i++)
        if (!graph.nodes.items[i].is_reached && graph.nodes.items[i].mark_count)
            flow_from(&graph, i);

    VEC_FOREACH (node, &graph.nodes) {
        uint32_t starts = 0;
        for (pass_marks(&graph, node, &starts); starts; starts--)
            request->visit(request->context, node->address, occurrence->function_line);
    }
    VEC_FREE(&graph.nodes);
    VEC_FREE(&graph.work);
    map_free(&graph.by_address);
}

void line_starts_visit(const struct line_start_request *request)
{
    source_visit_occurrences(request->placed->file, request->path, request->line, visit_occurrence, (void *)request);
}
