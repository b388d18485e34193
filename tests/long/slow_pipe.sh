# engines: emu
# timeout: 1800
# shellcheck disable=SC2016 # $target is D's, and $1 awk's
# Ten million records reach a slow reader whole and in order, in the memory that a tenth of them takes.
peak() {
    /usr/bin/time -f %M -o peak vdtrace -q -c "dd if=/dev/zero of=/dev/null bs=1 count=$1 status=none" \
        -n 'syscall::write:entry /pid == $target/ { printf("%d\n", ++n); }' |
        awk '/./ && $1 != ++n { exit 1 } n % 100000 == 1 { system("sleep 0.3") } END { print n }' >count
    same "$1" "$(cat count)"
    cat peak
}
vdtrace -qn 'BEGIN { exit(0); }'
few=$(peak 1000000)
many=$(peak 10000000)
echo "KiB at the peak: $few, $many" >&2
[ "$many" -le $((few * 11 / 10)) ]
