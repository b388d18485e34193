# engines: emu
# The input digest follows the seed, the command, stdin and shared files, and not the script or the writer's pace.
mkdir files
echo a >files/f
run() {
    vdtrace -q --stats --share files:/files -n 'BEGIN {}' "$@" 2>&1
}
digest() {
    run "$@" | grep '^vdtrace: input digest: '
}
{
    digest -c 'cat - /files/f' </dev/null
    digest -c 'cat - /files/f' --seed 1 </dev/null
    digest -c 'cat /files/f -' </dev/null
    echo x | digest -c 'cat - /files/f'
    echo y | digest -c 'cat - /files/f'
} >digests
same "$(head -n 1 digests)" "$(digest -c 'cat - /files/f' -n 'syscall::: { n++; }' </dev/null)"
echo b >files/f
digest -c 'cat - /files/f' </dev/null >>digests
same 6 "$(sort -u digests | wc -l)"

seq 30000 | run -c sha256sum >fast
{ printf 1 && sleep 0.3 && echo && seq 2 20000 && sleep 0.3 && seq 20001 30000; } | run -c sha256sum >slow
cmp fast slow
same "$(seq 30000 | sha256sum)" "$(head -n 1 fast)"
