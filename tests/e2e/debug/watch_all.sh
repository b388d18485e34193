# engines: emu
# What only the emulator sees: other mappings, devices, and any number of ranges. The guest notices none of it.
printf 'abcdefghijklmnop' >disk
truncate -s 1M disk
watched() {
    way=$1
    shift
    vdtrace -q --cpus 2 --disk disk --share "$BUILD/tests/programs:/programs" -c "/programs/watched $way" "$@"
}
START='pid$target::show:entry { watch(arg0, arg1); } syscall::exit_group:entry { done = 1; }'

same '1 1 2 user 3 1 3 kernel' "$(watched alias -n "$START"'
    watch:::write /!done/ { printf("%d %d %d %s\n", arg0 - arg4, arg1, arg3, regs[R_RIP] >> 63 ? "kernel" : "user"); }' | xargs)"
same '4 0 6c6b6a69 0' "$(watched device -n "$START"'
    watch:::write /!done/ { printf("%d %x %x %d\n", arg1, arg2, arg3, regs[R_RIP]); }')"

BULK="$START watch:::write /regs[R_RIP] < 0x800000/ { @ = count(); }"
same $((32 * 32 + 32 * 64)) "$(watched bulk -n "$BULK" | xargs)"
same "$(watched bulk -n "$BULK")" "$(watched bulk -x jit=off -n "$BULK")"

digest() {
    watched bulk --stats "$@" 2>&1 | grep -E '^vdtrace: (instructions|state digest): '
}
plain=$(digest -n 'BEGIN {}')
same "$plain" "$(digest -n "$BULK")"
same "$plain" "$(digest -n 'BEGIN { watch(curthread, 4096); watch(&`jiffies_64, 8); watch(`init_task.stack, 16384); }
    watch:::read, watch:::write { n++; } END /n < 1000/ { exit(1); }')"
