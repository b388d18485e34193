#include "symbols/elf/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/alloc.h"

/* Back references let a short name stand for an exponentially long one. */
#define MAX_DEMANGLED_LENGTH 8192

struct demangled_name {
    char text[MAX_DEMANGLED_LENGTH];
    size_t length;
    jmp_buf too_long; /* the demangler holds no resources while it calls back */
};

static void append(const char *part, size_t length, void *context)
{
    struct demangled_name *output = context;
    if (!range_within(output->length, length, sizeof output->text))
        longjmp(output->too_long, 1);
    if (length) /* An empty part may be NULL. */
        memcpy(output->text + output->length, part, length);
    output->length += length;
}

char *demangle_name(const char *name, bool parameters)
{
    struct demangled_name output;
    output.length = 0;
    if (!starts_with(name, "_Z") && !starts_with(name, "_R"))
        return NULL;
    if (setjmp(output.too_long))
        return NULL;
    /* Rust's older scheme is also one of C++, with a hash as the last part. */
    if (rust_demangle_callback(name, 0, append, &output))
        return must_strndup(output.text, output.length);
    output.length = 0;
    if (!cplus_demangle_v3_callback(name, DMGL_ANSI | (parameters ? DMGL_PARAMS : 0), append, &output))
        return NULL;
    return must_strndup(output.text, output.length);
}
