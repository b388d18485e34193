/* A script for each tag of a compile error. The last test fails if the compiler has a tag that no case here shows. */
#include <glob.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/unit/dif/script.h"

/* The code generator's last defence against an action in an expression, which the checks before it all refuse. */
#define UNREACHABLE_TAG "D_CG_EXPR"

#define PAIR "struct pair { int a; int b; }; "
#define TO_PAIR PAIR "translator struct pair < int n > { a = n; }; "

UNIT_TEST(words_and_literals)
{
    REFUSES(D_EMPTY, "/* nothing */");
    REFUSES(D_SYNTAX, "BEGIN { trace(1) trace(2) }");
    REFUSES(D_SYNTAX, "BEGIN { } /* never closed");
    REFUSES_IN(D_SYNTAX, "trace(2.5);");
    REFUSES_IN(D_INT_OFLOW, "trace(0x10000000000000000);");
    REFUSES_IN(D_INT_DIGIT, "trace(0178);");
    REFUSES_IN(D_STR_NL, "trace(\"two\nlines\");");
    REFUSES_IN(D_CHR_NL, "trace('\n');");
    REFUSES_IN(D_CHR_NULL, "trace('');");
    REFUSES_IN(D_CHR_OFLOW, "trace('ninechars');");
    REFUSES_IN(D_MACRO_UNDEF, "trace($4);");
    REFUSES_IN(D_MACRO_UNDEF, "trace($nonesuch);");
    REFUSES_IN(D_MACRO_OFLOW, "trace($1);");
    REFUSES_IN(D_MACRO_UNUSED, "trace($$1);");
}

UNIT_TEST(control_lines)
{
    REFUSES(D_PRAGCTL_INVAL, "#define ONE 1\nBEGIN {}");
    REFUSES(D_PRAGERR, "#error not here\nBEGIN {}");
    REFUSES(D_PRAGMA_INVAL, "#pragma D polish\nBEGIN {}");
    REFUSES(D_PRAGMA_MALFORM, "#pragma D option\nBEGIN {}");
    REFUSES(D_PRAGMA_OPTSET, OPTION("strsize=long") "BEGIN {}");
    REFUSES(D_PRAGMA_UNUSED, "#pragma D binding \"1.0\" nobody\nBEGIN {}");
    REFUSES(D_PRAGMA_DEPEND, "#pragma D depends_on provider absent\nBEGIN {}");
    REFUSES(D_ATTR_MIN, OPTION("amin=Stable/Stable/Common") BEGIN("trace(`counter);"));
    REFUSES(D_PRAGMA_INVAL, "#pragma D attributes Solid/Stable/Common x\nint x;");
    REFUSES(D_PRAGMA_INVAL, "#pragma D attributes Stable/Stable/Common/More x\nint x;");
    REFUSES(D_ATTR_MIN, OPTION("amin=Stable/Evolving") "#pragma D attributes Stable/Unstable x\nint x; BEGIN { x; }");
    PRINTS(OPTION("amin=Stable/Evolving") "#pragma D attributes Stable/Evolving x\nint x; BEGIN { trace(x); }", "0");
    REFUSES(D_PRAGMA_DEPEND, "#pragma D depends_on library fake.d\nBEGIN {}");
}

UNIT_TEST(probes_and_providers)
{
    REFUSES(D_PDESC_ZERO, "fake:::miss {}");
    REFUSES(D_PDESC_INVAL, "one:two:three:four:five {}");
    REFUSES(D_PROC_BADPID, "pid0:::hit {}");
    REFUSES(D_PRED_SCALAR, "BEGIN /probename/ {}");
    REFUSES(D_ARGS_NONE, "inline int first = args[0];");
    REFUSES(D_ARGS_IDX, "hit { trace(args[2]); }");
    REFUSES(D_ARGS_MULTI, "unreadable { trace(args[0]); }");
    REFUSES(D_ARGS_TYPE, "wide { trace(args[0].value); }");
    REFUSES(D_ARGS_XLATOR, "untranslated { trace(args[0]->value); }");
    REFUSES(D_PROV_BADNAME, "provider web2 { probe get(); };");
    REFUSES(D_PROV_PRDUP, "provider web { probe get(); probe get(int); };");
    REFUSES(D_PROV_PRARGTYPE, PAIR "provider web { probe get(struct pair); };");
    REFUSES(D_PROV_PRARGLEN, "provider web { probe get(int,int,int,int,int,int,int,int,int,int,int,int,int); };");
}

