/* Functions that are left in every way: by ret, from a cold part, by tail calls, and by running on into the next. */
#include <setjmp.h>

#define FUNCTION __attribute__((noipa)) static
#define FAR __attribute__((aligned(4096)))

static jmp_buf way_out;

FUNCTION int leaf(int n)
{
    if (n < 0)
        longjmp(way_out, 1);
    return n + 1;
}

FUNCTION int direct(int n)
{
    return leaf(n * 2);
}

FUNCTION int chained(int n)
{
    return direct(n + 10);
}

FUNCTION int indirect(int (*function)(int), int n)
{
    return function(n);
}

FUNCTION __attribute__((cold)) int rare(int n)
{
    return -n;
}

FUNCTION int split(int n)
{
    return n == 7 ? rare(n) * rare(2) : n;
}

FUNCTION int table(int n)
{
    switch (n) {
    case 0: return leaf(1) + 1;
    case 1: return leaf(2) * 3;
    case 2: return leaf(3) - 9;
    case 3: return leaf(4) ^ 8;
    case 4: return leaf(5) << 2;
    default: return 0;
    }
}

/*
 * The first three run on into the next. `counting` starts with a loop, and `checking` leaves whether or not it
 * branches. `cutting_in` uses the ret of a function that it has not entered.
 */
int counting(int n), checking(int n), adding(int n), cutting_in(int n);
#define BEGIN(name) ".type " #name ", @function\n" #name ":\n"
#define END(name) ".size " #name ", . - " #name "\n"
/* clang-format off */
__asm__(".pushsection .text\n"
        BEGIN(counting) "inc %edi; cmp $5, %edi; jl counting\n" END(counting)
        BEGIN(checking) "cmp $9, %edi; je ending\n" END(checking)
        ".p2align 4\n"
        BEGIN(adding) "push %rbx; add $100, %edi; pop %rbx\n" END(adding)
        BEGIN(ending) "mov %edi, %eax; ret\n" END(ending)
        BEGIN(cutting_in) "lea 7(%rdi), %eax; jmp ending + 2\n" END(cutting_in)
        ".popsection");
/* clang-format on */

/* In a page with no probe. */
FUNCTION FAR void call_all(void)
{
    chained(1);
    indirect(leaf, 4);
    split(7);
    split(8);
    table(3);
    counting(1);
    checking(9);
    adding(1);
    cutting_in(1);
    for (volatile int n = -1; n <= 1; n += 2)
        if (!setjmp(way_out))
            direct(n);
}

FAR int main(void)
{
    call_all();
    return 0;
}
