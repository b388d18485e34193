/*
 * qcow2 images. QEMU decodes them. We read only the names in their headers, and give it each file as a descriptor, so
 * that it never opens a name that an image has chosen.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#define QCOW2_MAGIC "QFI\xfb"

/* An image, and then its backing files. All but the last are qcow2. */
struct qcow2_chain {
    VEC(int) files;
    bool ends_raw;
};

/* qcow2_chain.c. `fd` is the image's, which the chain duplicates. It is to be closed after a failure too. */
bool qcow2_chain_open(struct qcow2_chain *chain, const char *path, int fd, struct error *err);
void qcow2_chain_close(struct qcow2_chain *chain);

/* qcow2_server.c. On a failure the message does not name the image. */
struct qcow2_server *qcow2_server_start(const struct qcow2_chain *chain, uint64_t *size, struct error *err);
bool qcow2_server_read(struct qcow2_server *server, uint64_t offset, uint8_t *out, size_t size, struct error *err);
void qcow2_server_stop(struct qcow2_server *server);
