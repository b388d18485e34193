# engines: emu
# timeout: 7200
# Each series that Debian still has, and its generic and real-time kernels, pass --check-kernel and are decoded right.
kernels="linux-image-amd64 linux-image-6.12-rt-amd64 $("$ROOT/guest-images/unpack-package" series | sed 's/^/debian-/')"
for name in $kernels; do
    kernel=$BUILD/kernels/$name/boot/vmlinuz
    make -s -C "$ROOT" "BUILD=$BUILD" "$kernel" >&2
    export MAY_LACK=CONFIG_PREEMPTION
    [ "$(ls "$BUILD/kernels/$name/lib/modules")" ] || MAY_LACK="$MAY_LACK|CONFIG_VIRTIO"
    all_work --kernel "$kernel"
    "$HERE/data/same-instructions" "$kernel"
done
