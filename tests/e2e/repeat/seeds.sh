# engines: emu
# A seed picks the guest's random numbers and timing, and repeats.
run() {
    vdtrace -q --seed "$1" -c 'od -An -N16 -tx8 /dev/urandom' \
        -n 'syscall::execve:entry { printf("%d\n", timestamp); }'
}
run 1 >one
run 2 >two
same "$(cat one)" "$(run 1)"
same "$(cat two)" "$(run 2)"
same 4 "$(sort -u one two | grep -c .)"
