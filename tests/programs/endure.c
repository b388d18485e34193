/* endure COMMAND: calls step(n) after each thing that could cost a process its probes, and runs COMMAND meanwhile. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE_SIZE 4096

__attribute__((noipa, aligned(PAGE_SIZE))) static int step(int number)
{
    return 3 * number;
}

static void check(int done, const char *what)
{
    if (done)
        return;
    perror(what);
    exit(1);
}

static void fork_and_step(void)
{
    int status;
    const pid_t child = fork();
    if (child == 0)
        _exit(step(11));
    check(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 33, "the child");
}

/* The child goes on when the traced process has gone. */
static void leave_orphan(void)
{
    const pid_t parent = getpid();
    if (fork() != 0)
        return;
    while (getppid() == parent)
        usleep(1000);
    check(step(12) == 36, "the orphan");
    fclose(fopen("/tmp/orphan", "w"));
    _exit(0);
}

int main(int argc, char **argv)
{
    void *const page = (void *)(uintptr_t)step;
    if (argc < 2)
        return step(7) != 21;
    step(1);
    fork_and_step();
    step(2);
    check(madvise(page, PAGE_SIZE, MADV_DONTNEED) == 0, "madvise");
    step(3);

    check(mprotect(page, PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0, "mprotect");
    leave_orphan();
    volatile char *const last = (char *)page + PAGE_SIZE - 1;
    *last = *last;
    step(4);
    check(system(argv[1]) == 0, argv[1]);
    step(5);
    return 0;
}
