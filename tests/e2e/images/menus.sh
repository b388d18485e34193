# engines: emu
# The other boot loaders' menus choose the kernel, and an image that cannot boot says why.
# shellcheck source=tests/e2e/images/data/making
. "$HERE/data/making"
make_system
mkdir -p boot/loader/entries boot/extlinux
echo wrong >boot/wrong

# chooses NAME: the menu leads to the real kernel, and not to the file that is none.
chooses() {
    make_image "$1"
    vdtrace --image "$1" -ln fbt::vfs_read:entry | grep -q vfs_read
}

printf 'linux /wrong\n' >boot/loader/entries/a-6.9.conf
printf 'linux /wrong\n' >boot/loader/entries/a-7-rescue.conf
printf 'title Own\r\nlinux /vmlinuz-%s\r\n' "$release" >boot/loader/entries/a-6.10.conf
chooses newest_entry
printf 'saved_entry=a-6.9\n' >boot/grub/grubenv
printf 'set default="${saved_entry}"\nblscfg\n' >boot/grub/grub.cfg
make_image saved_entry
ends 1 'the kernel in saved_entry: not an x86-64' vdtrace --image saved_entry -n BEGIN
rm -r boot/loader boot/grub/*

printf 'DEFAULT two\nLABEL one\n LINUX /wrong\nLABEL two\n KERNEL ../vmlinuz-%s\n' "$release" >boot/extlinux/extlinux.conf
chooses extlinux
printf 'label one\nlinux /absent\033[2J\n' >boot/extlinux/extlinux.conf
make_image absent
ends 1 'names the kernel /absent?[2J, which it does not hold' vdtrace --image absent -n BEGIN

rm -r boot/*
make_image no_kernel
ends 1 'holds no kernel: name one with --kernel' vdtrace --image no_kernel -n BEGIN
truncate -s 1M blank
ends 1 'holds no file system' vdtrace --image blank -n BEGIN
