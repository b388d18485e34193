# engines: emu
# timeout: 7200
# Systems as installers lay them out, on LVM and in a btrfs subvolume, boot and give their programs' symbols.
[ "$(id -u)" = 0 ] || { echo "debootstrap needs root" >&2 && exit 77; }
"$ROOT/guest-images/make-debian-image" "$BUILD/debian-image" "$ROOT/tests/bin/vdtrace"

# install NAME SCRIPT: the Debian image copies itself to a new disk, whose root the script mounts on /mnt.
install() {
    truncate -s 2G "$1"
    vdtrace --image "$BUILD/debian-image/debian.qcow2" --disk "$1:rw" --exit-status -qn 'END {}' -c 'sh -eu' >&2 <<END
printf '%s\\n' 'size=200MiB' ',' | sfdisk -q /dev/vdb
udevadm settle
$2
cp -ax /. /mnt
mke2fs -q -t ext4 /dev/vdb1
mount /dev/vdb1 /mnt/boot
cp -a /boot/. /mnt/boot
: >/mnt/etc/fstab
for folder in dev proc sys run; do mount --rbind /\$folder /mnt/\$folder; done
chroot /mnt update-grub
END
    vdtrace --image "$1" --strict -qn 'pid$target:libc:opendir:entry { ustack(1); } fbt:virtio_blk:virtblk_done:entry {}' \
        -c 'sh -c "exec ls /etc/nginx"' | grep -q 'libc.so.6`opendir'
    vdtrace --image "$1" -ln 'fbt:dummy::entry, pid$target:a.out:ngx_http_process_request:entry' -c nginx >listed
    grep -q ' dummy ' listed
    grep -q ngx_http_process_request listed
}

# The root is in two pieces.
install lvm 'vgcreate -q system /dev/vdb2; lvcreate -qL 400M -n root system; lvcreate -qL 8M -n other system
    lvextend -qL +800M system/root; mke2fs -q -t ext4 /dev/system/root; mount /dev/system/root /mnt'
install btrfs 'mkfs.btrfs -q /dev/vdb2; mount /dev/vdb2 /mnt; btrfs subvolume create /mnt/@; umount /mnt
    mount -o subvol=@ /dev/vdb2 /mnt'
