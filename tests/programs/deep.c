/* Guest program: stacks that are hard to get whole and to name. Each calls getppid() at its deepest. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WHOLE __attribute__((noipa))

/* `ends_in_call` has no instruction after its call, so it would return to the start of `neighbour`. */
void ends_in_call(void (*callee)(void)), neighbour(void);
__asm__(".text\n"
        ".globl ends_in_call, neighbour\n"
        ".type ends_in_call, @function\n"
        "ends_in_call: .cfi_startproc\n"
        "    push %rax; .cfi_adjust_cfa_offset 8\n"
        "    call *%rdi\n"
        "    .cfi_endproc\n"
        ".size ends_in_call, . - ends_in_call\n"
        ".type neighbour, @function\n"
        "neighbour: .cfi_startproc\n"
        "    ud2\n"
        "    .cfi_endproc\n"
        ".size neighbour, . - neighbour\n");

static volatile int calls;

WHOLE static void quit(void)
{
    getppid();
    _exit(0);
}

WHOLE static void on_signal(__attribute__((unused)) int number)
{
    quit();
    calls++;
}

WHOLE static void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        getppid();
    calls++;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    if (strcmp(argv[1], "call") == 0) {
        ends_in_call(quit);
    } else if (strcmp(argv[1], "fault") == 0) {
        signal(SIGILL, on_signal);
        neighbour();
    } else {
        descend((int)strtol(argv[1], NULL, 10));
    }
    return calls == 0;
}
