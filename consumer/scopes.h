/* Symbols and types by the scope before a backquote. These are callbacks of struct dcc_host; `context` is the handle.
 */
#pragma once

#include "dcc/dcc.h"

bool scope_symbol(void *context, const char *scope, const char *name, bool user, struct dcc_symbol *symbol,
                  struct error *err);
bool scope_type(void *context, const char *scope, const char *name, enum dcc_type_kind kind, bool user,
                struct dcc_btf_type *type, struct error *err);
const struct btf *scope_kernel_btf(void *context);
