/* Weighted stacks, gathered through a run: what the folded and flamegraph formats print at its end. */
#pragma once

#include "consumer/output/internal.h"

/* Separates the frames of a path. It sorts below every other character, so a frame's children stay together. */
#define FRAME_SEPARATOR '\1'
/* These start a frame that is the kernel's or a program's code, and sort like a part of its name. */
#define KERNEL_MARK '\2'
#define USER_MARK '\3'

struct folded_path {
    const char *frames; /* outermost first */
    uint64_t weight;
};

struct folded_paths {
    struct folded_path *items;
    size_t count;
};

/* These two have paths that start with the name of their source. The first is false if there is no memory for it. */
bool folded_add(struct output *output, enum dif_share share, struct folded_path added);
/* A map to struct folded_path, or NULL if the output has another format. */
const struct map *folded_so_far(const struct output *output);

/* Returns every stack that was gathered, sorted by its frames. The output owns them. */
struct folded_paths folded_paths(struct output *output);

void folded_start(struct output *output);
void folded_action(struct output *output, const struct dif_recorded_action *action, struct output_values values);
void folded_end_record(struct output *output, const struct output_event *event);
void folded_rows(struct output *output, const struct output_event *event, const struct dif_recorded_action *printa,
                 const struct rows *rows);
void folded_forget(struct output *output, const struct cell *cell);
void folded_destroy(struct output *output);

#define FOLDED_GATHERING                                                                                               \
    .is_document = true, .sums_up = true, .start = folded_start, .action = folded_action,                              \
    .end_record = folded_end_record, .rows = folded_rows, .forget = folded_forget, .destroy = folded_destroy