UNIT_TEST(declarations)
{
    REFUSES(D_DECL_USELESS, "long ;");
    REFUSES(D_DECL_COMBO, "char int both;");
    REFUSES(D_DECL_CHARATTR, "long char c;");
    REFUSES(D_DECL_VOIDATTR, "unsigned void *p;");
    REFUSES(D_DECL_SIGNINT, "unsigned double d;");
    REFUSES(D_DECL_LONGINT, "long string s;");
    REFUSES(D_DECL_CLASS, "self this int x;");
    REFUSES(D_DECL_BADCLASS, "static int x;");
    REFUSES(D_DECL_PARMCLASS, "int table[int, self int];");
    REFUSES(D_DECL_VOIDOBJ, "void nothing;");
    REFUSES(D_DECL_INCOMPLETE, "struct absent value;");
    REFUSES(D_DECL_IDRED, "int x; string x;");
    REFUSES(D_DECL_IDRED, "int timestamp;");
    REFUSES(D_DECL_TYPERED, PAIR "struct pair { char c; };");
    REFUSES(D_DECL_SCOPE, "int core`x;");
    REFUSES(D_DECL_LOCASSC, "this int table[string];");
    REFUSES(D_DECL_ARRNULL, "int row[];");
    REFUSES(D_DECL_ARRSUB, "int row[0];");
    REFUSES(D_DECL_ARRBIG, "long row[1 << 30];");
    REFUSES(D_DECL_DYNOBJ, "int tables[2][string];");
    REFUSES(D_DECL_MNAME, "struct s { int; };");
    REFUSES(D_DECL_BFCONST, "struct s { int bits : -1; };");
    REFUSES(D_DECL_BFTYPE, "struct s { char *bits : 2; };");
    REFUSES(D_DECL_BFSIZE, "struct s { char bits : 9; };");
    REFUSES(D_DECL_ENCONST, "enum e { NOW = timestamp };");
    REFUSES(D_DECL_ENOFLOW, "enum e { LAST = 2147483647, BEYOND };");
    REFUSES(D_DECL_PROTO_TYPE, "int table[void];");
    REFUSES(D_DECL_PROTO_NAME, "extern int f(void v);");
    REFUSES(D_DECL_PROTO_VOID, "extern int f(int, void);");
    REFUSES(D_DECL_PROTO_VARARGS, "int table[int, ...];");
    REFUSES(D_UNKNOWN, "struct s { int twice; int twice; };");
    REFUSES(D_DECL_BADCLASS, "auto int x;");
    REFUSES(D_DECL_BADCLASS, "inline static int x = 1;");
}

UNIT_TEST(translators)
{
    REFUSES(D_XLATE_SOU, "translator long < int n > { };");
    REFUSES(D_XLATE_MEMB, PAIR "translator struct pair < int n > { c = n; };");
    REFUSES(D_XLATE_INCOMPAT, PAIR "translator struct pair < int n > { a = \"text\"; };");
    REFUSES(D_XLATE_REDECL, TO_PAIR "translator struct pair < int m > { b = m; };");
    REFUSES(D_XLATE_NONE, TO_PAIR BEGIN("trace(xlate <struct pair> (\"text\").a);"));
    REFUSES(D_XLATE_NOCONV, TO_PAIR BEGIN("trace(xlate <struct pair> (1).b);"));
    REFUSES(D_OP_DYN, TO_PAIR BEGIN("p = xlate <struct pair *> (1);"));
    REFUSES(D_CG_DYN, TO_PAIR BEGIN("xlate <struct pair *> (1);"));
    REFUSES(D_TRACE_DYN, TO_PAIR BEGIN("trace(xlate <struct pair *> (1));"));
    REFUSES(D_PRINT_DYN, TO_PAIR BEGIN("print(xlate <struct pair *> (1));"));
}

