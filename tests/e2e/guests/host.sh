# engines: emu
# The host's compiler runs in the guest, repeats, sees edits and changes nothing on the host.
program='proc:::exec-success { printf("%s\n", execname); } syscall:::entry { @ = sum(timestamp); }'
compile() {
    vdtrace --host -qn "$program" -c "sh -c 'gcc -O2 hello.c -o hello && ./hello'"
}
echo 'int puts(const char *); int main(void) { puts("first"); }' >hello.c
first=$(compile)
same 'sh gcc cc1 as collect2 ld hello first' "$(echo "$first" | head -n 8 | xargs)"
same "$first" "$(compile)"
same hello.c "$(ls)"
sed -i s/first/second/ hello.c
compile | grep -qx second

# Once strace's child has run its execve, both count the same calls. strace leaves out those that do not return.
vdtrace --host -q -o ours -c 'strace -f -c -U name,calls -o /dev/stdout gcc -O2 hello.c -o /tmp/hello' -n '
    syscall:::return /progenyof($target) && execname != "strace"/ { @[probefunc] = count(); }
    syscall::vfork:return, syscall::clone:return, syscall::clone3:return
    /progenyof($target) && execname != "strace" && arg0 == 0/ { children[probefunc]++; }
    END { printa("%s %@d\n", @); }' >theirs
