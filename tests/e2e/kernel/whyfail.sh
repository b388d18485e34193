# engines: emu
# A speculation is committed for a mount that fails, and leaves nothing of one that works.
vdtrace -s "$ROOT/examples/whyfail.d" -c 'mount -t tmpfs -o size=huge none /mnt' mount >failed
grep -qE '^shmem_parse_one .* -22$' failed
grep -qE '^path_mount .* -22$' failed
same '' "$(vdtrace -s "$ROOT/examples/whyfail.d" -c 'mount -t tmpfs -o size=1m none /mnt' mount)"
