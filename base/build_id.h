/*
 * Each is a digest of the compiler's version and of the sources of one folder and base/. Cache keys include one, so
 * that an entry is read only by the code that wrote it. The Makefile defines them.
 */
#pragma once

extern const char build_id_vmm[];
extern const char build_id_symbols[];
extern const char build_id_probes[]; /* of os/ too */
