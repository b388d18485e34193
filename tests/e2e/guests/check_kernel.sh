# timeout: 900
# rig: own
# On the default kernel and on Debian's newest, every check works. The rig leaves the second to make test-long.
all_work
if [ -z "${IN_RIG:-}" ] || [ "${RIG_ALL:-}" ]; then
    all_work --kernel "$BUILD/kernels/debian-newest/boot/vmlinuz"
fi
