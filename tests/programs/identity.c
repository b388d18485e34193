/* Processes and threads that change what the kernel knows them by. Each step is marked by getpriority(MARK, step). */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MARK 99

__attribute__((noinline)) void step(int number);

void step(int number)
{
    syscall(SYS_getpriority, MARK, number);
    __asm__ volatile("");
}

static void *exec_from_thread(void *program)
{
    step(2);
    execl(program, program, "step", "3", (char *)NULL);
    abort();
}

static void *only_step(void *unused)
{
    step(4);
    return unused;
}

/* The grandchild takes its step once its parent is gone. */
static int leave_orphan(void)
{
    int done[2];
    char byte;
    if (pipe(done) != 0)
        return 1;
    if (fork() == 0) {
        const pid_t parent = getpid();
        if (fork() != 0)
            _exit(0);
        while (getppid() == parent)
            usleep(1000);
        step(5);
        _exit(0);
    }
    close(done[1]);
    return (int)read(done[0], &byte, 1);
}

/* Waits for that process to go, and has a child with its pid. */
static int reuse_pid(pid_t pid)
{
    while (kill(pid, 0) == 0)
        usleep(1000);
    FILE *const last = fopen("/proc/sys/kernel/ns_last_pid", "w");
    if (!last || fprintf(last, "%d", pid - 1) < 0 || fclose(last) != 0)
        return 1;
    const pid_t child = fork();
    if (child == 0) {
        step(6);
        _exit(0);
    }
    return child != pid || wait(NULL) != pid;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc == 3 && strcmp(argv[1], "step") == 0) {
        step((int)strtol(argv[2], NULL, 10));
    } else if (argc == 3 && strcmp(argv[1], "reuse") == 0) {
        return reuse_pid((pid_t)strtol(argv[2], NULL, 10));
    } else if (argc == 2 && strcmp(argv[1], "orphan") == 0) {
        return leave_orphan();
    } else if (argc == 2 && strcmp(argv[1], "threads") == 0) {
        for (int i = 0; i < 50; i++)
            if (pthread_create(&thread, NULL, only_step, NULL) != 0 || pthread_join(thread, NULL) != 0 || usleep(5000))
                return 1;
    } else {
        step(1);
        pthread_create(&thread, NULL, exec_from_thread, argv[0]);
        pause();
    }
    return 0;
}
