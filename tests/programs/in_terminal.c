/*
 * in_terminal COMMAND...: runs a command on a terminal where nobody types, and relays its output and status.
 * script(1) will not do: told to end once its child has gone, util-linux 2.38's can signal every process of the user.
 */
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CANNOT_RUN 126

int main(int argc, char **argv)
{
    int terminal, status;
    if (argc < 2) {
        fputs("usage: in_terminal COMMAND...\n", stderr);
        return CANNOT_RUN;
    }
    const pid_t child = forkpty(&terminal, NULL, NULL, NULL);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execvp(argv[1], argv + 1);
    }
    if (child <= 0) {
        perror(argv[1]);
        return CANNOT_RUN;
    }
    char bytes[4096];
    for (ssize_t count; (count = read(terminal, bytes, sizeof bytes)) > 0;)
        fwrite(bytes, 1, (size_t)count, stdout);
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
