# engines: emu
# A guest's string cannot send escapes to a terminal. The script's own can.
"$BUILD/tests/programs/in_terminal" vdtrace -q -c "$(printf 'touch /tmp/\033]0;title')" \
    -n 'syscall::openat:entry { printf("\033[1m%s\n", copyinstr(arg1)); }' >screen
same 1 "$(tr -cd '\033' <screen | wc -c)"
grep -q title screen
