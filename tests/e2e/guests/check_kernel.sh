# timeout: 900
# rig: own
# On the default kernel and on Debian's newest, every check works.
all_work
all_work --kernel "$BUILD/kernels/debian-newest/boot/vmlinuz"
