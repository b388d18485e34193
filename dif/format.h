/* The format strings of printf(), printa(), system() and freopen(): dcc/ checks by them, consumer/output/ prints. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* What a conversion takes. */
enum dif_format_class {
    DIF_FORMAT_END,          /* nothing: this is the text after the last conversion */
    DIF_FORMAT_INTEGER,      /* c d i o u x X C Y T P wc: an integer, or for the unsigned ones a pointer too */
    DIF_FORMAT_POINTER,      /* p: a pointer or an integer */
    DIF_FORMAT_ADDRESS,      /* a: a pointer, an integer, sym() or mod() */
    DIF_FORMAT_USER_ADDRESS, /* A: a pointer, an integer, usym(), umod() or uaddr() */
    DIF_FORMAT_FLOAT,        /* e E f g G */
    DIF_FORMAT_STRING,       /* s S H I: a string or an array of char */
    DIF_FORMAT_WIDE_STRING,  /* ws: an array of wchar_t */
    DIF_FORMAT_STACK,        /* k */
};

enum dif_format_flag {
    DIF_FORMAT_ALTERNATE = 1 << 0,     /* # */
    DIF_FORMAT_ZERO = 1 << 1,          /* 0 */
    DIF_FORMAT_LEFT = 1 << 2,          /* - */
    DIF_FORMAT_PLUS = 1 << 3,          /* + */
    DIF_FORMAT_SPACE = 1 << 4,         /* a space */
    DIF_FORMAT_GROUP = 1 << 5,         /* ' */
    DIF_FORMAT_VALUE = 1 << 6,         /* @: an aggregation's value, not a key */
    DIF_FORMAT_STAR_WIDTH = 1 << 7,    /* *: an integer argument gives the width */
    DIF_FORMAT_STAR_PRECISION = 1 << 8 /* .*: an integer argument, after the width's, gives the precision */
};

struct dif_conversion {
    const char *prefix; /* the text before it, with %% made % */
    enum dif_format_class takes;
    char name[4]; /* with its size prefix: "d", "llx", "ws" */
    char letter;
    uint32_t flags;
    int32_t width;     /* 0 if none */
    int32_t precision; /* -1 if none */
};

/* conversions[count] is a DIF_FORMAT_END, whose prefix is the text after the last conversion. */
struct dif_format {
    const struct dif_conversion *conversions;
    size_t count;
};

/* The message is DTrace's, such as "format conversion #2 name is not valid"; its tag is D_SYNTAX. */
bool dif_format_parse(struct arena *arena, const char *string, struct dif_format *format, struct error *err);
