/* A checksum of a file's contents, fast enough to take at every start. */
#pragma once

#include "base/util.h"

/* Covers the first `size` bytes. False if they cannot all be read. */
bool checksum_file(int fd, uint64_t size, uint64_t *checksum);
