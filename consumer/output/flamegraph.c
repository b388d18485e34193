/*
 * The flamegraph format: one SVG that needs nothing else. It is complete as a picture, and its script adds zoom and
 * search. A frame's place is kept in its group's data attributes, as a share of the whole.
 */
#include <inttypes.h>

#include "consumer/output/folded.h"

enum {
    WIDTH = 1200,
    MARGIN = 10,
    TOP = 56,
    BOTTOM = 34,
    ROW = 17,
    LABEL_INSET = 3,
};

#define SPAN (WIDTH - 2.0 * MARGIN)
#define CHARACTER_WIDTH 7.3
/* Narrower frames are left out: a browser cannot show millions. */
#define LEAST_SHARE 0.00002

static const char style[] = "text { font: 12px monospace; fill: #111 }\n"
                            "#title { font: bold 17px sans-serif; text-anchor: middle }\n"
                            "#frames g, .button { cursor: pointer }\n"
                            "#frames g:hover rect { stroke: #111; stroke-width: .6 }\n"
                            "#frames text { pointer-events: none }\n"
                            "#frames .ancestor { opacity: .55 }\n"
                            "#frames .match rect { fill: #d65ae6 }\n"
                            ".button { fill: #05c }\n"
                            ".right { text-anchor: end }\n"
                            ".hidden { display: none }\n";

static const char script[] =
    "const byId = id => document.getElementById(id);\n"
    "const frames = Array.from(byId('frames').children, g => {\n"
    "  const [title, rect, text] = g.children;\n"
    "  const name = title.textContent.slice(0, title.textContent.lastIndexOf(' ('));\n"
    "  return {g, title, rect, text, name, x: +g.dataset.x, w: +g.dataset.w, y: +rect.getAttribute('y')};\n"
    "});\n"
    "function fit(name, width) {\n"
    "  const letters = Array.from(name.slice(name.indexOf('`') + 1)), room = Math.floor((width - 2 * INSET) / "
    "LETTER);\n"
    "  return room < 3 ? '' : letters.length <= room ? letters.join('') :\n"
    "    letters.slice(0, room - 2).join('') + '..';\n"
    "}\n"
    "function zoom(to) {\n"
    "  for (const f of frames) {\n"
    "    const left = Math.max(f.x, to.x), right = Math.min(f.x + f.w, to.x + to.w);\n"
    "    const x = MARGIN + (left - to.x) / to.w * SPAN, width = (right - left) / to.w * SPAN;\n"
    "    f.g.classList.toggle('hidden', right - left < 1e-8);\n"
    "    f.g.classList.toggle('ancestor', f.y > to.y);\n"
    "    f.rect.setAttribute('x', x);\n"
    "    f.rect.setAttribute('width', Math.max(width, 0));\n"
    "    f.text.setAttribute('x', x + INSET);\n"
    "    f.text.textContent = fit(f.name, width);\n"
    "  }\n"
    "  byId('reset').classList.toggle('hidden', to === root);\n"
    "}\n"
    "function search(term) {\n"
    "  let matches = name => name.includes(term);\n"
    "  try { const pattern = new RegExp(term, 'i'); matches = name => name.includes(term) || pattern.test(name); }\n"
    "  catch { /* plain text, then */ }\n"
    "  const found = frames.filter(f => f.g.classList.toggle('match', !!term && f !== root && matches(f.name)));\n"
    "  let covered = 0, end = 0;\n"
    "  for (const f of found.sort((a, b) => a.x - b.x)) {\n"
    "    covered += Math.max(f.x + f.w - Math.max(f.x, end), 0);\n"
    "    end = Math.max(end, f.x + f.w);\n"
    "  }\n"
    "  byId('matched').textContent = term ? 'Matched: ' + (100 * covered).toFixed(1) + '%' : '';\n"
    "  byId('search').textContent = term ? 'Clear search' : 'Search';\n"
    "}\n"
    "const ask = () => search(prompt('Search for a name or a regular expression') || '');\n"
    "const root = frames[frames.length - 1];\n"
    "for (const f of frames) {\n"
    "  f.g.onclick = () => zoom(f);\n"
    "  f.g.onmouseenter = () => { byId('details').textContent = f.title.textContent; };\n"
    "  f.g.onmouseleave = () => { byId('details').textContent = ''; };\n"
    "}\n"
    "byId('reset').onclick = () => zoom(root);\n"
    "byId('search').onclick = () => byId('matched').textContent ? search('') : ask();\n"
    "addEventListener('keydown', event => {\n"
    "  if (event.key === 'Escape') { search(''); zoom(root); }\n"
    "  if (event.key === '/' || (event.key === 'f' && (event.ctrlKey || event.metaKey))) {\n"
    "    event.preventDefault();\n"
    "    ask();\n"
    "  }\n"
    "});\n";

struct flame_frame {
    const char *name;
    size_t length, depth;
    long double start, end; /* in weight */
};

struct graph {
    VEC(struct flame_frame) open, closed;
    long double position, whole;
    size_t depth;
};

/* ---- Layout: sorted paths that start alike share those frames ---- */

static void close_frames(struct graph *graph, size_t depth)
{
    while (graph->open.count > depth) {
        struct flame_frame frame = graph->open.items[--graph->open.count];
        frame.end = graph->position;
        if (frame.end - frame.start < graph->whole * LEAST_SHARE)
            continue;
        graph->depth = MAX(graph->depth, frame.depth);
        VEC_PUSH(&graph->closed, frame);
    }
}

