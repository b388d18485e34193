/*
 * One-line tests of D. Each compiles a script and runs it, as with -qw, against the guest of fake_guest.h: BEGIN, the
 * hits, END, and the aggregations that are left. Its transcript is what it printed, less any newlines at the end, with
 * each fault, drop and destructive action in brackets where it happened: "1[divide-by-zero]2". The script's arguments
 * are a number that is too large, -12 and word; only a script that names $1 must use them all.
 *
 * Each runs on the interpreter and as native code. A case that fails is printed and the test goes on, so register tests
 * with SCRIPT_TEST.
 */
#pragma once

#include "base/util.h"
#include "tests/unit/unit.h"

#define BEGIN(statements) "BEGIN { " statements " }"
#define OPTION(setting) "#pragma D option " setting "\n"

/* The script's whole transcript. */
#define PRINTS(script, transcript) script_expect(__FILE__, __LINE__, script, "%s", transcript)
/* The transcript of statements in BEGIN. */
#define RUNS(statements, transcript) PRINTS(BEGIN(statements), transcript)
/* What trace() prints for an expression. */
#define IS(expression, value) RUNS("trace(" expression ");", value)
/* The fault of an expression. */
#define FAULTS(expression, fault) IS(expression, "[" fault "]")
/* The tag of a script's compile error, and of an error in statements. */
#define REFUSES(tag, script) PRINTS(script, "[" #tag "]")
#define REFUSES_IN(tag, statements) REFUSES(tag, BEGIN(statements))
/* The whole message of a compile error. */
#define EXPLAINS(script, message) script_expect_message(__FILE__, __LINE__, script, message)
/* A part of what -S lists for statements. */
#define LISTS(statements, part) script_expect_listing(__FILE__, __LINE__, BEGIN(statements), part)

/* The expression, or the call of printf, gives in D what it gives in this C program. */
#define AS_IN_C(...)                                                                                                   \
    script_expect(__FILE__, __LINE__, BEGIN("trace((long long)(" #__VA_ARGS__ "));"), "%lld", (long long)(__VA_ARGS__))
#define PRINTF_AS_IN_C(...) script_expect(__FILE__, __LINE__, BEGIN("printf(" #__VA_ARGS__ ");"), __VA_ARGS__)

#define SCRIPT_TEST(name) cmocka_unit_test_teardown(name, script_count_failures)

/* The expected transcript is given as to printf. */
PRINTF_LIKE(4) void script_expect(const char *file, int line, const char *script, const char *format, ...);
void script_expect_message(const char *file, int line, const char *script, const char *message);
void script_expect_listing(const char *file, int line, const char *script, const char *part);
int script_count_failures(void **state);

/* Whether a case that has passed so far has this whole word in its script or its transcript. */
bool script_has_covered(const char *word);
