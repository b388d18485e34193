# engines: emu
# shellcheck disable=SC2016 # $target is D's
# The first -p or -c is $target. A process of -p need not exist yet, if a command may start it.
program='proc:::exit /pid == $target/ { printf("%s %d", execname, pid); }'
same 'sleep 1001' "$(vdtrace -qn "$program" -p 1001 -c 'sh -c "sleep 1; :"')"
same 'sh 1000' "$(vdtrace -qn "$program" -c 'sh -c "sleep 1; :"' -p 1001)"

ends 1 'failed to grab pid 4242: there is no such process' vdtrace -qn "$program" -p 4242
ends 1 'there is no pid 4242 in the guest yet' vdtrace -qn "$program" -p 4242 -c true
ends 1 'pid 4242 never appeared' vdtrace -qn 'tick-1ms { exit(0); }' -p 4242 -c 'sleep 1'
ends 0 '' vdtrace --strict -qn 'tick-1ms { exit(0); }' -p 1
