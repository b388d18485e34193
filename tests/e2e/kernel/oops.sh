# engines: emu
# An oops or a WARN is told and fires OOPS, and the run goes on unless --fail-on-oops is given.
# The modules are the stock dummy driver, unsigned, with a byte or two changed.

# broken NAME SECTION OFFSET BYTES: the offset counts from the call to __fentry__.
broken() {
    xz -dcf "$(find "$BUILD/share/" -name 'dummy.ko*')" >signed.ko
    objcopy signed.ko "$1.ko"
    start=$(objdump -h "$1.ko" | awk -v name="$2" '$2 == name { print $6 }')
    call=$(objdump -rj "$2" "$1.ko" | awk '/__fentry__/ { print $1; exit }')
    printf '%b' "$4" | dd of="$1.ko" bs=1 seek=$((0x$start + 0x$call - 1 + $3)) conv=notrunc status=none
}

# trace NAME STATUS [FLAG]
trace() {
    status=0
    vdtrace -q --share "$PWD:/mnt" -c "sh -c 'insmod /mnt/$1.ko; echo went on'" ${3:+"$3"} \
        -n 'OOPS { printf("%s: %s\n", execname, stringof(args[0])); }' >trace 2>said || status=$?
    same "$2" $status
}

broken invalid .init.text 5 '\017\013' # ud2, after the call to __fentry__
trace invalid 0
grep -q 'invalid opcode' said
same 'insmod: invalid opcode in dummy_init_module|went on' "$(grep . trace | paste -sd '|')"
trace invalid 125 --fail-on-oops
same 'insmod: invalid opcode in dummy_init_module' "$(cat trace)"

broken untraceable .init.text 0 '\220' # ftrace expects a call here
trace untraceable 125 --fail-on-oops
grep -q 'WARNING: ' said
grep -q '^insmod: WARNING in ftrace_' trace

# The registers and the stack are those of the fault, and go on past a call through a null pointer.
broken wild .init.text 5 '\061\300\377\320' # xor %eax, %eax; call *%rax
status=0
vdtrace -q --share "$PWD:/mnt" -c 'insmod /mnt/wild.ko' --fail-on-oops --format json \
    -n 'OOPS { printf("%d %d", regs[R_PC], regs[R_RAX]); }' >trace 2>said || status=$?
same 125 $status
title='BUG: kernel NULL pointer dereference in dummy_init_module'
same "vdtrace: $title" "$(head -n 1 said)"
same "$title|insmod (pid 1000)|dummy\`dummy_init_module" \
    "$(jq -r 'select(.type == "crash") | [.title, .task, (.stack[0] | sub("[+].*"; ""))] | join("|")' trace)"
grep -q '"0 0"' trace
