/*
 * The program that looks into a user's disks, so that no file system is ever parsed on the host: see
 * reader_protocol.h. It runs under the bundled init, in a guest whose writes go nowhere.
 */
#pragma once

#include <stdio.h>

#include "base/util.h"
#include "session/machine/reader_protocol.h"

#define MAX_VOLUMES 256
#define LINE_SIZE 4096

/* A mounted file system. */
struct volume {
    char device[NAME_MAX]; /* as the system names it */
    char disk[NAME_MAX];   /* that holds it, such as "vda" */
    int top;
};

/* volumes.c */
extern struct volume volumes[MAX_VOLUMES];
extern size_t volume_count;

void mount_volumes(void);
/* No symbolic link leads out of `top`. */
int open_under(int top, const char *path, int flags);
bool exists_under(int top, const char *path);
/* NULL if there is no such regular file. */
FILE *open_text(int top, const char *path);
/* Finds the system's root on the first disk, or on `device` unless that is NULL. Returns its folder, or -1. */
int find_root(const char *device, const struct volume **volume);

/* lvm.c: if the device is a physical volume, maps each logical one that lies in it alone and calls `found`. */
void map_logical_volumes(const char *device, const char *disk,
                         void (*found)(const char *node, const char *name, const char *disk));

/* A boot loader's default entry. Its paths start at the top of the volume, or of the root in it. */
struct boot_entry {
    char kernel[PATH_MAX], initrds[LINE_SIZE], line[LINE_SIZE]; /* the initrds have spaces between them */
};

/* grub.c. `folder` holds grub.cfg. */
bool read_grub_menu(int top, const char *folder, struct boot_entry *entry);
/* Replaces $NAME and ${NAME} with what the last menu has set, which is mostly nothing. */
void expand_grub_variables(char *text, size_t size);
/* The entry that the last menu asks for, or "". */
const char *grub_default(void);

/* entries.c. Each of these looks under one folder. */
bool find_configured_entry(int top, struct boot_entry *entry);
bool find_newest_kernel(int top, struct boot_entry *entry);
