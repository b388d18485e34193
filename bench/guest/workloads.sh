#!/bin/sh
# The benchmark's workloads, for BusyBox's shell, with BUSYBOX naming its file. Each ends by printing a mark, which
# bench/stopwatch.c times from outside. The arguments are their size in percent, and which to run if not all.
set -eu
size=$1

repeat() {
    count=$1
    shift
    while [ $((count -= 1)) -ge 0 ]; do "$@"; done
}

for load in ${2:-dd fork gzip sha256sum awk}; do
    case $load in
    dd) dd if=/dev/zero of=/dev/null bs=1 count=$((10000 * size)) status=none ;;
    fork) repeat $((5 * size)) "$BUSYBOX" true ;;
    gzip) repeat $((size / 30 + 1)) cat "$BUSYBOX" | head -c $((60000 * size)) | gzip | wc -c ;;
    sha256sum) head -c $((200000 * size)) /dev/zero | sha256sum ;;
    awk) awk -v n=$((2000 * size)) 'BEGIN { for (i = 0; i < n; i++) { x = (i + 0.5) / n; sum += 4 / (1 + x * x) } print sum / n }' ;;
    esac
    echo "mark $load"
done
