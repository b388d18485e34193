/* A file of frames in the pcap format: see pcap-savefile(5). */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* A zeroed one has no file, and keeps nothing. */
struct capture {
    const char *path;
    int fd;
    struct text unwritten;
};

bool capture_open(struct capture *capture, const char *path, struct error *err);
/* `time` is in nanoseconds since 1970. */
void capture_add(struct capture *capture, uint64_t time, struct span frame);
bool capture_write(struct capture *capture, struct error *err);
void capture_close(struct capture *capture);
