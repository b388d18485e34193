/* C++ names. */
#pragma once

#include "base/util.h"

/* As "Server::reply(int)", or just "Server::reply". NULL if the name is not a mangled one. The caller frees it. */
char *demangle(const char *name, bool parameters);
