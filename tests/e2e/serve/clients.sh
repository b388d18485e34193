# engines: emu
# sanitized: yes
# An attached script has all that it would have on a guest of its own, and cannot widen what the guest sees.
# shellcheck source=tests/e2e/serve/data/serving
. "$HERE/data/serving"
alone=$(vdtrace -ln 'fbt::vfs_*:entry, io:::')
ends 1 'no server is there' vdtrace --attach socket -n BEGIN
touch socket
ends 1 'a file that is no socket' vdtrace --serve socket
rm socket
ends 1 'does not go with --rewind' vdtrace --serve socket --rewind 1ms
serve --env SERVED=yes --cpus 2

same 600 "$(stat -c %a socket)"
ends 1 'it is in use' vdtrace --serve socket
same "$alone" "$(vdtrace -ln 'fbt::vfs_*:entry, io:::')"
ends 3 '' vdtrace --exit-status -n END -c 'sh -c "exit 3"'
ends 1 'no such program' vdtrace -n END -c missing
ends 1 'syntax error' vdtrace -n 'BEGIN { 1 + }'
ends 1 'no such process' vdtrace -n END -p 99999
ends 124 'timed out' vdtrace --timeout 0.3 -n END -c 'sleep 1001'
same '' "$(in_guest 'ps | grep "[s]leep 1001"')"
ends 1 'has been killed in the guest' vdtrace -n END -c 'sh -c "kill -9 $PPID"'
ends 1 'not for a script that attaches' vdtrace -wn 'BEGIN { freopen("file"); }'

# Files, the preprocessor and the environment are the client's.
mkdir -p elsewhere/lib
(
    cd elsewhere || exit
    echo '#define WORD "included"' >header.h
    echo 'inline int SEVEN = 7;' >lib/own.d
    printf '#!/usr/sbin/dtrace -s\r\n#include "header.h"\r\nBEGIN { printf("%%s %%d %%d %%s", WORD, SEVEN, FLAG, $$1); exit(0); }' >script.d
    ln -s "$VDTRACE" dtrace
    ./dtrace -qC -D FLAG=5 -L lib -s script.d -o out argument
    same 'included 7 5 argument' "$(cat out)"
    same 'yes mine /tmp' "$(OWN=mine vdtrace -qn 'END {}' --env OWN --workdir /tmp -c 'sh -c "echo $SERVED $OWN $PWD"')"
    same 1 "$(echo 'BEGIN { trace(1); exit(0); }' | vdtrace -qs -)"
    ends 0 'DIFO returns' vdtrace -Sen 'BEGIN { trace(1); }'
)
same 'one two three' "$(vdtrace -wqn 'BEGIN { printf("one\n"); system("echo two"); exit(0); } END { system("echo three"); }' | xargs)"
seq 200000 >lines
same "$(md5sum <lines)" "$(vdtrace -qn 'END {}' -o /dev/null -c cat <lines | md5sum)"
same 2 "$(vdtrace -qn 'profile-997 { @[cpu] = count(); } tick-100ms { printa("%d\n", @); exit(0); }' | grep -c .)"

for flag in --host '--share /' '--disk lines' --net '--forward 1:1' '--modules .' '--core core' '--cpus 3' '--console-log log'; do
    # shellcheck disable=SC2086 # a flag and its value
    ends 2 "is the server's to set" vdtrace $flag -n BEGIN
done
ends 1 "is the server's to set" vdtrace -n '#pragma D option append=x'

# Whatever else comes in at the socket costs only its own connection.
python3 - <<'END'
import array, os, socket
for size, body in ((0, b""), (9, b"0\0-\0\xff\0\0\0\0"), (1 << 40, b""), (100, b"short")):
    with socket.socket(socket.AF_UNIX) as client, open(os.devnull, "r+") as null:
        client.connect("socket")
        release = os.popen("vdtrace -V").read().split(": ")[1].strip().encode().ljust(24, b"\0")
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [null.fileno()] * 4))]
        client.sendmsg([release + size.to_bytes(8, "little") + body], rights)
        client.shutdown(socket.SHUT_WR)
        assert client.recv(1) == b"\1"
END
if [ "$(id -u)" = 0 ]; then
    chmod 755 .. . && chmod 666 socket
    same '' "$(setpriv --reuid 65534 python3 -c 'import socket; s = socket.socket(socket.AF_UNIX); s.connect("socket"); print(s.recv(1).decode())')"
fi

# The server's end is told to its clients, which still print what they have.
vdtrace -qn 'BEGIN { printf("ready\n"); @ = sum(42); }' >last 2>last.err &
last=$!
await ready last
kill -TERM $server
finishes 1 $last
same 'ready 42' "$(xargs <last)"
grep -q 'the server has ended' last.err
finishes 0 $server
[ ! -e socket ]

# A killed server's socket goes too.
serve
kill -KILL $server
until [ ! -e socket ]; do sleep 0.05; done
