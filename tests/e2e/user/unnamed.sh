# engines: emu
# shellcheck disable=SC2016 # $target is D's
# Code without a name is shown at the addresses that nm and addr2line know, and a function of it is one row.
cat >p.c <<'END'
#include <unistd.h>
__attribute__((noipa)) static int hot(void) { int sum = 0; for (volatile int i = 0; i < 3000000; i++) sum += i % 7; return sum; }
int main(void) { return !hot() + !getppid(); }
END
for linking in -pie -no-pie; do
    gcc -O1 -g $linking p.c -o whole
    strip whole -o p
    vdtrace --host -c ./p -qn '
        profile-4999 /arg1 && pid == $target/ { @[ufunc(arg1)] = count(); }
        syscall::getppid:entry { ustack(2); }
        END { trunc(@, 1); printa("hot %A %@d\n", @); }' >out
    same "p\`0x$(nm whole | sed -n 's/^0*\(.*\) t hot$/\1/p') most" "$(awk '/^hot/ { print $2, ($3 > 100 ? "most" : $3) }' out)"
    same main "$(addr2line -f -e whole "$(sed -n 's/^ *p`//p' out)" | head -n 1)"
done

stub=$(objdump -d whole | sed -n 's/^0*\(.*\) <getppid@plt>:/\1/p')
same 'p`getppid@plt' "$(vdtrace --host -c ./p -qn "syscall::getppid:entry { printf(\"%A\", 0x$stub); }")"