UNIT_TEST(names_and_calls)
{
    REFUSES_IN(D_IDENT_UNDEF, "trace(nobody);");
    REFUSES_IN(D_IDENT_UNDEF, "trace(`nobody);");
    REFUSES_IN(D_IDENT_UNDEF, "printa(@nobody);");
    REFUSES_IN(D_IDENT_BADREF, "trace(strlen);");
    REFUSES_IN(D_IDENT_BADREF, "table[1] = 2; trace(table);");
    REFUSES_IN(D_VAR_UNDEF, "fresh += \"text\";");
    REFUSES_IN(D_SYM_NOTYPES, "trace(`blob);");
    REFUSES_IN(D_FUNC_UNDEF, "launch();");
    REFUSES_IN(D_FUNC_IDKIND, "timestamp();");
    REFUSES_IN(D_FUNC_IDENT, "\"strlen\"(1);");
    REFUSES_IN(D_PROTO_LEN, "strlen();");
    REFUSES_IN(D_PROTO_LEN, "substr(\"a\", 1, 2, 3);");
    REFUSES_IN(D_PROTO_LEN, "table[1] = 2; table[1, 2] = 3;");
    REFUSES_IN(D_PROTO_ARG, "strlen(7);");
    REFUSES_IN(D_PROTO_ARG, "table[1] = 2; table[\"one\"] = 3;");
    REFUSES_IN(D_ARR_LOCAL, "this->table[1] = 2;");
    REFUSES_IN(D_ARR_BADREF, "trace(`greeting[1, 2]);");
    REFUSES_IN(D_KEY_TYPE, "table[stack()] = 1;");
}

UNIT_TEST(operators)
{
    REFUSES_IN(D_DIV_ZERO, "trace(arg0 % (2 - 2));");
    REFUSES_IN(D_OP_INT, "trace(\"a\" & 1);");
    REFUSES_IN(D_OP_ARITH, "trace(-\"a\");");
    REFUSES_IN(D_OP_SCALAR, "trace(`head && 1);");
    REFUSES_IN(D_OP_INCOMPAT, "trace(\"a\" == 1);");
    REFUSES_IN(D_OP_INCOMPAT, "x = 1; x = \"a\";");
    REFUSES_IN(D_OP_LVAL, "(1 + arg0)++;");
    REFUSES_IN(D_OP_WRITE, "timestamp = 0;");
    REFUSES_IN(D_OP_WRITE, "`head.value = 0;");
    REFUSES_IN(D_OP_ACT, "x = trace(1);");
    REFUSES_IN(D_OP_VFPTR, "p = alloca(1); p++;");
    REFUSES(D_OP_ARRFUN, "int a[2], b[2]; " BEGIN("a = b;"));
    REFUSES_IN(D_OP_PTR, "trace(`head->value);");
    REFUSES_IN(D_OP_SOU, "trace(arg0.value);");
    REFUSES_IN(D_OP_INCOMPLETE, "trace(((struct absent *)0)->value);");
    REFUSES_IN(D_TYPE_MEMBER, "trace(`head.weight);");
    REFUSES_IN(D_DEREF_NONPTR, "trace(*arg0);");
    REFUSES_IN(D_DEREF_VOID, "trace(*alloca(1));");
    REFUSES_IN(D_DEREF_FUNC, "trace(*`work);");
    REFUSES_IN(D_ADDROF_VAR, "x = 1; trace(&x);");
    REFUSES_IN(D_ADDROF_LVAL, "trace(&1);");
    REFUSES_IN(D_ADDROF_BITFIELD, "trace(&`head.flags);");
    REFUSES_IN(D_CAST_INVAL, "trace((int)`head);");
    REFUSES_IN(D_STRINGOF_TYPE, "trace(stringof(`head));");
    REFUSES_IN(D_SIZEOF_TYPE, "trace(sizeof (struct absent));");
    REFUSES_IN(D_SIZEOF_BITFIELD, "trace(sizeof (`head.flags));");
    REFUSES_IN(D_OFFSETOF_TYPE, "trace(offsetof(int, value));");
    REFUSES_IN(D_OFFSETOF_BITFIELD, "trace(offsetof(struct node, flags));");
    REFUSES(D_OP_INCOMPAT, "node_t *theirs; struct node { char c; } *ours; " BEGIN("ours = theirs;"));
}

