/* The first serial port, joined to the hooks. While the bundled init is awaited it also keeps and reads the log. */
#pragma once

#include "vmm/vm.h"

/* The machine owns it. */
struct serial_console *console_create(struct vm *vm);

/* Delivers a line that the guest has not ended yet. */
void console_flush(struct serial_console *console);
/* Delivers the log of a boot that was restored. */
void console_replay(struct serial_console *console);
void console_end_boot(struct serial_console *console);
