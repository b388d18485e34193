# engines: emu
# Each example runs by the command in its own heading, and shows what it promises.
PATH=$ROOT/tests/bin:/usr/bin:/bin # Debian's own programs, whatever else the user has
cp "$ROOT"/examples/*.d .
cp "$BUILD/guests/planted.ko" .
truncate -s 1M disk.img
echo 'int main(void) { return 0; }' >hello.c

# example NAME STATUS PATTERN...
example() {
    name=$1 expected=$2 status=0
    shift 2
    sh -c "$(sed -n 's/^ \*     \(vdtrace .*\)/\1/p' "$name.d")" >"$name.out" 2>"$name.err" || status=$?
    cat "$name.err" >&2
    same "$name $expected" "$name $status"
    same '' "$(grep 'error on enabled probe' "$name.err" | head -n 1)"
    for pattern; do
        grep -qE "$pattern" "$name.out" || same "$pattern" "$(head -n 30 "$name.out")"
    done
}

example syscalls 0 '^getdents64 +[1-9]' Distribution
example writesizes 0 '^dd +[0-9]{4} system calls' '^cp +[0-9]{2} system calls' '^ +512 \|@{40}'
example pageins 0 '^ +[1-9] +[1-9][0-9]* +[1-9][0-9]* .*/libc.so.6$'
example whyfail 0 '^shmem_parse_options .* -22$' '^mount failed with errno 22$'
example offcpu 0 'pipe_read' 'do_nanosleep' '^ +20[0-9]{4}$'
example iolatency 0 'vda +read'
example contention 0 'spin-spin|rw-block'
example initcalls 0 '^start_kernel at' '[0-9]  vmlinux`.*_init$'
example recorder 125 'sysrq_handle_crash$' '^kernel panic: sysrq triggered crash$'
example kernelstacks 0
xmllint --noout kernel.svg
grep -q kernfs_ kernel.svg
example credentials 0 'loads the module dummy' 'goes from user 0 to 1000'
same '' "$(grep overwrites credentials.out)"
vdtrace -s credentials.d --modules planted.ko -c 'sh -c "modprobe planted; nsenter -S 1000 sh -c \"ls; (echo root >/proc/planted)\""' >exploit
same 'overwrites user 1000 with 0, in planted`become_root' "$(grep -o 'overwrites[^+]*' exploit)"
example whowrites 0 '^sh \(pid 1000\) changes 60 to 7$' 'vmlinux`proc_sys_call_handler'
example useafterfree 0 '^write of 8 bytes at offset 8 of' 'planted`close_ticket.* at .*planted.c:' 'planted`count_reply.* at .*planted.c:'
same 2 "$(grep -c 'which was freed' useafterfree.out)"
example failalloc 125 'fails kmalloc_trace in sh, for planted`' '^ +allocations +[1-9]'
grep -q 'planted`close_mailbox.* at .*planted.c:' failalloc.err
example failstacks 125 '^ +allocation stacks +[1-9]'
grep -q '^  1 (.*: BUG: kernel NULL pointer dereference in close_mailbox' failstacks.err

for script in *.d; do
    [ -e "${script%.d}.out" ] || same "a test of $script" none
done
