/*
 * The connection to gdb: standard input and output, or a Unix socket.
 *
 * gdb gives up on a stub that is silent for a few seconds, and a boot can take longer. So a thread of the link's own
 * accepts the connection, and sends gdb a sign of life for as long as an answer is owed.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct gdb_link;

/* With "-", the process's standard input becomes /dev/null, and its standard output a copy of its standard error. */
struct gdb_link *link_open(const char *where, struct error *err);
void link_close(struct gdb_link *link);

/* The descriptor to wait on before link_receive. It is -1 until gdb has connected. */
int link_descriptor(const struct gdb_link *link);

/* Appends what has arrived, without waiting. Each of these two is false if gdb has gone. */
bool link_receive(struct gdb_link *link, struct text *out);
bool link_send(struct gdb_link *link, const struct text *bytes);

/* An answer is owed from the start. */
void link_owe_answer(struct gdb_link *link, bool is_owed);
