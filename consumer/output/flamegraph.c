/*
 * The flamegraph format: one SVG that needs nothing else. It is complete as a picture, and its script adds zoom and
 * search. A frame's place is kept in its group's data attributes, as a share of the whole.
 *
 * A few deep stacks would leave the first screen blank, so a view cuts off the rows that little of its weight reaches.
 */
#include <inttypes.h>

#include "consumer/output/folded.h"

enum {
    WIDTH = 1200,
    MARGIN = 10,
    TOP = 66,
    BOTTOM = 34,
    ROW = 17,
    LABEL_INSET = 3,
    UNCUT_ROWS = 30,
    HUES = 42, /* of each kind of frame */
    TITLE_LENGTH = 100,
};

#define SPAN (WIDTH - 2.0 * MARGIN)
#define CHARACTER_WIDTH 7.3
/* Narrower frames are left out: a browser cannot show millions. */
#define LEAST_SHARE 0.00002
/* A row past UNCUT_ROWS is in view if this much of the weight reaches it. */
#define VISIBLE_SHARE 0.15

enum frame_kind {
    FRAME_KEY,
    FRAME_USER,
    FRAME_GENERATED,
    FRAME_KERNEL,
    FRAME_KIND_COUNT,
};

static const struct {
    const char *name;
    uint32_t first_hue, saturation;
} kinds[] = {
    [FRAME_KEY] = {"keys", 30, 8},
    [FRAME_USER] = {"programs", 85, 50},
    [FRAME_GENERATED] = {"generated code", 175, 55},
    [FRAME_KERNEL] = {"kernel", 8, 90},
};

static const char style[] = "text { font: 12px monospace; fill: #111 }\n"
                            "#title { font: bold 17px sans-serif; text-anchor: middle }\n"
                            "#rows { text-anchor: middle }\n"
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
    "  const name = title.textContent.slice(0, title.textContent.search(/ \\(\\d+ (?!.* \\(\\d+ )/));\n"
    "  return {g, title, rect, text, name, x: +g.dataset.x, w: +g.dataset.w, y: +rect.getAttribute('y')};\n"
    "});\n"
    "function fit(name, width) {\n"
    "  const letters = Array.from(name.replace(/^[^`]*`(?!0x)/, ''));\n"
    "  const room = Math.floor((width - 2 * INSET) / LETTER);\n"
    "  return room < 3 ? '' : letters.length <= room ? letters.join('') :\n"
    "    letters.slice(0, room - 2).join('') + '..';\n"
    "}\n"
    "let focus, uncut = false;\n"
    "function showRows(reach) {\n"
    "  const all = reach.length, wide = reach.filter(share => share >= VISIBLE).length;\n"
    "  const cut = Math.min(all, Math.max(UNCUT, wide)), height = (uncut ? all : cut) * ROW;\n"
    "  const page = document.documentElement, total = TOP + height + BOTTOM;\n"
    "  byId('view').setAttribute('viewBox', `0 ${root.y + ROW - height} ${WIDTH} ${height}`);\n"
    "  byId('view').setAttribute('height', height);\n"
    "  byId('footer').setAttribute('transform', `translate(0 ${total})`);\n"
    "  page.setAttribute('viewBox', `0 0 ${WIDTH} ${total}`);\n"
    "  page.setAttribute('height', total);\n"
    "  byId('rows').textContent = cut === all ? '' : uncut ? 'Cut the thin towers' : `Show all ${all} rows`;\n"
    "}\n"
    "function zoom(to) {\n"
    "  const reach = [];\n"
    "  focus = to;\n"
    "  for (const f of frames) {\n"
    "    const left = Math.max(f.x, to.x), right = Math.min(f.x + f.w, to.x + to.w);\n"
    "    const x = MARGIN + (left - to.x) / to.w * SPAN, width = (right - left) / to.w * SPAN;\n"
    "    const row = (root.y - f.y) / ROW;\n"
    "    if (!f.g.classList.toggle('hidden', right - left < 1e-8)) reach[row] = (reach[row] || 0) + width / SPAN;\n"
    "    f.g.classList.toggle('ancestor', f.y > to.y);\n"
    "    f.rect.setAttribute('x', x);\n"
    "    f.rect.setAttribute('width', Math.max(width, 0));\n"
    "    f.text.setAttribute('x', x + INSET);\n"
    "    f.text.textContent = fit(f.name, width);\n"
    "  }\n"
    "  byId('reset').classList.toggle('hidden', to === root);\n"
    "  showRows(reach);\n"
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
    "byId('rows').onclick = () => { uncut = !uncut; zoom(focus || root); };\n"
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
    const char *unit;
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

