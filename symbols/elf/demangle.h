/* Turns the mangled names of C++ and Rust symbols back into source names. */
#pragma once

#include "base/util.h"

/*
 * Returns a name such as "Server::reply(int)", or without `parameters` "Server::reply". The caller frees it. Returns
 * NULL if the name is not mangled.
 */
char *demangle_name(const char *name, bool parameters);