UNIT_TEST(recording_actions)
{
    REFUSES_IN(D_TRACE_VOID, "trace((void)1);");
    REFUSES_IN(D_TRACE_AGG, "@ = count(); trace(@);");
    REFUSES(D_TRACE_SIZE, "struct huge { char bytes[1 << 29]; }; " BEGIN("trace(*(struct huge *)0);"));
    REFUSES_IN(D_PRINT_VOID, "print((void)1);");
    REFUSES_IN(D_PRINT_AGG, "@ = count(); print(@);");
    REFUSES_IN(D_TRACEMEM_ADDR, "tracemem(`head, 8);");
    REFUSES_IN(D_TRACEMEM_SIZE, "tracemem(&`head, arg0);");
    REFUSES_IN(D_TRACEMEM_DYNSIZE, "tracemem(&`head, 8, \"four\");");
    REFUSES_IN(D_TRACEMEM_ARGS, "tracemem(&`head, 8, 4, 2);");
    REFUSES_IN(D_STACK_PROTO, "stack(1, 2);");
    REFUSES_IN(D_STACK_SIZE, "stack(arg0);");
    REFUSES_IN(D_USTACK_PROTO, "ustack(1, 2, 3);");
    REFUSES_IN(D_USTACK_FRAMES, "ustack(0);");
    REFUSES_IN(D_USTACK_STRSIZE, "ustack(1, arg0);");
    REFUSES_IN(D_FREOPEN_INVALID, "freopen(\".\");");
}

UNIT_TEST(formats)
{
    REFUSES_IN(D_PRINTF_ARG_FMT, "printf(probename);");
    REFUSES_IN(D_PRINTF_FMT_EMPTY, "printf(\"\");");
    REFUSES_IN(D_PRINTF_ARG_PROTO, "printf(\"%d %d\", 1);");
    REFUSES_IN(D_PRINTF_ARG_EXTRA, "printf(\"%d\", 1, 2);");
    REFUSES_IN(D_PRINTF_ARG_TYPE, "printf(\"%s\", 1);");
    REFUSES_IN(D_PRINTF_ARG_TYPE, "printf(\"%d\", \"one\");");
    REFUSES_IN(D_PRINTF_ARG_TYPE, "printf(\"%f\", 1);");
    REFUSES_IN(D_PRINTF_DYN_PROTO, "printf(\"%*d\");");
    REFUSES_IN(D_PRINTF_DYN_TYPE, "printf(\"%*d\", \"wide\", 1);");
    REFUSES_IN(D_PRINTF_AGG_CONV, "printf(\"%@d\", 1);");
    REFUSES_IN(D_SYNTAX, "printf(\"%y\", 1);");
    REFUSES_IN(D_SYNTAX, "printf(\"%1$d\", 1);");
    REFUSES_IN(D_PRINTA_PROTO, "printa(\"%@d\");");
    REFUSES_IN(D_PRINTA_AGGARG, "printa(\"%@d\", 1);");
    REFUSES_IN(D_PRINTA_AGGKEY, "@a[1] = count(); @b = count(); printa(@a, @b);");
    REFUSES_IN(D_PRINTA_AGGPROTO, "@a[1] = count(); @b[\"one\"] = count(); printa(@a, @b);");
}

UNIT_TEST(aggregations)
{
    REFUSES_IN(D_AGG_FUNC, "@ = 1;");
    REFUSES_IN(D_AGG_FUNC, "count();");
    REFUSES_IN(D_AGG_NULL, "@[1];");
    REFUSES_IN(D_AGG_MDIM, "@[1][2] = count();");
    REFUSES_IN(D_AGG_REDEF, "@ = min(1); @ = max(1);");
    REFUSES_IN(D_AGG_SCALAR, "@ = sum(probename);");
    REFUSES_IN(D_CLEAR_PROTO, "clear();");
    REFUSES_IN(D_CLEAR_AGGARG, "clear(1);");
    REFUSES_IN(D_TRUNC_PROTO, "@ = count(); trunc(@, 1, 2);");
    REFUSES_IN(D_TRUNC_AGGARG, "trunc(1);");
    REFUSES_IN(D_TRUNC_SCALAR, "@ = count(); trunc(@, \"ten\");");
    REFUSES_IN(D_NORMALIZE_PROTO, "@ = count(); normalize(@);");
    REFUSES_IN(D_NORMALIZE_AGGARG, "denormalize(1);");
    REFUSES_IN(D_NORMALIZE_SCALAR, "@ = count(); normalize(@, \"ten\");");
}

