/* The conversions of printf(). Those that C has are compared with the C library's. */
#include <netdb.h>
#include <stdlib.h>
#include <time.h>

#include "tests/unit/dif/script.h"

/* A value in the guest's memory, printed as C prints the same number. */
#define FLOAT_AS_IN_C(format, symbol, number)                                                                          \
    script_expect(__FILE__, __LINE__, BEGIN("printf(\"" format "\", " symbol ");"), format, number)

UNIT_TEST(integers)
{
    PRINTF_AS_IN_C("%d %i %u %o %x %X %%", -12, -12, -12, -12, -12, -12);
    PRINTF_AS_IN_C("%hd %hi %hu %ho %hx %hX", (short)-2, (short)-2, (short)-2, (short)-2, (short)-2, (short)-2);
    PRINTF_AS_IN_C("%ld %li %lu %lo %lx %lX", -2L, -2L, -2L, -2L, -2L, -2L);
    PRINTF_AS_IN_C("%lld %lli %llu %llo %llx %llX", -2LL, -2LL, -2LL, -2LL, -2LL, -2LL);
    /* Unlike C's, D's conversions take their size and sign from the argument. */
    RUNS("printf(\"%d %d %x\", 1LL << 40, -1UL, (char)-1);", "1099511627776 18446744073709551615 ff");
}

UNIT_TEST(flags_widths_and_precisions)
{
    PRINTF_AS_IN_C("[%6d] [%-6d] [%06d] [%+d] [% d] [%2d]", 42, 42, -42, 42, 42, 12345);
    PRINTF_AS_IN_C("[%#x] [%#X] [%#o] [%#x] [%#010x]", 255, 255, 8, 0, 255);
    PRINTF_AS_IN_C("[%.4d] [%8.4x] [%-8.4d]", 42, 42, -42);
    PRINTF_AS_IN_C("[%*d] [%*d] [%.*d] [%*.*d]", 5, 1, -5, 2, 3, 3, 6, 3, 4);
    PRINTF_AS_IN_C("[%'d]", 1234567);
    RUNS("printf(\"[%?x]\", 255);", "[              ff]");
}

UNIT_TEST(characters_and_strings)
{
    PRINTF_AS_IN_C("[%c] [%3c] [%-3c]", 'a', 'b', 'c');
    PRINTF_AS_IN_C("[%s] [%6s] [%-6s] [%.2s] [%6.2s] [%.*s]", "abc", "abc", "abc", "abc", "abc", 1, "abc");
    RUNS("printf(\"%s %s\", `greeting, `head.next->name);", "hello, world tail");
    RUNS("printf(\"%C%C%C\", 'a', '\\n', 1);", "a\\n\\001");
    RUNS("printf(\"%S\", \"a\\tb\\\"\\033\");", "a\\tb\\\"\\033");
    RUNS("printf(\"%wc%lc\", 0xf1, 0x20ac);", "ñ€");
    RUNS("printf(\"%ws %ls\", `wide, `wide);", "añ añ");
    RUNS("printf(\"%S\", \"\\037 ~\\177\\200\");", "\\037 ~\\177\\200");
}

UNIT_TEST(floating_point)
{
    FLOAT_AS_IN_C("%f", "`half", 0.5);
    FLOAT_AS_IN_C("%8.2f", "`pi", 3.14159);
    FLOAT_AS_IN_C("%.0f", "`pi", 3.14159);
    FLOAT_AS_IN_C("%e", "`pi", 3.14159);
    FLOAT_AS_IN_C("%E", "`pi", 3.14159);
    FLOAT_AS_IN_C("%g", "`pi", 3.14159);
    FLOAT_AS_IN_C("%G", "`half", 0.5);
    FLOAT_AS_IN_C("%Lf", "`large", 1e20L);
    FLOAT_AS_IN_C("%Le", "`large", 1e20L);
    FLOAT_AS_IN_C("%LE", "`large", 1e20L);
    FLOAT_AS_IN_C("%Lg", "`large", 1e20L);
    FLOAT_AS_IN_C("%LG", "`large", 1e20L);
}

UNIT_TEST(addresses)
{
    RUNS("printf(\"%p %#p\", &`head, 255);", "1000 0xff");
    RUNS("printf(\"%a %a %a\", `work, 0x9004, 0x77);", "core`work core`work+0x4 0x77");
    RUNS("printf(\"%A %A\", 0x400004, 0x77);", "a.out`main+0x4 0x77");
    RUNS("printf(\"%k\", stack(2));", "\ncore`work+0x10\ncore`work+0x20");
}

UNIT_TEST(times_and_networks)
{
    setenv("TZ", "UTC", 1);
    tzset();
    RUNS("printf(\"%Y\", 1000000000 * 1000000000LL);", "2001 Sep  9 01:46:40");
    RUNS("printf(\"%T\", walltimestamp);", "Fri, 02 Jan 1970 00:00:00 UTC");
    const struct servent *service = getservbyport(htons(22), NULL);
    RUNS("printf(\"%P\", 22);", service ? service->s_name : "22");
    /* No name is looked up for a host. */
    RUNS("printf(\"%H %I\", \"192.0.2.1\", \"192.0.2.1\");", "192.0.2.1 192.0.2.1");
}

UNIT_TEST(values_of_aggregations)
{
    RUNS("@[\"k\"] = sum(255); printa(\"[%-3s] [%@5d] [%@x]\", @);", "[k  ] [  255] [ff]");
    RUNS("@[1, 2] = count(); printa(\"%@d %d\", @);", "1 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(integers),
        SCRIPT_TEST(flags_widths_and_precisions),
        SCRIPT_TEST(characters_and_strings),
        SCRIPT_TEST(floating_point),
        SCRIPT_TEST(addresses),
        SCRIPT_TEST(times_and_networks),
        SCRIPT_TEST(values_of_aggregations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
