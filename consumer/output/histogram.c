/* The bars of quantize() and its kin, of agghist, and the one-line histograms of aggpack. */
#include <inttypes.h>
#include <math.h>

#include "consumer/output/internal.h"

#define BAR_WIDTH 40
#define ZOOM 0.95 /* the share of the width that aggzoom gives the longest bar */
#define EIGHTHS 8

static bool is_utf8(const struct output *output, bool by_default)
{
    return option_number(output->host.options, OPT_ENCODING, by_default);
}

static void widen(const struct output *output, struct scale *scale, int64_t count)
{
    const long double size = fabsl((long double)count);
    scale->positives |= count > 0;
    scale->negatives |= count < 0;
    scale->whole = output_option(output, OPT_AGGZOOM) ? fmaxl(scale->whole, size * (1 / ZOOM)) : scale->whole + size;
}

/* ---- Bars ---- */

static long double bar_length(const struct scale *scale, int64_t count, int width)
{
    return count ? fminl(fabsl((long double)count) * width / scale->whole, width) : 0;
}

static void put_bar(struct text *out, int length, int width, bool leftwards)
{
    text_repeat(out, ' ', leftwards ? (size_t)(width - length) : 0);
    text_repeat(out, '@', (size_t)length);
    text_repeat(out, ' ', leftwards ? 0 : (size_t)(width - length));
}

static void put_blocks(struct text *out, long double length)
{
    static const char *const parts[EIGHTHS] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    const int whole = (int)length, part = (int)((length - whole) * EIGHTHS);
    for (int i = 0; i < whole; i++)
        text_puts(out, "█");
    text_printf(out, "%s%*s", parts[part], BAR_WIDTH - whole - !!part, "");
}

/* Negative counts grow leftwards from the axis, and with both signs each side has half of the width. */
static void print_bar(const struct output *output, const struct scale *scale, int64_t count, int64_t shown,
                      struct text *out)
{
    const int width = scale->negatives && scale->positives ? BAR_WIDTH / 2 : BAR_WIDTH;
    const long double length = bar_length(scale, count, width);
    if (scale->negatives)
        put_bar(out, count < 0 ? (int)(length + 0.5L) : 0, width, true);
    text_putc(out, '|');
    if (!scale->negatives && is_utf8(output, false))
        put_blocks(out, length);
    else if (!scale->negatives || scale->positives)
        put_bar(out, count > 0 ? (int)(length + 0.5L) : 0, width, false);
    text_printf(out, " %-9" PRId64 "\n", shown);
}

static void print_heading(const char *label, int width, struct text *out)
{
    text_printf(out, "\n%*s %41s %-9s\n", width, label, "------------- Distribution -------------", "count");
}

/* ---- Histograms ---- */

struct label {
    char text[32];
};

static struct label label_of(const struct dif_aggregation *source, size_t bucket)
{
    const bool bounded = source->function != DIF_AGG_QUANTIZE;
    const char *relation = !bounded ? "" : bucket == 0 ? "< " : bucket == dif_aggregator_words(source) - 1 ? ">= " : "";
    struct label label;
    snprintf(label.text, sizeof label.text, "%s%" PRId64, relation,
             dif_bucket_sample(source, bounded && bucket == 0 ? 1 : bucket));
    return label;
}

/* Widens the range to the buckets that are not empty. */
static void cover(const int64_t *counts, size_t buckets, size_t *first, size_t *last)
{
    for (size_t i = 0; i < buckets; i++) {
        if (counts[i]) {
            *first = MIN(*first, i);
            *last = MAX(*last, i);
        }
    }
}

void histogram_print(const struct output *output, const struct cell *cell, struct text *out)
{
    const struct dif_aggregation *source = cell->total->source;
    const int64_t *counts = cell_value(cell);
    const size_t buckets = dif_aggregator_words(source);
    size_t first = buckets, last = 0;
    cover(counts, buckets, &first, &last);
    if (first == buckets)
        first = last =
            source->function == DIF_AGG_QUANTIZE ? DTRACE_QUANTIZE_ZEROBUCKET : source->function == DIF_AGG_LQUANTIZE;
    first -= first > 0;
    last += last < buckets - 1;

    struct scale scale = {0};
    for (size_t i = first; i <= last; i++)
        widen(output, &scale, counts[i]);
    print_heading("value", 16, out);
    for (size_t i = first; i <= last; i++) {
        text_printf(out, "%16s ", label_of(source, i).text);
        print_bar(output, &scale, counts[i], dif_divide(counts[i], cell_normal(cell)), out);
    }
}