static size_t rows_in_view(const struct graph *graph)
{
    AUTO_FREE long double *reach = must_calloc(graph->depth + 1, sizeof *reach);
    VEC_FOREACH (frame, &graph->closed)
        reach[frame->depth] += frame->end - frame->start;
    size_t rows = MIN(UNCUT_ROWS, graph->depth + 1);
    while (rows <= graph->depth && reach[rows] >= graph->whole * VISIBLE_SHARE)
        rows++;
    return rows;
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

static void put_shortened(struct text *out, const char *text, size_t length, size_t room)
{
    const bool fits = prefix_length(text, length, room) == length;
    put_xml(out, text, fits ? length : prefix_length(text, length, room - 2));
    text_puts(out, fits ? "" : "..");
}

/* The module of a function that has a name is left to the tooltip. */
static void put_label(struct text *out, const char *name, size_t length, double width)
{
    const char *const backquote = memchr(name, '`', length);
    const size_t skipped = backquote && !starts_with(backquote, "`0x") ? (size_t)(backquote + 1 - name) : 0;
    const int room = (int)((width - 2 * LABEL_INSET) / CHARACTER_WIDTH);
    if (room >= 3)
        put_shortened(out, name + skipped, length - skipped, (size_t)room);
}

static enum frame_kind kind_of(const struct flame_frame *frame)
{
    if (frame->name[0] == USER_MARK)
        return starts_with(frame->name + 1, "jit`") ? FRAME_GENERATED : FRAME_USER;
    return frame->name[0] == KERNEL_MARK ? FRAME_KERNEL : FRAME_KEY;
}

/* It comes from the name, so it is the same in every graph. */
static uint32_t shade_of(const char *name, size_t length)
{
    uint32_t shade = 0;
    for (size_t i = 0; i < length; i++)
        shade = (shade + (uint8_t)name[i]) * 2654435761u;
    return shade;
}

static void put_colour(struct text *out, uint32_t shade, enum frame_kind kind)
{
    text_printf(out, "hsl(%u,%u%%,%u%%)", kinds[kind].first_hue + (shade >> 24) % HUES, kinds[kind].saturation,
                (kind == FRAME_KEY ? 72 : 60) + (shade >> 16) % 12);
}

static void draw_frame(const struct graph *graph, const struct flame_frame *frame, struct text *out)
{
    const bool is_marked = kind_of(frame) != FRAME_KEY;
    const char *name = frame->name + is_marked;
    const size_t length = frame->length - is_marked, y = (graph->depth - frame->depth) * ROW;
    const long double weight = frame->end - frame->start;
    const double start = graph->whole ? frame->start / graph->whole : 0,
                 share = graph->whole ? weight / graph->whole : 1;
    const double x = MARGIN + start * SPAN;
    text_printf(out, "<g data-x=\"%.10f\" data-w=\"%.10f\"><title>", start, share);
    put_xml(out, name, length);
    text_printf(out,
                " (%.0Lf %s, %.2f%%)</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"",
                weight, graph->unit, 100 * share, x, y, share * SPAN, ROW - 1);
    put_colour(out, shade_of(name, length), kind_of(frame));
    text_printf(out, "\"/><text x=\"%.2f\" y=\"%zu\">", x + LABEL_INSET, y + ROW - 5);
    put_label(out, name, length, share * SPAN);
    text_puts(out, "</text></g>\n");
}

/* The colours that occur, from the right margin to the left. */
static void draw_key(const struct graph *graph, struct text *out)
{
    bool occurs[FRAME_KIND_COUNT] = {false};
    VEC_FOREACH (frame, &graph->closed)
        occurs[kind_of(frame)] |= frame->depth > 0;
    double x = WIDTH - MARGIN + ROW;
    text_puts(out, "<g id=\"key\">");
    for (enum frame_kind kind = FRAME_KIND_COUNT; kind-- > 0;) {
        if (!occurs[kind])
            continue;
        x -= 2 * ROW + (double)strlen(kinds[kind].name) * CHARACTER_WIDTH;
        text_printf(out, "<rect x=\"%.0f\" y=\"42\" width=\"12\" height=\"12\" rx=\"2\" fill=\"", x);
        put_colour(out, HUES / 2 << 24, kind);
        text_printf(out, "\"/><text x=\"%.0f\" y=\"52\">%s</text>", x + ROW, kinds[kind].name);
    }
    text_puts(out, "</g>\n");
}

static void draw_surroundings(const struct graph *graph, const char *title, size_t rows, struct text *out)
{
    const size_t height = TOP + rows * ROW + BOTTOM;
    text_printf(out,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\">\n"
                "<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fbfaf5\"/>\n",
                WIDTH, height, WIDTH, height, style);
    text_printf(out, "<text id=\"title\" x=\"%d\" y=\"28\">", WIDTH / 2);
    put_shortened(out, title, strlen(title), TITLE_LENGTH);
    text_printf(out, "</text>\n<text id=\"total\" x=\"%d\" y=\"52\">%.0Lf %s</text>\n", MARGIN, graph->whole,
                graph->unit);
    draw_key(graph, out);
    text_printf(out, "<text id=\"reset\" class=\"button hidden\" x=\"%d\" y=\"28\">Reset zoom</text>\n", MARGIN);
    text_printf(out, "<text id=\"search\" class=\"button right\" x=\"%d\" y=\"28\">Search</text>\n", WIDTH - MARGIN);
    text_printf(out, "<text id=\"rows\" class=\"button\" x=\"%d\" y=\"52\">", WIDTH / 2);
    if (rows <= graph->depth)
        text_printf(out, "Show all %zu rows", graph->depth + 1);
    text_printf(out,
                "</text>\n<g id=\"footer\" transform=\"translate(0 %zu)\"><text id=\"details\" x=\"%d\" y=\"-12\"/>"
                "<text id=\"matched\" class=\"right\" x=\"%d\" y=\"-12\"/></g>\n",
                height, MARGIN, WIDTH - MARGIN);
}

static void draw(struct output *output)
{
    struct text *out = &output->text;
    AUTO_TEXT struct text raw_title = {0}, raw_unit = {0}, title = {0}, unit = {0}, unit_as_xml = {0};
    if (output->host.caption)
        output->host.caption(output->host.context, &raw_title, &raw_unit);
    put_name(&title, text_string(&raw_title));
    put_name(&unit, raw_unit.length ? raw_unit.data : "samples");
    put_shortened(&unit_as_xml, unit.data, unit.length, TITLE_LENGTH / 2);

    struct graph graph = lay_out(folded_paths(output));
    const size_t rows = rows_in_view(&graph);
    graph.unit = unit_as_xml.data;
    draw_surroundings(
        &graph, graph.whole ? text_string(&title) : "No samples: the script aggregated nothing and traced no stack",
        rows, out);
    text_printf(out,
                "<svg id=\"view\" y=\"%d\" width=\"%d\" height=\"%zu\" viewBox=\"0 %zu %d %zu\"><g id=\"frames\">\n",
                TOP, WIDTH, rows * ROW, (graph.depth + 1 - rows) * ROW, WIDTH, rows * ROW);
    VEC_FOREACH (frame, &graph.closed) {
        draw_frame(&graph, frame, out);
        sink_relieve(output);
    }
    text_printf(out,
                "</g></svg>\n<script><![CDATA[\n"
                "const WIDTH = %d, MARGIN = %d, SPAN = %.0f, TOP = %d, BOTTOM = %d, ROW = %d, INSET = %d;\n"
                "const LETTER = %.1f, UNCUT = %d, VISIBLE = %.2f;\n%s]]></script>\n</svg>\n",
                WIDTH, MARGIN, SPAN, TOP, BOTTOM, ROW, LABEL_INSET, CHARACTER_WIDTH, UNCUT_ROWS, VISIBLE_SHARE, script);
    VEC_FREE(&graph.closed);
}

const struct format output_as_flamegraph = {FOLDED_GATHERING, .finish = draw};
