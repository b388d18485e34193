/* Enlarges the pipe that is its stdout to 8 MiB, fills it with zeros, and exits before its reader can run. */
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

int main(void)
{
    static char zeros[8 << 20];
    return sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) != 0 ||
           fcntl(STDOUT_FILENO, F_SETPIPE_SZ, sizeof zeros) < 0 || write(STDOUT_FILENO, zeros, sizeof zeros) < 0;
}
