/* The kernel's log of messages, in its ring buffer. */
#pragma once

#include "os/linux/linux.h"

/*
 * Appends the messages that the serial console has yet to print, as it would print them. It lags before the kernel has
 * set it up, and wherever a thread of its own does the printing.
 */
void linux_unprinted_messages(struct guest_view *view, struct text *out);
