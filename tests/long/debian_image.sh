# engines: emu
# timeout: 7200
# A Debian image, as a compressed qcow2, runs commands and serves nginx to the host while scripts come and go.
[ "$(id -u)" = 0 ] || { echo "debootstrap needs root" >&2 && exit 77; }
[ -n "${ISOLATED:-}" ] || "$ROOT/guest-images/make-debian-image" "$BUILD/debian-image" "$ROOT/tests/bin/vdtrace"
HERE=$ROOT/tests/e2e/network
# shellcheck source=tests/e2e/network/data/isolated
. "$HERE/data/isolated"
# shellcheck source=tests/e2e/serve/data/serving
. "$ROOT/tests/e2e/serve/data/serving"
image=$BUILD/debian-image/debian.qcow2
before=$(sha256sum "$image")

# The stack leads from a stripped program through its library to its start.
vdtrace --image "$image" --strict -qn 'pid$target:libc:opendir:entry { printf("%s\n", copyinstr(arg0)); ustack(); }' \
    -c 'ls /boot' -o stack >listing
grep -q vmlinuz listing
same '/boot libc.so.6`opendir ls libc.so.6`__libc_start_main ls' \
    "$(sed 's/+0x.*//; s/`0x.*//' stack | grep -vx ' *libc.so.6' | uniq | xargs)"

serve --image "$image" --forward 8080:80 --forward 8007:7 --pcap capture
in_guest 'cat /proc/cmdline' | grep -q '^root=UUID=[^ ]* ro '
worker=$(in_guest 'cat /proc/$(cat /run/nginx.pid)/task/*/children' | xargs)
vdtrace --strict -qn 'BEGIN { printf("ready\n"); } pid$target:a.out:ngx_http_process_request:entry { @ = count(); }' -p "$worker" >counted &
counter=$!
vdtrace -qn 'BEGIN { printf("ready\n"); } syscall:::entry, pid$target:a.out::entry { @[ustack(2)] = count(); }' -p "$worker" >doomed &
doomed=$!
await ready counted
await ready doomed
(for _ in $(seq 200); do
    vdtrace -qn 'pid$target:a.out:ngx_http_process_request:entry, syscall::accept4:entry { @ = count(); } tick-20ms { exit(0); }' -p "$worker"
done >/dev/null && touch visited) &
visitor=$!
requests=0
while kill -0 $visitor 2>/dev/null; do
    curl -fsS 127.0.0.1:8080 | grep -q 'Welcome to nginx'
    [ $((requests += 1)) != 100 ] || kill -KILL $doomed
done
[ -e visited ] && [ $requests -gt 100 ]
kill -TERM $counter
finishes 0 $counter
same "ready $requests" "$(xargs <counted)"
echo "$requests requests" >&2

# A hundred megabytes go each way.
head -c 100000000 /dev/urandom >sent
cat >receive <<'END'
use IO::Socket::INET;
my $listener = IO::Socket::INET->new(LocalPort => 7, Listen => 1);
print STDERR "listening\n";
my $peer = $listener->accept;
print while read $peer, $_, 65536;
END
in_guest "perl >/var/www/html/large <<'END'
$(cat receive)
END" 2>receiver &
receiver=$!
await listening receiver
python3 -c 'import socket; socket.create_connection(("127.0.0.1", 8007)).sendfile(open("sent", "rb"))'
finishes 0 $receiver
curl -fsS 127.0.0.1:8080/large | cmp - sent

kill -TERM $server
finishes 0 $server
same $requests "$(tcpdump -nr - <capture 2>/dev/null | grep -c 'HTTP: GET / HTTP')"
same "$before" "$(sha256sum "$image")"
