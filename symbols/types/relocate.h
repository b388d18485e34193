/*
 * A module that is built outside the kernel's tree carries a stand-in for the kernel's BTF, in which structs have names
 * and sizes but no members. This moves the module's own types from that stand-in onto the kernel's.
 */
#pragma once

#include "symbols/types/types.h"

/* `raw` is the module's split BTF, and `raw_base` the stand-in. The kernel's types must outlive the result. */
struct types *types_relocate(struct span raw, struct span raw_base, struct types *kernel, struct error *err);
