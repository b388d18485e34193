# engines: emu
ends 7 '' vdtrace -qn 'BEGIN { exit(7); }'
ends 0 'pid 1000 exited with status 3' vdtrace -n 'END {}' -c 'sh -c "exit 3"'
ends 3 '' vdtrace -q --exit-status -n 'END {}' -c 'sh -c "exit 3"' -c 'sh -c "exit 4"'
ends 143 'terminated by SIGTERM' vdtrace -q --exit-status -n 'END {}' -c 'sh -c "kill $$"'
ends 0 'powered off' vdtrace -qn 'END {}' -c 'poweroff -f'

ends 124 'timed out after 2 s' vdtrace -q --timeout 2s --realtime -n 'BEGIN { @ = sum(5); } END { printf("end"); }' >out
same 'end 5' "$(xargs <out)"
