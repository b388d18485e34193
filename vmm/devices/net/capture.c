#include "vmm/devices/net/capture.h"

#include <fcntl.h>
#include <linux/if_ether.h>
#include <unistd.h>

#include "base/file.h"

#define MAGIC_FOR_NANOSECONDS 0xa1b23c4d
#define VERSION (2 | 4 << 16)
#define LINK_OF_ETHERNET 1

bool capture_open(struct capture *capture, const char *path, struct error *err)
{
    const uint32_t header[] = {MAGIC_FOR_NANOSECONDS, VERSION, 0, 0, ETH_FRAME_LEN, LINK_OF_ETHERNET};
    capture->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (capture->fd < 0)
        return error_errno(err, "cannot open the capture %s", path);
    capture->path = path;
    text_append(&capture->unwritten, header, sizeof header);
    return capture_write(capture, err);
}

void capture_add(struct capture *capture, uint64_t time, struct span frame)
{
    const uint32_t header[] = {time / NS_PER_SECOND, time % NS_PER_SECOND, frame.size, frame.size};
    if (!capture->path)
        return;
    text_append(&capture->unwritten, header, sizeof header);
    text_append(&capture->unwritten, frame.data, frame.size);
}

bool capture_write(struct capture *capture, struct error *err)
{
    const bool written = file_write_all(capture->fd, capture->unwritten.data, capture->unwritten.length);
    text_truncate(&capture->unwritten, 0);
    return written || error_errno(err, "cannot write the capture %s", capture->path);
}

void capture_close(struct capture *capture)
{
    if (capture->path)
        close(capture->fd);
    text_free(&capture->unwritten);
}
