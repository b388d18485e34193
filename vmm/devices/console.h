/*
 * The guest's console: the first serial port, connected to the machine's hooks. Until the bundled init is ready, it
 * also keeps the boot's log and watches it for failures.
 */
#pragma once

#include "vmm/vm.h"

/* Adds the console to the machine, which destroys it. */
struct serial_console *console_create(struct vm *vm);

/* Delivers a line that the guest has not ended yet. */
void console_flush(struct serial_console *console);
/* Delivers the log that a restored machine printed when it booted. */
void console_replay(struct serial_console *console);
/* Stops keeping and watching the log, and starts passing on any input. */
void console_end_boot(struct serial_console *console);
