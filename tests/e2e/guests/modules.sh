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
mkdir empty
ends 1 CONFIG_VIRTIO_FS vdtrace --modules empty --share empty -c true -qn 'BEGIN {}'
