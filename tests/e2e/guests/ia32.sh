# engines: emu
# A 32-bit program runs, x87 arithmetic too, and its system calls have the module ia32.
cat >program.c <<'EOF'
#include <stdio.h>
int main(int argc, char **argv) { return printf("%zu %.12f\n", sizeof argv, 22.0 / (6 + argc)) < 0; }
EOF
gcc -m32 program.c -o program
same '4 3.142857142857' "$(vdtrace --host -q -o trace -c ./program \
    -n 'syscall::write:entry /pid == $target/ { printf("%s %d", probemod, arg2); }')"
same 'ia32 17' "$(cat trace)"
