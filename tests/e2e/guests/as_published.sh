# engines: emu
# A kernel is taken as it is published: compressed, in a Debian package whole or split, or among its modules.
guest=$BUILD/share/vdtrace/guest
release=$(basename "$guest"/lib/modules/*)
dummy=$(find "$guest/lib/modules/" -name 'dummy.ko*')

# loads FLAG...: that kernel boots, and finds its module.
loads() {
    same "$release 1" "$(vdtrace -q "$@" -c 'sh -c "uname -r; modprobe dummy numdummies=1"' \
        -n 'fbt:dummy:dummy_setup:entry { @ = count(); }' | xargs)"
}

# package NAME FOLDER
package() {
    mkdir -p "$2/DEBIAN"
    printf 'Package: %s\nVersion: 1\nArchitecture: amd64\nMaintainer: none\nDescription: none\n' "$1" >"$2/DEBIAN/control"
    dpkg-deb -Zgzip -z1 -b "$2" "$1_1_amd64.deb" >/dev/null
}

install -D "$guest/boot/vmlinuz" "whole/boot/vmlinuz-$release"
install -D -t "whole/lib/modules/$release/kernel" "$dummy"
package linux-image-whole whole
loads --kernel linux-image-whole_1_amd64.deb

install -D "$guest/boot/vmlinuz" "binary/usr/lib/modules/$release/vmlinuz"
install -D -t "modules/usr/lib/modules/$release/kernel" "$dummy"
package "linux-binary-$release" binary
package "linux-modules-$release" modules
package "linux-image-$release" stub
loads --kernel "linux-binary-${release}_1_amd64.deb"
loads --kernel "linux-image-${release}_1_amd64.deb"
ends 1 'holds no kernel' vdtrace --kernel "linux-modules-${release}_1_amd64.deb" -l

cp -R modules/usr binary/
loads --kernel "binary/usr/lib/modules/$release/vmlinuz"
loads --kernel "binary/usr/lib/modules/$release"

xz -0c "$guest/boot/vmlinuz" >bzImage.xz
loads --kernel bzImage.xz --modules "$dummy"
head -c 100000 bzImage.xz >cut.xz
ends 1 cut.xz vdtrace --kernel cut.xz -l

# The types of a kernel that has none come from a compressed file.
objcopy --strip-debug "$BUILD/guests/small-pvh" small
xz -c "$BUILD/guests/small-pvh" >small.debug.xz
same 55 "$(vdtrace -q --kernel small --debuginfo small.debug.xz -n 'fbt::run_job:entry { @ = sum(args[0]->size); }' | xargs)"
