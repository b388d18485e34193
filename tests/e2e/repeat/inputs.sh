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

# Each input has a digest of its own, which the others leave alone.
seq 1000 >disk
parts() {
    run --disk disk -c 'cat - /files/f /dev/vda' "$@" | sed -n 's/^vdtrace: \(.*\) digest: /\1 /p' | grep -vE '^(input|state) '
}
differs() {
    expected=$1
    shift
    parts "$@" >after
    same "$expected" "$(diff before after | sed -n 's/^> \([^ ]*\) .*/\1/p' | xargs)"
}
parts >before
differs seed --seed 1
differs env --env A=1
differs workdir --workdir /tmp
differs commands -c true
echo x | differs stdin
seq 2 1001 | head -c "$(wc -c <disk)" >other && mv other disk
differs disk0
mv after before
touch -d @1 files/f
differs share0
mv after before
echo c >files/f && touch -d @1 files/f
differs share0
