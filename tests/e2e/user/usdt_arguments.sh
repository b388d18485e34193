# engines: emu
# shellcheck disable=SC2016 # $target is D's
# Floats, sites whose types differ, and operands that cannot be read, in 64-bit and 32-bit programs.
echo 'provider shop { probe sale(double price, float weight); probe count(int n); probe lost(int n); };' >shop.d
vdtrace -h -s shop.d
cat >shop.c <<'EOF'
#include "shop.h"
int main(void) {
#ifdef __LP64__
    SHOP_SALE(2.5, 0.25);
    __asm__ volatile(VDTRACE_PROBE("shop", "sale", "8f@%0 4f@%1") : : "x"(7.5), "x"(1.5f));
#endif
    __asm__ volatile(VDTRACE_PROBE("shop", "count", "-1@%0") : : "q"((char)-3));
    __asm__ volatile(VDTRACE_PROBE("shop", "count", "-4@%0") : : "m"((int){100000}));
    __asm__ volatile(VDTRACE_PROBE("shop", "lost", "4@8 4@%0") : : "r"(6));
    return 0;
}
EOF
counts='shop$target:::count { printf("%d ", args[0]); }'
gcc -O1 shop.c -o shop
ends 0 'arg0 of shop1000:shop:main:lost cannot be read' vdtrace -q --host -c ./shop -n "$counts"'
    shop$target:::sale { printf("%g %g ", args[0], args[1]); }
    shop$target:::lost { printf("%d ", arg0); }
    shop$target:::lost { printf("%d ", arg1); }' >out
same '2.5 0.25 7.5 1.5 -3 100000 6' "$(xargs <out)"

gcc -m32 -O1 shop.c -o shop
same '-3 100000 ' "$(vdtrace -q --host -c ./shop -n "$counts")"
ends 1 'it is 32-bit code' vdtrace -q --host -c ./shop -n 'pid$target:libc:exit:entry {}'
