/* The built-in variables and subroutines, with the values that the Dynamic Tracing Guide, C and POSIX give them. */
#include "dif/isa.h"
#include "tests/unit/dif/script.h"

#define IN_HIT_3(expression, value) PRINTS("hit /arg0 == 3/ { trace(" expression "); }", value)

UNIT_TEST(variables_of_the_probe)
{
    PRINTS("hit /arg0 == 1/ { printf(\"%d %s:%s:%s:%s\", id, probeprov, probemod, probefunc, probename); }",
           "4 fake:core:work:hit");
    PRINTS("BEGIN { trace(epid); } BEGIN { trace(epid); }", "12");
    PRINTS("hit /arg0 == 2/ { printf(\"%d %d %d %d %d\", arg0, arg1, arg2, arg3, arg4); }", "2 12 22 32 42");
    PRINTS("hit /arg0 == 2/ { printf(\"%d %d %d %d %d\", arg5, arg6, arg7, arg8, arg9); }", "52 62 72 82 92");
    IN_HIT_3("args[0]", "-3");
    PRINTS("hit { trace(cpu); }", "1010");
}

UNIT_TEST(variables_of_the_guest)
{
    IN_HIT_3("timestamp", "3000");
    IS("zonename", "global");
    IN_HIT_3("walltimestamp", "86400000003000");
    RUNS("trace(errno); trace(ipl);", "215");
    RUNS("printf(\"%x %x\", regs[3], uregs[arg1]);", "103 20a");
    FAULTS("regs[99]", "illegal operation");
    RUNS("trace(stackdepth); trace(ustackdepth);", "32");
    RUNS("printf(\"%x %x\", caller, ucaller);", "9100 400008");
    /* The call was the function's last instruction, so `caller` lies just past the function that it is named for. */
    RUNS("x = caller; func(x);", "  core`work                                         ");
    RUNS("trace(0); y = 1; printf(\" %a %a\", caller, 0x9100);", "0 core`work+0x100 0x9100");
}

UNIT_TEST(dialect)
{
    PRINTS("hit { trace(tid - pid); }", "1212");
    RUNS("printf(\"%s %d %s\", execname, leader, mood);", "a.out 100 calm");
    IS("node_name(&`head)", "the head");
    FAULTS("node_name(NULL)", "invalid address (0x0)");
    PRINTS(OPTION("strsize=4") BEGIN("trace(node_name(&`head));"), "the[1 cut string]");
    PRINTS("hit { trace(`visits); }", "11101110");
    IS("*(int *)percpu(0, 1)", "11");
    FAULTS("percpu(0, 2)", "illegal operation");
    RUNS("mood = 5; trace(mood);", "5");
    REFUSES_IN(D_OP_WRITE, "pid = 5;");
    REFUSES_IN(D_IDENT_UNDEF, "trace(uid);");
    REFUSES_IN(D_PROTO_ARG, "node_name(\"head\");");
    REFUSES_IN(D_PROTO_LEN, "percpu(0, 1, 2);");
    REFUSES(D_FUNC_UNDEF, OPTION("version=1.4") BEGIN("node_name(NULL);"));
    REFUSES(D_ATTR_MIN, OPTION("amin=Stable") BEGIN("node_name(NULL);"));
    PRINTS("hit /arg0 == 1/ { t[0, 1] = 1; trace(`visits); }", "11");
}

/* The dialect's own variables and subroutines are numbered after those that dif.h lists. */
UNIT_TEST(listing)
{
    LISTS("trace(pid);", "DT_VAR(24), %r1                 ! pid\n");
    LISTS("trace(leader);", "DT_VAR(41), %r1                 ! leader\n");
    LISTS("trace(mood);", "DT_VAR(42), %r1                 ! mood\n");
    LISTS("node_name(NULL);", "DIF_SUBR(44), %r1               ! node_name\n");
    LISTS("rand();", "DIF_SUBR(0), %r1                ! rand\n");
    LISTS("self->s = \"a\\n\";", "DT_STRING[0], %r1               ! \"a\\n\"\n");
    LISTS("self->s = 1;", "stts    %r1, DT_VAR(1280)               ! self->s\n");
    LISTS("trace(1U); trace(1);", "Action #1: trace\nDIFO returns unsigned integer (size 4)\n");
}

