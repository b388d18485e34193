# shellcheck shell=sh
export PLANTED="$BUILD/guests/planted.ko"

# The command that sets a planted bug off.
bug() {
    echo "sh -c 'modprobe planted; echo $1 >/proc/planted'"
}

# The number of the module's line that has this comment.
line_of() {
    grep -nF "/* $1 */" "$ROOT/guest-images/planted/planted.c" | cut -d : -f 1
}

# debug FLAGS COMMAND...: runs gdb's commands on a vdtrace with those flags, which the shell reads.
debug() {
    printf '%s\n' "target remote | vdtrace --gdb - $1" >commands
    shift
    printf '%s\n' "$@" >>commands
    gdb -nx -batch -ex 'set breakpoint pending on' -ex "directory $ROOT" -x commands 2>&1 || echo "gdb has failed"
}

# has FILE PATTERN...: lines match these, in this order.
has() {
    file=$1
    shift
    cp "$file" rest
    for pattern; do
        at=$(grep -nE -m 1 -e "$pattern" rest | cut -d : -f 1)
        [ -n "$at" ] || { cat "$file" && same "$pattern" "no such line there"; } >&2
        sed -i "1,${at}d" rest
    done
}
