# engines: emu
env -u MAKEFLAGS make -s -C "$ROOT" demo BUILD="${BUILD#"$ROOT"/}" >out
grep -qE '^[1-9][0-9]*$' out
grep -qE '^getdents64 +[1-9]' out
grep -q 'Distribution' out
