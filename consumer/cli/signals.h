/* What signals mean while the command traces. */
#pragma once

#include <dtrace.h>
#include <stdbool.h>

/* SIGINT, SIGTERM and SIGHUP end tracing in good order, and SIGCONT goes on after breakpoint(). */
void signals_catch(dtrace_hdl_t *dtp);
/* Stops passing signals to the handle. Call it before the handle is closed. */
void signals_release(void);
/* Whether a SIGINT came, after which a terminal shows ^C and needs a fresh line. */
bool signals_saw_interrupt(void);
