# engines: emu
# timeout: 3600
for package in linux-image-amd64 linux-image-6.12-rt-amd64; do
    make -C "$ROOT" "BUILD=$BUILD" "$BUILD/kernels/$package/boot/vmlinuz" >&2
    "$ROOT/tests/e2e/guests/data/check-kernel" --kernel "$BUILD/kernels/$package/boot/vmlinuz"
done
