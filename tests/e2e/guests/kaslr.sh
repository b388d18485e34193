# engines: emu
# The guest's own kallsyms agrees with the address that a probe reports, which the seed picks. RAM goes on past 4G.
run() {
    vdtrace -q "$@" -c 'sh -c "grep -w vfs_read /proc/kallsyms; grep MemTotal /proc/meminfo"' \
        -n 'fbt::vfs_read:entry { address = (uintptr_t)&`vfs_read; } END { printf("%x\n", address); }' | xargs
}
read -r fixed _ <<END
$(run)
END
read -r listed _ _ _ kilobytes _ probed <<END
$(run --kaslr --seed 5 --memory 5G)
END
same "$listed" "$probed"
[ "$listed" != "$fixed" ]
[ "$kilobytes" -gt 5000000 ]
ends 1 CONFIG_RANDOMIZE_BASE vdtrace --kaslr --kernel "$BUILD/guests/small-pvh" -n 'BEGIN {}'
