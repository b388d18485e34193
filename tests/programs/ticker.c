/* A server that runs for ever: it calls `tick` every few milliseconds, and has a USDT probe with a semaphore. */
#include <stdio.h>
#include <unistd.h>

struct round {
    long number;
};

__attribute__((section(".probes"))) volatile unsigned short ticked_semaphore;

__attribute__((noipa)) static long tick(struct round *round)
{
    return ++round->number;
}

int main(void)
{
    printf("%d %p\n", getpid(), (void *)&ticked_semaphore);
    fclose(stdout);
    for (struct round round = {0};; usleep(5000)) {
        tick(&round);
        if (ticked_semaphore)
            __asm__ volatile("1: nop\n"
                             ".pushsection .note.stapsdt, \"\", @note\n.balign 4\n.4byte 3f - 2f, 5f - 4f, 3\n"
                             "2: .asciz \"stapsdt\"\n3: .balign 4\n"
                             "4: .8byte 1b, 0, ticked_semaphore\n.asciz \"ticker\", \"ticked\", \"\"\n"
                             "5: .balign 4\n.popsection");
    }
}
