/* Expressions, variables, types and statements. Where D is C, the C compiler gives the expected value. */
#include "tests/unit/dif/script.h"

/* These cases show precedence and the mixing of signs on purpose. */
#pragma GCC diagnostic ignored "-Wparentheses"
#pragma GCC diagnostic ignored "-Wsign-compare"
#pragma GCC diagnostic ignored "-Wtype-limits"

/* An operator on constants, which the compiler folds, and on variables, which the interpreter computes. */
#define OPERATES(left_type, left, op, right_type, right)                                                               \
    AS_IN_C((left_type)(left)op(right_type)(right));                                                                   \
    script_expect(__FILE__, __LINE__,                                                                                  \
                  #left_type " a; " #right_type                                                                        \
                             " b; " BEGIN("a = " #left "; b = " #right "; trace((long long)(a " #op " b));"),          \
                  "%lld", (long long)((left_type)(left)op(right_type)(right)))

#define ON_EACH_TYPE(op)                                                                                               \
    OPERATES(int, -47, op, int, 5);                                                                                    \
    OPERATES(int, 5, op, int, 5);                                                                                      \
    OPERATES(long, 3, op, long, -5000000000);                                                                          \
    OPERATES(unsigned, 4000000000, op, unsigned, 500000000);                                                           \
    OPERATES(int, -2, op, unsigned, 7);                                                                                \
    OPERATES(unsigned, 7, op, long, -2);                                                                               \
    OPERATES(uint64_t, -3, op, uint64_t, 10);                                                                          \
    OPERATES(uint64_t, 10, op, uint64_t, 10);                                                                          \
    OPERATES(uint8_t, 200, op, short, -100)

UNIT_TEST(literals)
{
    AS_IN_C(0x1F + 017 + 9);
    AS_IN_C('A' + '\n' + '\x7f' + '\101');
    AS_IN_C('\377');
    AS_IN_C(sizeof(2147483647) * 100 + sizeof(2147483648) * 10 + sizeof(0xffffffff));
    AS_IN_C(-1 < 0xffffffff);
    AS_IN_C(-1 < 4294967295);
    AS_IN_C(1U - 2);
    AS_IN_C(sizeof(1LL) + sizeof("four"));
    IS("\"tab\\t\" \"quote\\\"\\x41\\102\"", "tab\tquote\"AB");
    RUNS("trace($2 + 2); trace($$3); trace($target); trace($0);", "-10word100case.d");
    PRINTS(OPTION("defaultargs") BEGIN("trace($7); trace($$8); // a comment\n"), "0");
}

/* clang-format off */
UNIT_TEST(arithmetic)
{
    ON_EACH_TYPE(+);
    ON_EACH_TYPE(-);
    ON_EACH_TYPE(*);
    ON_EACH_TYPE(/);
    ON_EACH_TYPE(%);
    ON_EACH_TYPE(&);
    ON_EACH_TYPE(|);
    ON_EACH_TYPE(^);
    OPERATES(unsigned, 0x80000001, <<, int, 1);
    OPERATES(long, 3, <<, int, 40);
    OPERATES(int, -64, >>, unsigned, 3);
    OPERATES(uint64_t, -64, >>, int, 3);
}

UNIT_TEST(comparisons)
{
    ON_EACH_TYPE(==);
    ON_EACH_TYPE(!=);
    ON_EACH_TYPE(<);
    ON_EACH_TYPE(<=);
    ON_EACH_TYPE(>);
    ON_EACH_TYPE(>=);
}
/* clang-format on */

UNIT_TEST(precedence_and_casts)
{
    AS_IN_C(2 + 3 * 4 - 10 / 5 % 3);
    AS_IN_C(100 - 10 - 1);
    AS_IN_C(1 << 2 + 1);
    AS_IN_C(1 | 6 ^ 3 & 5);
    AS_IN_C(2 & 2 == 2);
    AS_IN_C(3 > 2 == 1 < 2);
    AS_IN_C(1 || 0 && 0);
    AS_IN_C(0 ? 1 : 0 ? 2 : 3);
    AS_IN_C(1 ? -1 : 1U);
    AS_IN_C(-~5 + !0 + !7 + ~0U);
    AS_IN_C((char)0x1ff + (unsigned char)-1 + (short)0x18000 + (_Bool)256);
    RUNS("x = 0x1ff80; trace((long)(char)x); trace((long)(uint16_t)x);", "-12865408");
    RUNS("trace(1 ^^ 0); trace(2 ^^ 3); trace(0 ^^ 0);", "100");
    RUNS("x = 0; 0 && x++; arg0 && x++; !arg0 || x++; trace(x); !arg0 && x++; trace(x);", "01");
    RUNS("x = 3; trace(x * 1000000000 + 0LL);", "3000000000");
    RUNS("x = 1LL << 63; y = -1LL; trace(x / y == x); trace(x % y);", "10");
    FAULTS("1 / arg0", "divide-by-zero");
    FAULTS("1U % arg0", "divide-by-zero");
}

UNIT_TEST(assignments)
{
    RUNS("x = 7; x += 5; x -= 2; x *= 6; x /= 4; x %= 8; trace(x);", "7");
    RUNS("x = 6; x <<= 3; x >>= 1; x |= 3; x &= 14; x ^= 15; trace(x);", "5");
    RUNS("x = 5; trace(x++); trace(++x); trace(x--); trace(--x);", "5775");
    RUNS("x = y = 4; trace((x++, x + y));", "9");
    PRINTS("uint8_t small; " BEGIN("small = 255; small++; trace(small);"), "0");
    RUNS("i = 0; t[i++] += 5; trace(i); trace(t[0]);", "15");
}

UNIT_TEST(strings)
{
    RUNS("trace(\"abc\" < \"abd\"); trace(\"ab\" < \"abc\"); trace(\"b\" <= \"ab\"); trace(\"a\" == \"a\");", "1101");
    RUNS("s = \"one\"; t = s; s = \"two\"; trace(t); trace(s[1] == 'w');", "one1");
    RUNS("trace(`head.name == \"head\"); trace(stringof(`greeting));", "1hello, world");
    PRINTS(OPTION("strsize=4") BEGIN("s = \"abcdefgh\"; trace(s);"), "abcd[1 cut string]");
    PRINTS(OPTION("strsize=4") "string s; " BEGIN("s = \"abcd\"; trace(strlen(s));"), "4");
}

UNIT_TEST(variables)
{
    PRINTS("hit { total += arg0; } END { trace(total); }", "10");
    PRINTS("hit { self->sum += arg0; trace(self->sum); }", "1246");
    PRINTS("hit { this->n = arg0 * 2; } hit { trace(this->n); }", "2468");
    PRINTS("self string s; hit { printf(\"<%s>\", self->s); self->s = lltostr(arg0); }", "<><><1><2>");
    PRINTS("hit { self->t[arg0 > 2]++; trace(self->t[0]); }", "1111");
    RUNS("x = 1; self->x = 2; this->x = 3; trace(x); trace(self->x); trace(this->x);", "123");
    RUNS("t[1, \"a\"] = 5; t[1, \"b\"] = 6; trace(t[1, \"a\"]); trace(t[1, \"b\"]); trace(t[2, \"a\"]);", "560");
    RUNS("t[\"k\"] = 5; t[\"k\"] = 0; trace(t[\"k\"]);", "0");
    RUNS("t[1] = \"text\"; t[1] = NULL; trace(t[1] == \"\");", "1");
    PRINTS("hit /!seen/ { seen = 1; trace(arg0); }", "1");
}

UNIT_TEST(declared_types)
{
    struct mixed {
        char c;
        long l;
        short s[3];
    };
    script_expect(__FILE__, __LINE__,
                  "struct m { char c; long l; short s[3]; }; " BEGIN(
                      "printf(\"%d %d\", sizeof (struct m), offsetof(struct m, s));"),
                  "%zu %zu", sizeof(struct mixed), offsetof(struct mixed, s));
    PRINTS("struct p { int x, y; } a, b; " BEGIN("a.x = 1; a.y = 2; b = a; a.y = 3; trace(b.x); trace(b.y);"), "12");
    PRINTS("struct p { int x, y; } t[int]; " BEGIN("t[4].y = 2; trace(t[4].x); trace(t[4].y); trace(t[5].y);"), "020");
    PRINTS("union u { int n; char c[4]; } v; " BEGIN("v.n = 0x01020304; trace(v.c[0] + 0); trace(sizeof (v));"), "44");
    PRINTS("struct b { int s : 3; unsigned u : 3; } v; " BEGIN("v.s = 7; v.u = 9; trace(v.s); trace(v.u);"), "-11");
    PRINTS("enum e { A, B = 10, C }; typedef enum e e_t; " BEGIN("trace(A + C + sizeof (e_t));"), "15");
    PRINTS("int grid[2][3]; " BEGIN("grid[1][0] = 8; trace(grid[1][0]); trace(grid[0][1]); trace(sizeof (grid));"),
           "8024");
    RUNS("p = (int *)alloca(16); p[2] = 9; q = p + 2; trace(*q); trace(q - p); trace((long)q - (long)p);", "928");
}

UNIT_TEST(guest_types_and_memory)
{
    RUNS("trace(`head.value); trace(`head.next->value); trace(`head.flags);", "7-95");
    RUNS("trace(`head.color == GREEN); trace(sizeof (node_t)); trace(core`counter);", "13242");
    RUNS("trace(sizeof (core`node_t)); trace(sizeof (`greeting));", "3216");
    RUNS("node_t = 1; trace(sizeof (node_t));", "4");
    PRINTS("extern short counter; " BEGIN("trace(sizeof (`counter));"), "2");
    PRINTS("hit /arg0 == 3/ { trace(args[0]); trace(stringof(args[1]->name)); }", "-3head");
    FAULTS("`head.next->next->next", "invalid address (0x8)");
    RUNS("*(int *)0x1000 = 1;", "[invalid address (0x1000)]");
    RUNS("trace(((node_t *)0x1000)->value); trace(sizeof (node_t (*)[2])); trace(sizeof (node_t *[2]));", "7816");
    PRINTS("`node_t *a; core`node_t *b; " BEGIN("a = b = &`head; trace(a->value);"), "7");
    RUNS("n = `head; n.flags = 2; trace(n.flags + 0); trace(n.value);", "27");
    RUNS("p = (node_t *)alloca(32); ((char *)p)[4] = 0x70; p->flags = 9; trace(((char *)p)[4] + 0);", "113");
}

UNIT_TEST(inlines_translators_and_libraries)
{
    PRINTS("inline int twice[int n] = n + n; " BEGIN("x = 1; trace(twice[x++]); trace(x);"), "22");
    PRINTS("inline int now = arg0; hit { trace(now); }", "1234");
    PRINTS("struct p { int x, y; }; translator struct p < int n > { y = n * 2; }; " BEGIN(
               "v = xlate <struct p> (4); trace(v.x); trace(v.y);"),
           "08");
    IS("ANSWER", "42");
    PRINTS("inline int ANSWER = 1; " BEGIN("trace(ANSWER);"), "1");
    IS("xlate <summary_t *> (&`head)->label", "head");
    REFUSES_IN(D_TYPE_MEMBER, "trace(xlate <summary_t *> (&`head)->weight);");
    REFUSES(D_FUNC_UNDEF, OPTION("version=1.0") BEGIN("toupper(\"a\");"));
    PRINTS(OPTION("version=1.8") BEGIN("trace(toupper(\"a\"));"), "A");
    IS("LARGE + UNTAGGED", "4");
}

UNIT_TEST(choosing_between_layouts)
{
    RUNS("trace(__has_member(struct node, next)); trace(__has_member(node_t, weight));", "10");
    RUNS("trace(__has_member(struct absent, next)); trace(__has_member(absent_t, next));", "00");
    PRINTS("struct outer { node_t inner; }; " BEGIN("trace(__has_member(struct outer, inner.flags));"), "1");
    RUNS("trace(__has_member(struct node, value.x)); trace(__has_member(struct node, next.value));", "00");
    RUNS("trace(__has_type(struct node)); trace(__has_type(node_t)); trace(__has_type(enum color));", "111");
    RUNS("trace(__has_type(struct absent)); trace(__has_type(absent_t)); trace(__has_type(enum absent));", "000");
    IS("__has_member(struct node, weight) ? `head.weight : `head.value", "7");
    IS("__has_type(struct absent) ? ((struct absent *)0)->value : 3", "3");
    IS("xlate <summary_t *> (&`head)->number", "7");
}

UNIT_TEST(clauses_and_statements)
{
    PRINTS("END { trace(3); } hit /arg0 == 4/ { trace(2); } BEGIN { trace(1); }", "123");
    PRINTS("BEGIN, END { trace(probename); }", "BEGINEND");
    PRINTS("hit /arg0 / 2 == 1/ { trace(arg0); }", "23");
    PRINTS("hit { if (arg0 == 1) trace(\"a\"); else if (arg0 < 4) { trace(\"b\"); } else trace(\"c\"); trace(0); }",
           "a0b0b0c0");
    RUNS("x = 1; if (x) { x = 0; } else { trace(\"no\"); } trace(x);", "0");
    RUNS("1 ? trace(\"taken\") : nobody->knows;", "taken");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(literals),
        SCRIPT_TEST(arithmetic),
        SCRIPT_TEST(comparisons),
        SCRIPT_TEST(precedence_and_casts),
        SCRIPT_TEST(assignments),
        SCRIPT_TEST(strings),
        SCRIPT_TEST(variables),
        SCRIPT_TEST(declared_types),
        SCRIPT_TEST(guest_types_and_memory),
        SCRIPT_TEST(inlines_translators_and_libraries),
        SCRIPT_TEST(choosing_between_layouts),
        SCRIPT_TEST(clauses_and_statements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
