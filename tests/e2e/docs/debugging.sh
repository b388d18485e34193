# engines: emu
# The page's commands run, and print the lines that it shows, but for addresses and offsets.
run-page "$ROOT/docs/debugging.md" 2>said
plain() {
    sed -E 's/\+0x[0-9a-f]+|ffff[0-9a-f]{12}|[0-9]+ ns//g; s/^ +//' "$@"
}
plain block*.out >printed
grep -E '^    ( +planted`|[a-z]+ +(on|of|locks) )' "$ROOT/docs/debugging.md" | plain >shown
[ "$(wc -l <shown)" -ge 10 ]
same '' "$(grep -vxFf printed shown)"
grep -qx 'index 8' printed
grep -A6 '^  blocked, receiver' said | grep -q 'planted`receive_mail.* at .*planted.c:'
