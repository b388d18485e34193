# engines: emu
# The host's compiler runs in the guest, repeats, sees edits and changes nothing on the host.
program='proc:::exec-success { printf("%s\n", execname); } syscall:::entry { @ = sum(timestamp); }'
compile() {
    vdtrace --host -qn "$program" -c "sh -c 'gcc -O2 hello.c -o hello && ./hello'"
}
echo 'int puts(const char *); int main(void) { puts("first"); }' >hello.c
first=$(compile)
same 'sh gcc cc1 as collect2 ld hello first' "$(echo "$first" | head -n 8 | sed '4s/^x86_64-linux-gn$/as/' | xargs)"
same "$first" "$(compile)"
same hello.c "$(ls)"
sed -i s/first/second/ hello.c
compile | grep -qx second

# strace, in the same run, counts the calls that return. They begin with its child's execve, and leave out the
# returns of fork and its kin in the new process.
cat >count.d <<'EOF'
syscall:::entry { self->called = 1; }
syscall:::return /self->called && progenyof($target) && execname != "strace"/ { @[probefunc] = count(); }
syscall:::return { self->called = 0; }
END { printa("%s %@d\n", @); }
EOF
vdtrace --host -qs count.d -o ours -c 'strace -f -c -U name,calls -o /dev/stdout gcc -O2 hello.c -o /tmp/hello' >theirs
[ "$(wc -l <ours)" -gt 20 ]
same "$(awk '$2 ~ /^[0-9]+$/ && $1 != "total" { print $1, $2 }' theirs | sort)" "$(grep . ours | sort)"
