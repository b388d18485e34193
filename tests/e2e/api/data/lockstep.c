/* Sets each NAME VALUE pair of its arguments, naps between calls, and says how many ticks one call has found. */
#include <assert.h>
#include <dtrace.h>
#include <unistd.h>

#define ENOUGH 3

static int count_firing(__attribute__((unused)) const dtrace_probedata_t *data, void *arg)
{
    ++*(int *)arg;
    return DTRACE_CONSUME_NEXT;
}

int main(int argc, char **argv)
{
    int error, most = 0;
    dtrace_hdl_t *const dtp = dtrace_open(DTRACE_VERSION, 0, &error);
    assert(dtp && dtrace_setopt(dtp, "engine", "emu") == 0);
    for (int i = 1; i + 1 < argc; i += 2)
        assert(dtrace_setopt(dtp, argv[i], argv[i + 1]) == 0);
    dtrace_prog_t *const program = dtrace_program_strcompile(dtp, "tick-100ms", DTRACE_PROBESPEC_NAME, 0, 0, NULL);
    assert(program && dtrace_program_exec(dtp, program, NULL) == 0 && dtrace_go(dtp) == 0);

    for (int seen = 0; seen < ENOUGH && most < 2;) {
        int ticks = 0;
        usleep(250000);
        assert(dtrace_work(dtp, stdout, count_firing, NULL, &ticks) == DTRACE_WORKSTATUS_OKAY);
        most = ticks > most ? ticks : most;
        seen += ticks;
    }
    puts(most == 1 ? "one at a time" : "several");
    dtrace_close(dtp);
    return 0;
}
