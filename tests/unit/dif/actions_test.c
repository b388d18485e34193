/* Actions, aggregations, speculations, faults and buffers, as the Dynamic Tracing Guide describes them. */
#include "dif/isa.h"
#include "tests/unit/dif/script.h"

/* The result of a function over arg0, which goes from 1 to 4. */
#define AGGREGATES(function, value) PRINTS("hit { @ = " function "; } END { printa(\"%@d\", @); }", value)
#define BY_ARG0 "hit { @[arg0] = sum(50 - arg0 * 10); } "
#define ROWS "printa(\"%d=%@d \", @);"
#define HEADING "\n           value  ------------- Distribution ------------- count    \n"
#define FRAME "              "

UNIT_TEST(records)
{
    RUNS("trace(-1); trace(\" \"); trace(1LL << 31);", "-1 2147483648");
    RUNS("print(`head.value);", "int 0x7");
    PRINTS("struct p { int x; char *s; } v; " BEGIN("v.x = 17; print(v);"),
           "struct p {\n    int x = 0x11\n    char *s = 0\n}");
    RUNS("tracemem(`greeting, 16);", "\n             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f  0123456789abcdef\n"
                                     "         0: 68 65 6c 6c 6f 2c 20 77 6f 72 6c 64 00 00 00 00  hello, world....");
    RUNS("tracemem(`greeting, 16, 3);",
         "\n             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f  0123456789abcdef\n"
         "         0: 68 65 6c                                         hel");
    RUNS("printf(\"%d\", 1);", "1");
    RUNS("print(`head.color); print(`head.color);", "enum color GREEN\nenum color GREEN");
}

UNIT_TEST(stacks_as_values)
{
    PRINTS("hit { st[arg0] = stack(1); } END { trace(st[2]); }", "\n" FRAME "core`work+0x10");
    PRINTS("hit { self->st = ustack(1); @[self->st] = count(); } END { printa(\"%k%@d\", @); }",
           "\na.out`main+0x10\n4");
    RUNS("a = stack(); b = stack(); c = stack(1); printf(\"%d %d %d\", a == b, a == c, !a);", "1 0 0");
    PRINTS("dt_stack_t st[int]; BEGIN { st[1] = stack(); st[1] = 0; printf(\"[%k]\", st[1]); }", "[\n]");
    REFUSES_IN(D_OP_INCOMPAT, "a = stack(); a = ustack();");
    REFUSES_IN(D_OP_INCOMPAT, "a = stack(); a = 1;");
    REFUSES_IN(D_AGG_SCALAR, "a = stack(); @ = sum(a);");
}

UNIT_TEST(rows_of_zeros)
{
    PRINTS(OPTION("aggnozero") "hit { @a[arg0] = sum(arg0 == 2); @b[arg0] = sum(arg0 == 3); }"
                               "END { printa(\"%d:%@d%@d \", @a, @b); }",
           "3:01 2:10 ");
    PRINTS(OPTION("aggnozero") "hit { @[arg0] = quantize(0); } END { clear(@); }", "");
}

UNIT_TEST(stacks_and_symbols)
{
    RUNS("stack();", "\n" FRAME "core`work+0x10\n" FRAME "core`work+0x20\n" FRAME "core`work+0x30");
    RUNS("stack(1);", "\n" FRAME "core`work+0x10");
    PRINTS(OPTION("stackframes=1") BEGIN("stack();"), "\n" FRAME "core`work+0x10\n[1 cut stack]");
    RUNS("ustack();", "\n" FRAME "a.out`main+0x10\n" FRAME "a.out`main+0x20");
    RUNS("jstack(1);", "\n" FRAME "a.out`main+0x10");
    RUNS("printf(\"%a %a %a\", sym(0x9004), func(0x9004), mod(0x9004));", "core`work core`work core");
    RUNS("printf(\"%A %A %A\", usym(0x400004), ufunc(0x400004), umod(0x400004));", "a.out`main a.out`main a.out");
    RUNS("printf(\"%A\", uaddr(0x400004));", "a.out`main+0x4");
    PRINTS("hit { @[func(0x9000 + arg0)] = count(); } END { printa(\"%a %@d\", @); }", "core`work 4");
}

UNIT_TEST(aggregating_functions)
{
    AGGREGATES("count()", "4");
    AGGREGATES("sum(arg0 - 3)", "-2");
    AGGREGATES("min(arg0 + 5)", "6");
    AGGREGATES("max(-arg0)", "-1");
    AGGREGATES("avg(arg0 * 10)", "25");
    AGGREGATES("stddev(arg0 * 100)", "111");
    AGGREGATES("stddev(arg0 % 2 * 20000000000)", "10000000000");
    PRINTS("hit { @ = max(arg0 % 4); printa(\"%@d\", @); }", "1233");
    PRINTS("hit { @ = avg(arg0 * 2); printa(\"%@d\", @); }", "2345");
}

