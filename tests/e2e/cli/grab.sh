# engines: emu
# -p makes a process $target.
same 1 "$(vdtrace -qn 'BEGIN { printf("%d", $target); exit(0); }' -p 1)"