UNIT_TEST(linear_histograms)
{
    REFUSES_IN(D_LQUANT_BASETYPE, "@ = lquantize(1, arg0, 10);");
    REFUSES_IN(D_LQUANT_BASEVAL, "@ = lquantize(1, -3000000000, 10);");
    REFUSES_IN(D_LQUANT_LIMTYPE, "@ = lquantize(1, 0, arg0);");
    REFUSES_IN(D_LQUANT_LIMVAL, "@ = lquantize(1, 0, 3000000000);");
    REFUSES_IN(D_LQUANT_MISMATCH, "@ = lquantize(1, 10, 0);");
    REFUSES_IN(D_LQUANT_STEPTYPE, "@ = lquantize(1, 0, 10, 0);");
    REFUSES_IN(D_LQUANT_STEPVAL, "@ = lquantize(1, 0, 1000000, 65536);");
    REFUSES_IN(D_LQUANT_STEPLARGE, "@ = lquantize(1, 0, 10, 11);");
    REFUSES_IN(D_LQUANT_STEPSMALL, "@ = lquantize(1, 0, 65536, 1);");
    REFUSES_IN(D_LQUANT_MATCHBASE, "@ = lquantize(1, 0, 10); @ = lquantize(1, 1, 10);");
    REFUSES_IN(D_LQUANT_MATCHLIM, "@ = lquantize(1, 0, 10); @ = lquantize(1, 0, 20);");
    REFUSES_IN(D_LQUANT_MATCHSTEP, "@ = lquantize(1, 0, 10, 1); @ = lquantize(1, 0, 10, 2);");
}

UNIT_TEST(log_linear_histograms)
{
    REFUSES_IN(D_LLQUANT_FACTORTYPE, "@ = llquantize(1, arg0, 0, 3, 4);");
    REFUSES_IN(D_LLQUANT_LOWTYPE, "@ = llquantize(1, 2, arg0, 3, 4);");
    REFUSES_IN(D_LLQUANT_HIGHTYPE, "@ = llquantize(1, 2, 0, arg0, 4);");
    REFUSES_IN(D_LLQUANT_NSTEPTYPE, "@ = llquantize(1, 2, 0, 3, arg0);");
    REFUSES_IN(D_LLQUANT_FACTORVAL, "@ = llquantize(1, 65536, 0, 3, 4);");
    REFUSES_IN(D_LLQUANT_LOWVAL, "@ = llquantize(1, 2, -1, 3, 4);");
    REFUSES_IN(D_LLQUANT_HIGHVAL, "@ = llquantize(1, 2, 0, 65536, 4);");
    REFUSES_IN(D_LLQUANT_NSTEPVAL, "@ = llquantize(1, 2, 0, 3, 65536);");
    REFUSES_IN(D_LLQUANT_FACTORMATCH, "@ = llquantize(1, 2, 0, 3, 4); @ = llquantize(1, 4, 0, 3, 4);");
    REFUSES_IN(D_LLQUANT_LOWMATCH, "@ = llquantize(1, 2, 0, 3, 4); @ = llquantize(1, 2, 1, 3, 4);");
    REFUSES_IN(D_LLQUANT_HIGHMATCH, "@ = llquantize(1, 2, 0, 3, 4); @ = llquantize(1, 2, 0, 4, 4);");
    REFUSES_IN(D_LLQUANT_NSTEPMATCH, "@ = llquantize(1, 2, 0, 3, 4); @ = llquantize(1, 2, 0, 3, 8);");
    REFUSES_IN(D_LLQUANT_FACTORSMALL, "@ = llquantize(1, 1, 0, 3, 4);");
    REFUSES_IN(D_LLQUANT_MAGRANGE, "@ = llquantize(1, 2, 3, 3, 4);");
    REFUSES_IN(D_LLQUANT_FACTORNSTEPS, "@ = llquantize(1, 8, 0, 3, 4);");
    REFUSES_IN(D_LLQUANT_FACTOREVEN, "@ = llquantize(1, 2, 0, 3, 6);");
    REFUSES_IN(D_LLQUANT_MAGTOOBIG, "@ = llquantize(1, 2, 0, 64, 4);");
    REFUSES_IN(D_LLQUANT_MAGTOOBIG, "@ = llquantize(1, 10, 0, 18, 10);");
    RUNS("@ = llquantize(1, 10, 0, 17, 10); trunc(@);", "");
}