UNIT_TEST(histograms)
{
    AGGREGATES("quantize(arg0)", HEADING "               0 |                                         0        \n"
                                         "               1 |@@@@@@@@@@                               1        \n"
                                         "               2 |@@@@@@@@@@@@@@@@@@@@                     2        \n"
                                         "               4 |@@@@@@@@@@                               1        \n"
                                         "               8 |                                         0        ");
    AGGREGATES("quantize(-3, 5)", HEADING "              -4 |                                         0        \n"
                                          "              -2 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@ 20       \n"
                                          "              -1 |                                         0        ");
    AGGREGATES("lquantize(arg0, 2, 4, 2)",
               HEADING "             < 2 |@@@@@@@@@@                               1        \n"
                       "               2 |@@@@@@@@@@@@@@@@@@@@                     2        \n"
                       "            >= 4 |@@@@@@@@@@                               1        ");
    AGGREGATES("llquantize(arg0 * 3 + 7, 10, 0, 2, 20)",
               HEADING "               9 |                                         0        \n"
                       "              10 |@@@@@@@@@@@@@@@@@@@@                     2        \n"
                       "              15 |@@@@@@@@@@@@@@@@@@@@                     2        \n"
                       "              20 |                                         0        ");
    AGGREGATES("llquantize(1000, 10, 0, 2, 10)",
               HEADING "             900 |                                         0        \n"
                       "         >= 1000 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@ 4        ");
    AGGREGATES("llquantize(10, 10, 0, 2, 20)",
               HEADING "               9 |                                         0        \n"
                       "              10 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@ 4        \n"
                       "              15 |                                         0        ");
}

UNIT_TEST(actions_on_aggregations)
{
    PRINTS(BY_ARG0 "END { " ROWS " }", "4=10 3=20 2=30 1=40 ");
    PRINTS(OPTION("aggsortkey") BY_ARG0 "END { " ROWS " }", "1=40 2=30 3=20 4=10 ");
    PRINTS(BY_ARG0 "END { setopt(\"aggsortrev\"); " ROWS " }", "1=40 2=30 3=20 4=10 ");
    PRINTS(BY_ARG0 "END { trunc(@, 2); " ROWS " }", "2=30 1=40 ");
    PRINTS(BY_ARG0 "END { trunc(@, -1); " ROWS " }", "4=10 ");
    PRINTS(BY_ARG0 "END { trunc(@); " ROWS " }", "");
    PRINTS(BY_ARG0 "END { clear(@); " ROWS " }", "1=0 2=0 3=0 4=0 ");
    PRINTS(BY_ARG0 "END { normalize(@, 10); " ROWS " }", "4=1 3=2 2=3 1=4 ");
    PRINTS(BY_ARG0 "END { normalize(@, 10); denormalize(@); " ROWS " }", "4=10 3=20 2=30 1=40 ");
    PRINTS("hit { @a[cpu, \"k\"] = sum(arg0); @b[cpu, \"k\"] = count(); } END { printa(\"%d%s %@d %@d,\", @a, @b); }",
           "1k 4 2,0k 6 2,");
    RUNS("@[1] = sum(1); @[1LL << 32 | 1] = sum(2); " ROWS, "1=1 4294967297=2 ");
}

#define TEN_TIMES(text) text text text text text text text text text text
#define LONG_TEXT TEN_TIMES(TEN_TIMES("0123"))
#define SPECULATE "BEGIN { s = speculation(); } hit { speculate(s); trace(arg0); } "

UNIT_TEST(speculations)
{
    PRINTS(SPECULATE "END { trace(0); } END { commit(s); }", "01234");
    PRINTS(SPECULATE "END { discard(s); } END { commit(s); }", "");
    PRINTS(SPECULATE "hit /arg0 == 2/ { commit(s); }", "12");
    PRINTS(SPECULATE "hit /arg0 == 2/ { discard(s); s = speculation(); } END { commit(s); }", "34");
    RUNS("speculate(0); trace(1);", "");
    PRINTS(OPTION("nspec=1") BEGIN("trace(speculation()); trace(speculation());"),
           "10[1 failed speculation (no speculative buffer available)]");
    PRINTS(OPTION("specsize=48") SPECULATE "END { commit(s); }", "[2 speculative drops]12");
    /* With no strsize, a string may outgrow the 256 bytes that its record was admitted for. */
    PRINTS(OPTION("specsize=300") "BEGIN { s = speculation(); } BEGIN { speculate(s); printf(\"%.2s\", \"" LONG_TEXT
                                  "\"); } END { commit(s); }",
           "[1 speculative drop]");
    PRINTS(OPTION("specsize=999") "BEGIN { s = speculation(); } BEGIN { speculate(s); printf(\"%.2s\", \"" LONG_TEXT
                                  "\"); } END { commit(s); }",
           "01");
    PRINTS(OPTION("specsize=0") "hit { speculate(1); } END { }", "[enabling exceeds size of buffer: specsize is 0]");
    PRINTS("BEGIN { a = speculation(); b = speculation(); discard(b); } hit { speculate(cpu ? a : b); trace(arg0); } "
           "END { commit(a); } END { commit(b); }",
           "13");
    PRINTS("BEGIN { s = speculation(); @ = sum(1); } BEGIN { speculate(s); printa(\"%@d\", @); } BEGIN { speculate(s); "
           "trace(0); } BEGIN { commit(s); } hit { @ = sum(1); }",
           "10");
}