UNIT_TEST(memory)
{
    RUNS("p = (long *)alloca(16); trace(p[0] | p[1]);", "0");
    FAULTS("alloca(1LL << 40)", "out of scratch space");
    RUNS("p = (char *)alloca(8); bcopy(`greeting, p, 5); trace(stringof(p));", "hello");
    RUNS("bcopy(`greeting, &`head, 4);", "[invalid address (0x1000)]");
    IS("((struct node *)copyin(0x1000, sizeof (struct node)))->value", "7");
    FAULTS("copyin(16, 4)", "invalid address (0x10)");
    IS("copyinstr((uintptr_t)`greeting)", "hello, world");
    IS("copyinstr((uintptr_t)`greeting, 4)", "hell");
    FAULTS("copyinstr(0)", "invalid address (0x0)");
    RUNS("p = (char *)alloca(8); copyinto((uintptr_t)`greeting + 7, 3, p); trace(stringof(p));", "wor");
    RUNS("copyout(\"J\", (uintptr_t)`greeting, 1); trace(stringof(`greeting));", "Jello, world");
    RUNS("copyout(\"J\", 0x1000, 1);", "[invalid address (0x1000)]");
    RUNS("copyoutstr(\"bye\", (uintptr_t)`greeting, 16); trace(stringof(`greeting));", "bye");
    RUNS("copyoutstr(\"bye\", (uintptr_t)`greeting, 2); trace(stringof(`greeting));", "byllo, world");
}

UNIT_TEST(searching_strings)
{
    RUNS("trace(strlen(\"\")); trace(strlen(`greeting));", "012");
    IS("strchr(\"a.b.c\", '.')", ".b.c");
    IS("strrchr(\"a.b.c\", '.')", ".c");
    RUNS("trace(strchr(\"abc\", 'x') == NULL); trace(strrchr(\"abc\", 'x') == NULL);", "11");
    IS("strstr(\"banana\", \"nan\")", "nana");
    IS("strstr(\"banana\", \"\")", "banana");
    IS("strstr(\"banana\", \"nab\") == NULL", "1");
    IS("index(\"banana\", \"an\")", "1");
    IS("index(\"banana\", \"an\", 2)", "3");
    IS("index(\"banana\", \"an\", -5)", "1");
    IS("index(\"banana\", \"x\")", "-1");
    IS("rindex(\"banana\", \"an\")", "3");
    IS("rindex(\"banana\", \"an\", 2)", "1");
    IS("rindex(\"banana\", \"ba\")", "0");
    IS("rindex(\"banana\", \"x\")", "-1");
    RUNS("trace(strtok(\",a,,b c\", \",\")); trace(strtok(NULL, \", \")); trace(strtok(NULL, \" \"));", "abc");
    RUNS("s = strtok(\"a\", \",\"); trace(strtok(NULL, \",\") == NULL);", "1");
}

UNIT_TEST(making_strings)
{
    IS("strjoin(\"left\", \"right\")", "leftright");
    PRINTS(OPTION("strsize=8") BEGIN("trace(strjoin(\"abcd\", \"efg\"));"), "abcdefg");
    PRINTS(OPTION("strsize=8") BEGIN("trace(strjoin(\"abcd\", \"efgh\"));"), "[out of scratch space]");
    IS("substr(\"abcdef\", 2)", "cdef");
    IS("substr(\"abcdef\", 1, 3)", "bcd");
    IS("substr(\"abcdef\", -2)", "ef");
    IS("substr(\"abcdef\", 1, -2)", "bcd");
    IS("substr(\"abcdef\", 4, 100)", "ef");
    IS("substr(\"abcdef\", 9)", "");
    IS("toupper(\"`az{ AZ9\")", "`AZ{ AZ9");
    IS("tolower(\"@AZ[ az9\")", "@az[ az9");
}

UNIT_TEST(numbers_as_text)
{
    IS("lltostr(0)", "0");
    IS("lltostr(1LL << 63)", "-9223372036854775808");
    IS("lltostr(255, 16)", "0xff");
    IS("lltostr(8, 8)", "010");
    IS("lltostr(5, 2)", "101");
    IS("lltostr(35, 36)", "z");
    FAULTS("lltostr(1, 37)", "illegal operation");
    IS("strtoll(\" -42 apples\")", "-42");
    IS("strtoll(\"0xFf\", 16)", "255");
    IS("strtoll(\"1012\", 2)", "5");
    IS("strtoll(\"none\")", "0");
    FAULTS("strtoll(\"1\", 1)", "illegal operation");
}

UNIT_TEST(paths)
{
    IS("basename(\"/var/log/messages\")", "messages");
    IS("basename(\"/var/log//\")", "log");
    IS("basename(\"//\")", "/");
    IS("basename(\"\")", ".");
    IS("dirname(\"/var/log//messages\")", "/var/log");
    IS("dirname(\"/var\")", "/");
    IS("dirname(\"messages\")", ".");
    IS("cleanpath(\"/var//./log/../tmp/x\")", "/var/tmp/x");
    IS("cleanpath(\"/../etc\")", "/etc");
}

#define DOCUMENT "\"{\\\"a\\\": {\\\"b\\\": [10, \\\"]\\\", true]}, \\\"c\\\": -1.5e3}\""

