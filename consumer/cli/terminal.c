#include "consumer/cli/terminal.h"

#include <signal.h>
#include <termios.h>
#include <unistd.h>

static struct termios original;
static volatile sig_atomic_t changed;

bool terminal_hand_to_guest(void)
{
    if (tcgetattr(STDIN_FILENO, &original) != 0)
        return false;
    struct termios raw = original;
    cfmakeraw(&raw);
    raw.c_oflag = original.c_oflag;
    raw.c_lflag |= ISIG;
    raw.c_cc[VINTR] = CTRL(']');
    raw.c_cc[VQUIT] = raw.c_cc[VSUSP] = _POSIX_VDISABLE;
    changed = true;
    return tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

void terminal_restore(void)
{
    if (changed)
        tcsetattr(STDIN_FILENO, TCSANOW, &original);
    changed = false;
}