UNIT_TEST(ending_and_destructive_actions)
{
    PRINTS("hit { trace(arg0); } hit /arg0 == 2/ { exit(7); trace(\"!\"); } END { trace(\"end\"); }", "12!end[exit 7]");
    RUNS("stop(); raise(9); panic(); breakpoint();", "[stop 0][raise 9][panic 0][breakpoint 0]");
    RUNS("t = timestamp; chill(500); trace(timestamp - t);", "[chill 500]500");
    RUNS("system(\"echo %d\", 5);", "[system echo 5]");
    RUNS("trace(1); freopen(\"/dev/%s\", \"null\"); trace(2); ftruncate(); freopen(\"\"); trace(3);", "13");
}

UNIT_TEST(faults)
{
    PRINTS("BEGIN { trace(1); x = 5; trace(1 / arg0); x = 6; } BEGIN { trace(x); }", "[divide-by-zero]5");
    RUNS("trace(1); if (!arg0) { trace(1 / arg0); }", "[divide-by-zero]");
    PRINTS("BEGIN { } BEGIN { x = 1; x = *(int *)24; } ERROR { printf(\"%d %d %d %d\", arg1, arg2, arg4, arg5); }",
           "[invalid address (0x18)]2 2 1 24");
    PRINTS("BEGIN /1 / arg0/ { } ERROR { printf(\"%d %d\", arg2, arg4); }", "[divide-by-zero]0 4");
    PRINTS("BEGIN, ERROR { trace(1 / arg0); }", "[divide-by-zero][1 error in ERROR probe enabling]");
}

/* A record of one 64-bit value takes 24 bytes, and each of the two CPUs has its own buffer. */
UNIT_TEST(buffers)
{
    PRINTS(OPTION("bufsize=24") "hit { trace(arg0); }", "12[1 drop on CPU 0][1 drop on CPU 1]");
    PRINTS(OPTION("bufsize=48") "hit { trace(arg0); }", "1234");
    PRINTS(OPTION("bufsize=24") OPTION("bufpolicy=ring") "hit { trace(arg0); }", "34");
    PRINTS(OPTION("bufsize=24") OPTION("bufpolicy=fill") "hit { trace(arg0); }", "12");
    PRINTS(OPTION("aggsize=8") "hit /cpu == 1/ { @ = count(); }", "[2 aggregation drops on CPU 1]");
    PRINTS(OPTION("dynvarsize=8") BEGIN("t[1] = 5; trace(t[1]);"), "0[1 dynamic variable drop]");
    PRINTS(OPTION("dynvarsize=100") "hit { t[arg0] = 5; trace(t[arg0]); t[arg0] = 0; }", "5555");
    PRINTS(OPTION("bufsize=24") OPTION("bufpolicy=ring") "hit /arg0 != 3/ { trace(arg0); }", "14");
}

UNIT_TEST(every_action_has_a_case)
{
    for (enum dif_action_kind kind = DIF_ACT_TRACE; kind < DIF_ACT_COUNT; kind++)
        if (!script_has_covered(dif_action_name(kind)))
            fail_msg("no case uses %s()", dif_action_name(kind));
    for (enum dif_aggregator function = DIF_AGG_COUNT; function <= DIF_AGG_LLQUANTIZE; function++)
        if (!script_has_covered(dif_aggregator_name(function)))
            fail_msg("no case uses %s()", dif_aggregator_name(function));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(records),
        SCRIPT_TEST(stacks_and_symbols),
        SCRIPT_TEST(stacks_as_values),
        SCRIPT_TEST(rows_of_zeros),
        SCRIPT_TEST(aggregating_functions),
        SCRIPT_TEST(histograms),
        SCRIPT_TEST(actions_on_aggregations),
        SCRIPT_TEST(speculations),
        SCRIPT_TEST(ending_and_destructive_actions),
        SCRIPT_TEST(faults),
        SCRIPT_TEST(buffers),
        SCRIPT_TEST(every_action_has_a_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
