/* Bytes as D source would spell them. */
#pragma once

#include "base/text.h"

/* Appends the bytes with C's escapes, and three octal digits for any other byte that is not printable ASCII. */
void dif_escape(struct text *out, const char *bytes, size_t size);
