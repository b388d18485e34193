# engines: emu
# The package's files are readable by all, and run the main job. tests/long/install.sh starts from a clone.
env -u MAKEFLAGS make -s -C "$ROOT" deb BUILD="${BUILD#"$ROOT"/}" >/dev/null
dpkg-deb --field "$BUILD"/vdtrace_*.deb Depends | grep -q libelf
dpkg-deb --extract "$BUILD"/vdtrace_*.deb root
same '' "$(find root ! -type l \( ! -perm -o=r -o -perm /go=w \))"
same 100 "$(root/usr/bin/vdtrace --engine emu -qn 'syscall::write:entry /execname == "dd"/ { @ = count(); }' \
    -c 'dd if=/dev/zero of=/dev/null bs=1 count=100 status=none' | xargs)"