UNIT_TEST(order_of_speculative_actions)
{
    REFUSES_IN(D_COMM_COMM, "commit(1); commit(2);");
    REFUSES_IN(D_COMM_DREC, "trace(1); commit(1);");
    REFUSES_IN(D_DREC_COMM, "commit(1); trace(1);");
    REFUSES_IN(D_AGG_COMM, "commit(1); @ = count();");
    REFUSES_IN(D_SPEC_COMM, "commit(1); speculate(1);");
    REFUSES_IN(D_SPEC_SPEC, "speculate(1); speculate(2);");
    REFUSES_IN(D_SPEC_DREC, "trace(1); speculate(1);");
    REFUSES_IN(D_AGG_SPEC, "speculate(1); @ = count();");
    REFUSES_IN(D_ACT_SPEC, "speculate(1); stop();");
    REFUSES_IN(D_EXIT_SPEC, "speculate(1); exit(0);");
    REFUSES_IN(D_EXIT_SPEC, "if (arg0) { speculate(1); } exit(0);");
}

static void repeat(struct text *text, const char *piece, size_t count)
{
    while (count--)
        text_puts(text, piece);
}

UNIT_TEST(limits)
{
    AUTO_TEXT struct text deep = {0}, wide = {0};
    text_puts(&deep, "BEGIN { x = ");
    repeat(&deep, "~", 2000);
    text_puts(&deep, "1; }");
    REFUSES(D_NESTING, deep.data);

    /* Each level of subscripts holds its 4,000 keys in registers while its last is computed. */
    text_puts(&wide, "BEGIN { t[");
    repeat(&wide, "0,", 4000);
    text_puts(&wide, "0] = 1; x = ");
    for (int level = 0; level < 17; level++) {
        text_puts(&wide, "t[");
        repeat(&wide, "0,", 4000);
    }
    text_puts(&wide, "0]]]]]]]]]]]]]]]]]; }");
    REFUSES(D_NOREG, wide.data);
}

UNIT_TEST(messages)
{
    EXPLAINS("BEGIN {\n  trace(timestmap);\n}",
             "[D_IDENT_UNDEF] line 2: failed to resolve timestmap: Unknown variable name\n"
             "    2 |   trace(timestmap);\n      |         ^\ndid you mean 'timestamp'?");
    EXPLAINS("/* one\n two */ BEGIN { `head.nxet; }",
             "[D_TYPE_MEMBER] line 2: nxet is not a member of struct node\n"
             "    2 |  two */ BEGIN { `head.nxet; }\n      |                       ^\ndid you mean 'next'?");
    EXPLAINS("BEGIN { index(\"a\"); }", "[D_PROTO_LEN] line 1: index( ) prototype mismatch: 1 arg passed, at least 2 "
                                        "expected\n    1 | BEGIN { index(\"a\"); }\n      |         ^");
}

UNIT_TEST(every_tag_has_a_case)
{
    struct arena arena = {0};
    glob_t sources;
    assert_int_equal(glob("dcc/{,*/}*.c", GLOB_BRACE, NULL, &sources), 0);
    size_t uses = 0, untested = 0;
    for (size_t i = 0; i < sources.gl_pathc; i++) {
        struct span source;
        struct error err;
        assert_true(file_map(sources.gl_pathv[i], &source, &err));
        const char *text = arena_strndup(&arena, (const char *)source.data, source.size);
        file_unmap(&source);
        for (const char *at = text; (at = strstr(at, "\"D_")); at++, uses++) {
            const char *tag = arena_strndup(&arena, at + 1, strcspn(at + 1, "\""));
            if (!script_has_covered(tag) && !streq(tag, UNREACHABLE_TAG)) {
                print_error("%s: no case shows %s\n", sources.gl_pathv[i], tag);
                untested++;
            }
        }
    }
    globfree(&sources);
    arena_free(&arena);
    assert_true(uses > 0);
    assert_int_equal(untested, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(words_and_literals),
        SCRIPT_TEST(control_lines),
        SCRIPT_TEST(probes_and_providers),
        SCRIPT_TEST(declarations),
        SCRIPT_TEST(translators),
        SCRIPT_TEST(names_and_calls),
        SCRIPT_TEST(operators),
        SCRIPT_TEST(recording_actions),
        SCRIPT_TEST(formats),
        SCRIPT_TEST(aggregations),
        SCRIPT_TEST(linear_histograms),
        SCRIPT_TEST(log_linear_histograms),
        SCRIPT_TEST(order_of_speculative_actions),
        SCRIPT_TEST(limits),
        SCRIPT_TEST(messages),
        SCRIPT_TEST(every_tag_has_a_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
