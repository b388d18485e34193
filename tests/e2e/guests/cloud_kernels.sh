# timeout: 900
"$HERE/data/check-kernel"
"$HERE/data/check-kernel" --kernel "$BUILD/kernels/debian-6.12/boot/vmlinuz"