static void add_path(struct graph *graph, const struct folded_path *path)
{
    size_t depth = 1;
    for (const char *name = path->frames;; name++, depth++) {
        const size_t length = (size_t)(strchrnul(name, FRAME_SEPARATOR) - name);
        const struct flame_frame *open = depth < graph->open.count ? &graph->open.items[depth] : NULL;
        if (!open || open->length != length || memcmp(open->name, name, length) != 0) {
            close_frames(graph, depth);
            VEC_PUSH(&graph->open, (struct flame_frame){name, length, depth, graph->position, 0});
        }
        name += length;
        if (!*name)
            break;
    }
    close_frames(graph, depth + 1);
    graph->position += path->weight;
}

/* The root is the last frame. */
static struct graph lay_out(struct folded_paths paths)
{
    struct graph graph = {0};
    for (size_t i = 0; i < paths.count; i++)
        graph.whole += paths.items[i].weight;
    VEC_PUSH(&graph.open, (struct flame_frame){.name = "all", .length = strlen("all")});
    for (size_t i = 0; i < paths.count; i++)
        add_path(&graph, &paths.items[i]);
    close_frames(&graph, 0);
    VEC_FREE(&graph.open);
    return graph;
}

/* ---- Drawing ---- */

static void put_xml(struct text *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("<>&", text[i]))
            text_printf(out, "&#%d;", text[i]);
        else
            text_putc(out, text[i]);
    }
}

/* The bytes of the first `count` characters. */
static size_t prefix_length(const char *text, size_t length, size_t count)
{
    size_t end = 0;
    for (; end < length; end++)
        if ((text[end] & 0xc0) != 0x80 && count-- == 0)
            break;
    return end;
}

/* The module is left to the tooltip. */
static void put_label(struct text *out, const char *name, size_t length, double width)
{
    const char *const backquote = memchr(name, '`', length);
    if (backquote) {
        length -= (size_t)(backquote + 1 - name);
        name = backquote + 1;
    }
    const int room = (int)((width - 2 * LABEL_INSET) / CHARACTER_WIDTH);
    if (room < 3)
        return;
    const bool fits = prefix_length(name, length, (size_t)room) == length;
    put_xml(out, name, fits ? length : prefix_length(name, length, (size_t)room - 2));
    text_puts(out, fits ? "" : "..");
}

/* Kernel frames are warm and all others green. The shade comes from the name, so it is the same in every graph. */
static void put_colour(struct text *out, const char *name, size_t length, bool is_kernel)
{
    uint32_t shade = 0;
    for (size_t i = 0; i < length; i++)
        shade = (shade + (uint8_t)name[i]) * 2654435761u;
    text_printf(out, "hsl(%u,%u%%,%u%%)", (is_kernel ? 8 : 85) + (shade >> 24) % 42, is_kernel ? 90 : 50,
                60 + (shade >> 16) % 12);
}

static void draw_frame(const struct graph *graph, const struct flame_frame *frame, struct text *out)
{
    const bool is_kernel = frame->name[0] == KERNEL_MARK;
    const char *name = frame->name + is_kernel;
    const size_t length = frame->length - is_kernel, y = TOP + (graph->depth - frame->depth) * ROW;
    const long double weight = frame->end - frame->start;
    const double start = graph->whole ? frame->start / graph->whole : 0,
                 share = graph->whole ? weight / graph->whole : 1;
    const double x = MARGIN + start * SPAN;
    text_printf(out, "<g data-x=\"%.10f\" data-w=\"%.10f\"><title>", start, share);
    put_xml(out, name, length);
    text_printf(out, " (%.0Lf, %.2f%%)</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"",
                weight, 100 * share, x, y, share * SPAN, ROW - 1);
    put_colour(out, name, length, is_kernel);
    text_printf(out, "\"/><text x=\"%.2f\" y=\"%zu\">", x + LABEL_INSET, y + ROW - 5);
    put_label(out, name, length, share * SPAN);
    text_puts(out, "</text></g>\n");
}

static void draw_surroundings(const struct graph *graph, struct text *out)
{
    const size_t height = TOP + (graph->depth + 1) * ROW + BOTTOM, footer = height - 12;
    text_printf(out,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\">\n"
                "<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fbfaf5\"/>\n",
                WIDTH, height, WIDTH, height, style);
    text_printf(out, "<text id=\"title\" x=\"%d\" y=\"28\">%s</text>\n", WIDTH / 2,
                graph->whole ? "Flame graph" : "No samples: the script aggregated nothing and traced no stack");
    text_printf(out, "<text id=\"reset\" class=\"button hidden\" x=\"%d\" y=\"28\">Reset zoom</text>\n", MARGIN);
    text_printf(out, "<text id=\"search\" class=\"button right\" x=\"%d\" y=\"28\">Search</text>\n", WIDTH - MARGIN);
    text_printf(out, "<text id=\"details\" x=\"%d\" y=\"%zu\"/>\n", MARGIN, footer);
    text_printf(out, "<text id=\"matched\" class=\"right\" x=\"%d\" y=\"%zu\"/>\n", WIDTH - MARGIN, footer);
}

static void draw(struct output *output)
{
    struct text *out = &output->text;
    struct graph graph = lay_out(folded_paths(output));
    draw_surroundings(&graph, out);
    text_puts(out, "<g id=\"frames\">\n");
    VEC_FOREACH (frame, &graph.closed) {
        draw_frame(&graph, frame, out);
        sink_relieve(output);
    }
    text_printf(out, "</g>\n<script><![CDATA[\nconst MARGIN = %d, SPAN = %.0f, INSET = %d, LETTER = %.1f;\n", MARGIN,
                SPAN, LABEL_INSET, CHARACTER_WIDTH);
    text_printf(out, "%s]]></script>\n</svg>\n", script);
    VEC_FREE(&graph.closed);
}

const struct format output_as_flamegraph = {FOLDED_GATHERING, .finish = draw};
