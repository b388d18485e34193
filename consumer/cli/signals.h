/* What signals mean while the command traces. */
#pragma once

#include <dtrace.h>
#include <stdbool.h>

struct watchdog;

/* SIGINT, SIGTERM and SIGHUP end tracing in good order, and SIGCONT goes on after breakpoint(). */
void signals_catch(dtrace_hdl_t *dtp, struct watchdog *dog);
/* For a client: sends the number of each such signal to its server, as a byte. */
void signals_pass_on(int socket);
/* Stops passing signals on. Call it before the handle or the socket is closed. */
void signals_release(void);
/* Whether a SIGINT came, after which a terminal shows ^C and needs a fresh line. */
bool signals_saw_interrupt(void);
