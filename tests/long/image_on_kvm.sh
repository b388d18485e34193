# engines: emu
# timeout: 7200
# An image boots under KVM too, and is served: its helper runs commands, and a program on its disk takes probes.
# shellcheck source=tests/e2e/images/data/making
. "$ROOT/tests/e2e/images/data/making"
make_system
cp "$BUILD/tests/programs/ticker" root/bin/
make_image raw
rm -r root boot initramfs
cat >inside <<'END'
"$1" --engine kvm --image raw --memory 256M --serve socket -c ticker >said &
until grep -q . said && [ -S socket ]; do kill -0 $!; sleep 1; done
read -r ticker _ <said
"$1" --attach socket --strict -qn 'pid$target::tick:entry /args[0]->number/ { ustack(2); exit(0); }' -p "$ticker"
"$1" --attach socket --strict -qn 'syscall::execve:entry { printf("%s\n", copyinstr(arg0)); }' -c /bin/sync
kill $!
wait $!
END
same 'ticker`tick ticker`main /bin/sync' "$(RIG_FILES=$PWD "$ROOT/tests/rig/run" sh -eu inside "$VDTRACE" | sed 's/+0x.*//' | xargs)"
