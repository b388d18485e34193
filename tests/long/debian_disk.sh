# engines: emu
# timeout: 7200
# A debootstrapped Debian boots under systemd from its own initramfs, is traced, and its image stays as it was.
[ "$(id -u)" = 0 ] || { echo "debootstrap needs root" >&2 && exit 77; }
debian=$BUILD/debian
if [ ! -e "$debian/disk" ]; then
    rm -rf "$debian"
    # shellcheck disable=SC2016 # a field for apt to fill in
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    debootstrap --variant=minbase --include=systemd-sysv,udev,linux-image-cloud-amd64 bookworm "$debian/root" "$mirror" >&2
    cat >"$debian/root/etc/systemd/system/workload.service" <<'END'
[Unit]
After=multi-user.target
SuccessAction=poweroff

[Service]
Type=oneshot
ExecStart=dd if=/dev/zero of=/root/file bs=1 count=1000 conv=fsync status=none
END
    mkdir -p "$debian/root/etc/systemd/system/graphical.target.wants"
    ln -s ../workload.service "$debian/root/etc/systemd/system/graphical.target.wants/"
    mke2fs -q -t ext4 -d "$debian/root" "$debian/disk.new" 1G >&2
    mv "$debian/disk.new" "$debian/disk"
fi

before=$(sha256sum "$debian/disk")
vdtrace -q --kernel "$debian/root/vmlinuz" --initrd "$debian/root/initrd.img" --disk "$debian/disk" --root /dev/vda \
    --console-log log -n '
    syscall::execve:return /pid == 1/ { init = execname; }
    fbt::ext4_file_write_iter:entry /execname == "dd"/ { @ = count(); }
    END { printf("%s ", init); printa("%@d\n", @); }' >trace
same 'systemd-shutdow 1000' "$(cat trace)"
grep -q 'Power down' log
same "$before" "$(sha256sum "$debian/disk")"
