# engines: emu
# sanitized: yes
# A client whose reader stalls holds up nobody, and then accounts for every record: it is printed, or counted as dropped.
# shellcheck source=tests/e2e/serve/data/serving
. "$HERE/data/serving"
serve --cpus 1
mkfifo pipe flood
vdtrace -q -x maxmem=2m -n 'BEGIN { printf("ready\n"); }
    syscall::write:entry /execname == "dd" && arg2 == 1/ { printf("%s\n", execname); }' >pipe 2>drops &
stalled=$!
vdtrace -qn 'END {}' -x maxmem=2m -c 'head -c 20000000 /dev/zero' -o /dev/null >flood &
flooded=$!
exec 3<pipe 4<flood
read -r _ <&3

same 100000 "$(vdtrace -qn 'syscall::write:entry /pid == $target/ { @ = count(); }' \
    -c 'dd if=/dev/zero of=/dev/null bs=1 count=100000 status=none' | xargs)"
cat <&3 >records &
reader=$!
kill -TERM $stalled
finishes 0 $stalled
wait $reader
dropped=$(awk '/ drops? on CPU/ { n += $2 } END { print n + 0 }' drops)
[ "$dropped" -gt 0 ]
same 100000 $(($(grep -c '^dd$' records) + dropped))

# A command's output is never dropped: it waits in the guest.
same 20000000 "$(wc -c <&4)"
finishes 0 $flooded

# A stalled client can be killed, and does not keep the server from ending.
for round in 1 2; do
    vdtrace -qn 'tick-1ms { printf("%10000s\n", "x"); }' >pipe 2>/dev/null &
    stalled=$!
    sleep 0.5
    [ $round = 2 ] || kill -KILL $stalled
done
kill -TERM $server
finishes 0 $server
finishes 1 $stalled
