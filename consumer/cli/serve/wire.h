/*
 * What goes over the socket of --serve. Client and server are the same release, so none of it is a lasting format.
 *
 *     client   a struct wire_header with its descriptors, and then the request
 *     client   a byte for each signal that is to end the run
 *     server   the exit status, as a byte
 *
 * The server writes to the client's own descriptors. It never opens a script, an output or a program for it.
 */
#pragma once

#include <sys/un.h>

#include "base/error.h"
#include "base/text.h"
#include "consumer/cli/request.h"

#define WIRE_MAX_REQUEST (256 * MIB)
#define WIRE_RELEASE "vdtrace " VDTRACE_VERSION

enum wire_descriptor {
    WIRE_STDIN,
    WIRE_STDOUT,
    WIRE_STDERR,
    WIRE_RECORDS, /* stdout again, or the file of -o */
    WIRE_DESCRIPTOR_COUNT,
};

struct wire_header {
    char release[24];
    uint64_t size; /* of the request */
};

bool wire_address(const char *path, struct sockaddr_un *address, struct error *err);
/* Whether the other end belongs to the same user. */
bool wire_peer_is_own(int socket);

/* Every source has its text. */
void wire_encode(const struct cli_request *request, struct text *out);
/* The request is zeroed before, and is to be freed either way. */
bool wire_decode(struct span bytes, struct cli_request *request);
