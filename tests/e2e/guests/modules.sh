# engines: emu
# Modules come from the host: by name with what they depend on, and by alias when the kernel asks.
cat >script <<'END'
loaded() { echo "$1:" $(cut -d' ' -f1 /proc/modules | sort); }
modprobe dummy numdummies=2 && ls /sys/class/net | xargs
modprobe -r dummy && loaded removed
modprobe ext4 && loaded built-in
modprobe vxlan && loaded dependencies && modprobe -r vxlan ip6_udp_tunnel udp_tunnel
mount -t binfmt_misc none /mnt && loaded alias
modprobe absent 2>&1
END
vdtrace -qn 'BEGIN {}' -c sh <script

# Away from its modules a kernel has none, until --modules adds them: a folder, or one file at a time.
cp "$BUILD/share/vdtrace/guest/boot/vmlinuz" .
mkdir empty
same 'modprobe: dummy: no such module' "$(vdtrace --kernel vmlinuz --modules empty -qn 'BEGIN {}' -c 'modprobe dummy' 2>&1 | xargs)"
if [ "$(find "$BUILD/share/vdtrace/guest/lib/modules/" -name 'virtiofs.ko*')" ]; then
    ends 1 CONFIG_VIRTIO_FS vdtrace --kernel vmlinuz --share empty -c true -qn 'BEGIN {}'
fi
module() { find "$BUILD/share/vdtrace/guest/lib/modules/" -name "$1.ko*"; }
same 'dummy ifb' "$(vdtrace --kernel vmlinuz --modules "$(module dummy)" --modules "$(module ifb)" -qn 'BEGIN {}' \
    -c 'sh -c "modprobe ifb && modprobe dummy && cut -d\  -f1 /proc/modules"' | xargs)"
