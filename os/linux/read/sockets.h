/* Sockets, and the processes that have them open. */
#pragma once

#include "os/linux/linux.h"

/* Appends such as " TCP 10.0.2.15:80->10.0.2.2:4711" for a struct file that is a socket, and nothing for any other. */
void linux_describe_socket(struct guest_view *view, uint64_t file, struct text *out);
/* The pid of a process that has the struct sock open, which is the current one if that has; or 0. */
uint32_t linux_socket_holder(struct guest_view *view, uint64_t socket);
/* Appends a struct sockaddr, in the same form. False if it is of no family that is known here. */
bool linux_put_socket_address(struct span bytes, struct text *out);
