/* Threads of the library's own. */
#pragma once

#include <pthread.h>

#include "base/util.h"

/* The thread takes no signal but its own faults, so the application's go to its threads. On failure errno is set. */
bool thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);