UNIT_TEST(json)
{
    IS("json(" DOCUMENT ", \"a.b[0]\")", "10");
    IS("json(" DOCUMENT ", \"a.b[1]\")", "]");
    IS("json(" DOCUMENT ", \"a.b[2]\")", "true");
    IS("json(" DOCUMENT ", \"a.b\")", "[10, \"]\", true]");
    IS("json(" DOCUMENT ", \"c\")", "-1.5e3");
    IS("json(" DOCUMENT ", \"a.b[3]\") == NULL", "1");
    IS("json(" DOCUMENT ", \"b\") == NULL", "1");
}

UNIT_TEST(networks)
{
    RUNS("printf(\"%x %x\", htons(0x1234), ntohs(0xff00));", "3412 ff");
    RUNS("printf(\"%x %x\", htonl(0x12345678), ntohl(0xff));", "78563412 ff000000");
    RUNS("printf(\"%x %x\", htonll(0x0102030405060708), ntohll(0xff));", "807060504030201 ff00000000000000");
    RUNS("p = (uint32_t *)alloca(4); *p = htonl(0xc0000201); trace(inet_ntoa(p));", "192.0.2.1");
    RUNS("p = (uint32_t *)alloca(4); *p = htonl(0xc0000201); trace(inet_ntop(2, p));", "192.0.2.1");
    RUNS("p = (uint32_t *)alloca(16); p[0] = htonl(0x20010db8); p[3] = htonl(1); trace(inet_ntoa6(p));", "2001:db8::1");
    RUNS("p = (uint32_t *)alloca(16); p[3] = htonl(1); trace(inet_ntop(28, p));", "::1");
    FAULTS("inet_ntop(99, alloca(16))", "illegal operation");
}

UNIT_TEST(others)
{
    RUNS("a = rand(); b = rand(); trace(a >= 0 && b >= 0 && a != b);", "1");
    RUNS("trace(speculation()); trace(speculation());", "12");
}

UNIT_TEST(changes_to_the_guest)
{
    RUNS("override(-12); trace($seed);", "[override 0 0 -12]0");
    RUNS("poke(&`head.next, NULL); poke((char *)&`head + 1, 0x1ff);", "[poke 8 8 0][poke 1 1 -1]");
    RUNS("trace(regs[3] = 7); uregs[1 + 1] = -1;", "[regs 3 0 7][uregs 2 0 -1]7");
    REFUSES_IN(D_PROTO_ARG, "poke(&`head, 1);");
    REFUSES_IN(D_PROTO_ARG, "poke(1, 1);");
    REFUSES_IN(D_PROTO_ARG, "poke(&`head.next, \"text\");");
    REFUSES_IN(D_OP_INCOMPAT, "regs[0] = `head;");
    PRINTS("BEGIN { override = 2; poke = 3; stackhash = 4; trace(override * poke * stackhash); }", "24");
}

UNIT_TEST(ranges_and_local_variables)
{
    RUNS("watch(&`head.next, 8); unwatch(&`head);", "[watch 8 8][unwatch 0]");
    FAULTS("(watch(24, 8), 0)", "invalid address (0x18)");
    PRINTS("hit /arg0 < 4/ { trace(locals.round * 2); }", "246");
    PRINTS("hit /arg0 == 4/ { trace(locals.round); }", "[illegal operation]");
    PRINTS("BEGIN { locals = `head; watch = 2; trace(locals.value * watch); }", "14");
    REFUSES_IN(D_IDENT_UNDEF, "trace(locals.other);");
    REFUSES_IN(D_OP_WRITE, "locals.round = 1;");
}

UNIT_TEST(every_builtin_has_a_case)
{
    for (size_t i = 0; i < DIF_BUILTIN_COUNT; i++)
        if (dif_builtins[i].kind != BUILTIN_DIALECT && !script_has_covered(dif_builtins[i].name))
            fail_msg("no case uses %s", dif_builtins[i].name);
    /* A name that starts with $ stands for an assignment, which no script spells as a call. */
    for (size_t i = 0; i < DIF_SUBR_COUNT; i++)
        if (dif_subroutines[i].name[0] != '$' && !script_has_covered(dif_subroutines[i].name))
            fail_msg("no case uses %s()", dif_subroutines[i].name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(variables_of_the_probe),
        SCRIPT_TEST(variables_of_the_guest),
        SCRIPT_TEST(dialect),
        SCRIPT_TEST(listing),
        SCRIPT_TEST(memory),
        SCRIPT_TEST(ranges_and_local_variables),
        SCRIPT_TEST(searching_strings),
        SCRIPT_TEST(making_strings),
        SCRIPT_TEST(numbers_as_text),
        SCRIPT_TEST(paths),
        SCRIPT_TEST(json),
        SCRIPT_TEST(networks),
        SCRIPT_TEST(others),
        SCRIPT_TEST(changes_to_the_guest),
        SCRIPT_TEST(every_builtin_has_a_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
