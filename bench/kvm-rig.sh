#!/bin/sh
# What a probe hit costs on KVM, against a bare int3 round trip. Both are measured in the Bochs rig, whose clock counts
# instructions: the ratio is steady, and says nothing of real hardware. `make bench-kvm` builds what it needs.
set -eu
cd "$(dirname "$0")/.."
BUILD=$(cd "${BUILD:-build}" && pwd)
[ -n "${IN_RIG:-}" ] || exec tests/rig/run env IN_RIG=1 "BUILD=$BUILD" "$PWD/bench/kvm-rig.sh"

readonly WRITES=20000 ROUNDS=3
readonly CLAUSE='fbt::vfs_write:entry { @[execname] = count(); }'

# Prints the guest's nanoseconds for the writes, with these clauses enabled.
time_writes() {
    "$BUILD/vdtrace" --engine kvm -c "dd if=/dev/zero of=/dev/null bs=1 count=$WRITES status=none" -qn "$1"'
        syscall::execve:return { start = timestamp; }
        syscall::exit_group:entry { printf("took %d\n", timestamp - start); }' 2>&1 | sed -n 's/^took //p'
}

for _ in $(seq $ROUNDS); do
    echo "$("$BUILD/bench/int3_round_trip") $(time_writes '') $(time_writes "$CLAUSE")"
done | awk -v writes=$WRITES 'NF == 3 { hit = ($3 - $2) / writes; print hit / $1, hit, $1 }' | sort -n |
    awk -v rounds=$ROUNDS -v clause="$CLAUSE" '
        { ratio[NR] = $1; hit[NR] = $2; bare[NR] = $3 }
        END {
            if (NR != rounds) exit 1
            middle = int((NR + 1) / 2)
            printf "KVM, in the Bochs rig (its clock, not real hardware): %s\n", clause
            printf "  a hit %d ns, a bare int3 round trip %d ns: %.2f times (%.2f to %.2f over %d rounds)\n",
                hit[middle], bare[middle], ratio[middle], ratio[1], ratio[NR], NR
        }'
