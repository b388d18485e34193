/* A temporary folder, for the files that a device serves. */
#pragma once

#include "base/util.h"

struct scratch {
    char path[256];
    int fd;
};

void scratch_create(struct scratch *scratch);
void scratch_remove(struct scratch *scratch);
/* To free. */
char *scratch_path(const struct scratch *scratch, const char *name);
void scratch_write(const struct scratch *scratch, const char *name, const void *data, size_t size);
/* Whether the file holds exactly this text. */
bool scratch_holds(const struct scratch *scratch, const char *name, const char *text);
