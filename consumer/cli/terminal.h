/* The terminal under --console, where keys go to the guest as they are typed. */
#pragma once

#include <stdbool.h>

/* Returns false if stdin is no terminal. From then on Ctrl-] sends SIGINT, and Ctrl-C is the guest's. */
bool terminal_hand_to_guest(void);
/* Gives the terminal its old modes, if they were changed. Safe in a signal handler. */
void terminal_restore(void);
