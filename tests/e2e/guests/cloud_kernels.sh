# timeout: 900
"$HERE/data/check-kernel"
"$HERE/data/check-kernel" --kernel "$BUILD/kernels/linux-image-6.12-cloud-amd64/boot/vmlinuz"
