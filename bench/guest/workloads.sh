#!/bin/sh
# The benchmark's workloads, for BusyBox's shell, with BUSYBOX naming its file. Each ends by printing a mark, which
# bench/stopwatch.c times from outside. The one argument is their size in percent.
set -eu
size=$1

repeat() {
    count=$1
    shift
    while [ $((count -= 1)) -ge 0 ]; do "$@"; done
}

dd if=/dev/zero of=/dev/null bs=1 count=$((10000 * size)) status=none
echo mark dd

repeat $((5 * size)) "$BUSYBOX" true
echo mark fork

repeat $((size / 30 + 1)) cat "$BUSYBOX" | head -c $((60000 * size)) | gzip | wc -c
echo mark gzip

head -c $((200000 * size)) /dev/zero | sha256sum
echo mark sha256sum

awk -v n=$((2000 * size)) 'BEGIN { for (i = 0; i < n; i++) { x = (i + 0.5) / n; sum += 4 / (1 + x * x) } print sum / n }'
echo mark awk
