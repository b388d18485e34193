/* Closes its handle as soon as the command has written to the disk, which the command holds open. */
#include <assert.h>
#include <unistd.h>
#include <vdtrace.h>

int main(void)
{
    char *const argv[] = {"sh", "-c", "exec 3>/dev/vda; echo kept >&3; echo; sleep 1000", NULL};
    int error, ends[2];
    char line;
    dtrace_hdl_t *const dtp = dtrace_open(DTRACE_VERSION, 0, &error);
    assert(dtp && pipe(ends) == 0 && vdtrace_set_streams(dtp, -1, ends[1], STDERR_FILENO) == 0);
    assert(dtrace_setopt(dtp, "engine", "emu") == 0 && dtrace_setopt(dtp, "disk", "disk:rw") == 0);
    struct ps_prochandle *const process = dtrace_proc_create(dtp, argv[0], argv);
    assert(process && dtrace_go(dtp) == 0);
    dtrace_proc_continue(dtp, process);
    assert(read(ends[0], &line, 1) == 1);
    dtrace_close(dtp);
    return 0;
}
