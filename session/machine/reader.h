/* A throwaway guest that reads files out of another machine's disks: the bundled kernel, on the emulator. */
#pragma once

#include "base/text.h"
#include "session/machine/reader_protocol.h"
#include "vmm/vm.h"

/* The most that one answer may hold. */
#define READER_MAX_ANSWER (2 * GIB)

/*
 * It sees the disks of `model` as `beneath` has left them, or with NULL as their images are. `root` is the device of
 * the system's root, or NULL.
 */
struct reader *reader_start(const struct vm_config *model, struct vm *beneath, const char *root, struct error *err);
void reader_stop(struct reader *reader);
/* Gives the members before READER_END. After a failure it is only to be stopped. */
bool reader_ask(struct reader *reader, const struct reader_request *request, struct text *members, struct error *err);