/* ---- agghist and aggpack ---- */

static void survey_buckets(struct overview *overview)
{
    const struct total *total = overview->total;
    const size_t buckets = dif_aggregator_words(total->source);
    overview->last_bucket = buckets - 1;
    if (total->source->function == DIF_AGG_LQUANTIZE)
        return;
    overview->first_bucket = buckets;
    overview->last_bucket = 0;
    DIF_TABLE_FOREACH (slot, &total->table) {
        size_t first = buckets, last = 0;
        cover(dif_entry_value(slot->entry), buckets, &first, &last);
        if (first == buckets)
            first = last = DTRACE_QUANTIZE_ZEROBUCKET;
        overview->first_bucket = MIN(overview->first_bucket, first);
        overview->last_bucket = MAX(overview->last_bucket, last);
    }
    overview->first_bucket -= overview->first_bucket > 0 && overview->first_bucket != DTRACE_QUANTIZE_ZEROBUCKET;
    overview->last_bucket += overview->last_bucket < buckets - 1;
}

struct overview histogram_survey(const struct output *output, const struct total *total)
{
    const enum dif_aggregator function = total->source->function;
    struct overview overview = {.total = total};
    if (output_option(output, OPT_AGGPACK) && (function == DIF_AGG_QUANTIZE || function == DIF_AGG_LQUANTIZE)) {
        overview.style = STYLE_PACKED;
        survey_buckets(&overview);
    } else if (output_option(output, OPT_AGGHIST) && !dif_is_histogram(total->source) && function != DIF_AGG_MIN &&
               function != DIF_AGG_MAX) {
        overview.style = STYLE_BARS;
        DIF_TABLE_FOREACH (slot, &total->table)
            widen(output, &overview.scale, dif_aggregator_result(total->source, dif_entry_value(slot->entry), 1));
        overview.scale.whole = floorl(overview.scale.whole);
    }
    return overview;
}

static int label_width(const struct overview *overview, size_t bucket)
{
    const struct dif_aggregation *source = overview->total->source;
    if (source->function == DIF_AGG_LQUANTIZE)
        return bucket ? 8 : 7;
    return MAX((int)strlen(label_of(source, bucket).text), 4);
}

void histogram_print_overview_heading(const struct overview *overview, int key_width, struct text *out)
{
    if (overview->style == STYLE_BARS) {
        print_heading(key_width ? "key" : "value", key_width ?: 16, out);
        return;
    }
    text_printf(out, "\n%*s %*s .", key_width, key_width ? "key" : "", label_width(overview, overview->first_bucket),
                "min");
    text_repeat(out, '-', overview->last_bucket - overview->first_bucket + 1);
    text_printf(out, ". %-*s | count\n", label_width(overview, overview->last_bucket), "max");
}

static void put_level(const struct output *output, const struct scale *scale, int64_t count, struct text *out)
{
    static const char *const blocks[EIGHTHS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char rising[] = "__xxxxXX", falling[] = "vvvvVV";
    const int level = (int)(bar_length(scale, count, (int)strlen(count < 0 ? falling : rising) - 1) + 0.5L);
    if (count > 0 && is_utf8(output, true))
        text_puts(out, blocks[level]);
    else
        text_putc(out, count > 0 ? rising[level] : count < 0 ? falling[level] : ' ');
}

void histogram_print_overview_value(const struct output *output, const struct overview *overview,
                                    const struct cell *cell, struct text *out)
{
    const struct dif_aggregation *source = cell->total->source;
    const int64_t *counts = cell_value(cell);
    text_putc(out, ' ');
    if (overview->style == STYLE_BARS) {
        print_bar(output, &overview->scale, dif_aggregator_result(source, counts, 1), cell_result(cell), out);
        return;
    }
    const size_t first = overview->first_bucket, last = overview->last_bucket;
    struct scale scale = {0};
    for (size_t i = first; i <= last; i++)
        widen(output, &scale, counts[i]);
    text_printf(out, "%*s :", label_width(overview, first), label_of(source, first).text);
    for (size_t i = first; i <= last; i++)
        put_level(output, &scale, counts[i], out);
    text_printf(out, ": %-*s | %" PRId64 "\n", label_width(overview, last), label_of(source, last).text,
                cell_result(cell));
}
