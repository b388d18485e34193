/* A temporary folder, for the files that a device serves. */
#pragma once

#include "base/util.h"

struct folder {
    char path[256];
    int fd;
};

void folder_create(struct folder *folder);
void folder_remove(struct folder *folder);
/* To free. */
char *folder_path(const struct folder *folder, const char *name);
void folder_write(const struct folder *folder, const char *name, const void *data, size_t size);
/* Whether the file holds exactly this text. */
bool folder_holds(const struct folder *folder, const char *name, const char *text);
