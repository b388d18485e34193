# engines: emu
# shellcheck disable=SC2016 # $target is D's
# The first -p or -c is $target. A process of -p need not exist yet.
program='proc:::exit /pid == $target/ { printf("%s %d", execname, pid); }'
same 'sleep 1001' "$(vdtrace -qn "$program" -p 1001 -c 'sh -c "sleep 1; :"')"
same 'sh 1000' "$(vdtrace -qn "$program" -c 'sh -c "sleep 1; :"' -p 1001)"
