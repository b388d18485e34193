/* Stops the guest's init for good, and then pauses. */
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    if (ptrace(PTRACE_ATTACH, 1, NULL, NULL) != 0 || waitpid(1, NULL, 0) != 1)
        return 1;
    return pause();
}
