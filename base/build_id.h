/* Digests of the compiler's version and a folder's sources, with base/. The Makefile defines them, for cache keys. */
#pragma once

extern const char build_id_vmm[];
extern const char build_id_symbols[];
