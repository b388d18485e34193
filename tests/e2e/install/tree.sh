# engines: emu
# An installed tree works after a move, and the C consumer builds against it with pkg-config.
env -u MAKEFLAGS make -s -C "$ROOT" install BUILD="${BUILD#"$ROOT"/}" DESTDIR="$PWD/stage" PREFIX=/opt/vdtrace >/dev/null
mv stage/opt/vdtrace moved
same 100 "$(moved/bin/vdtrace --engine emu -qn 'fbt::vfs_write:entry /execname == "dd"/ { @ = count(); }' \
    -c 'dd if=/dev/zero of=/dev/null bs=1 count=100 status=none' | xargs)"

export PKG_CONFIG_PATH="$PWD/moved/lib/pkgconfig"
# shellcheck disable=SC2046 # one word for each flag
cc -fsanitize=address moved/share/vdtrace/examples/devopens.c $(pkg-config --cflags --libs vdtrace) -o devopens
./devopens 'true </dev/zero; true </dev/zero; true </dev/full' 'true </dev/zero'

# shellcheck disable=SC2046
cc moved/share/vdtrace/examples/devopens.c $(pkg-config --cflags --libs --static vdtrace | sed 's/-lvdtrace/-l:libvdtrace.a/') \
    -o moved/bin/static
moved/bin/static 'true </dev/full'
