/* The callbacks of struct dcc_host that find a symbol or a type in the scope before a backquote. */
#pragma once

#include "dcc/dcc.h"

bool api_scope_symbol(void *context, const char *scope, const char *name, bool user, struct dcc_symbol *symbol,
                      struct error *err);
bool api_scope_type(void *context, const char *scope, const char *name, enum dcc_type_kind kind, bool user,
                    struct dcc_btf_type *type, struct error *err);
const struct btf *api_scope_kernel_btf(void *context);
