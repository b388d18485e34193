# engines: emu
# What counts as a failure, how it is told, and that each replay line ends in the same way.
mkdir -p 'my files' elsewhere
printf '%s\n' 'BEGIN { printf("%s\n", $$1); } END { printf("end of %d\n", $seed); exit($seed % 5 == 4 ? 7 : 0); }' >'my files/it'"'"'s.d'

# replays STATUS FILE: runs the file's replay lines from another folder.
replays() {
    sed -n 's/^vdtrace: replay: //p' "$2" >lines
    [ -s lines ]
    while IFS= read -r line; do
        (cd elsewhere && ends "$1" '' sh -c "$line")
    done <lines
}

ends 7 'seed 4 fails: the script exited with status 7' vdtrace --seeds 100 -qs 'my files/it'"'"'s.d' -c 'echo out' 'a
"b\n' >printed
vdtrace --seeds 4-100 -qs 'my files/it'"'"'s.d' -c 'echo out' 'a
"b\n' 2>said >searched || true
same 'out
end of 4' "$(grep '^out\|^end' printed)"
replays 7 said >replayed
cmp searched replayed

# Failures are counted by title, and the status is the first one's.
status=0
vdtrace --seeds 12 --keep-going --format json -wqn 'BEGIN /$seed % 4 == 0/ { panic(); }
    syscall::write:entry /$seed % 4 == 3/ { override(-EIO); } END { @ = count(); exit(0); }' -c true -c 'sh -c "echo 2>&-"' \
    >document 2>said || status=$?
same 1 $status
same '3 3 1 4 3 125' "$(jq 'select(.type == "search").failures[] | .seed, .count, .status' document | xargs)"
same '3 4 7 8 11 12' "$(jq 'select(.type == "failure").seed' document | xargs)"
same 12 "$(jq 'select(.type == "aggregation").value' document)"
same "$(sed -n 's/^vdtrace: replay: //p' said)" "$(jq -r 'select(.type == "failure").replay // empty' document)"
grep -qx '  3 (25%), first with seed 3: sh exited with status 1' said
grep -m 1 replay: said >first
replays 1 first >/dev/null

# A hang, with relative paths and a file for input.
echo 1 >'my files/number'
ends 125 'fails: the guest is hung' sh -c 'vdtrace --seeds 3 --share "my files:/files" -c "sh -c \"read n; [ \$n = \$(cat /files/number) ] &&
    mkfifo /f && cat /f\"" <"my files/number" 2>said; status=$?; cat said >&2; exit $status'
replays 125 said

# A script may ask for the search, and its replay line is still one run.
ends 3 'replay: ' sh -c 'vdtrace -n "#pragma D option seeds=9
BEGIN { exit(\$seed == 2 ? 3 : 0); }" 2>said; status=$?; cat said >&2; exit $status' >/dev/null
replays 3 said >/dev/null

ends 124 'timed out after 1 s' vdtrace --seeds 5 --timeout 1 -c 'sh -c "while :; do :; done"'
timeout -s INT 2 "$VDTRACE" --seeds 1000000 -n 'BEGIN { @ = count(); }' -c true >counted 2>said || true
same "$(sed -n 's/^vdtrace: 0 of \([0-9]*\) seeds failed$/\1/p' said)" "$(tail -n 1 counted | xargs)"

truncate -s 1M disk.img
ends 1 'cannot be :rw' vdtrace --seeds 2 --share .:/here:rw -c true
ends 1 'cannot be :rw' vdtrace --chaos --disk disk.img:rw -c true
ends 1 'add it to the replay line' vdtrace --seeds 2 --rewind 1ms -c true
ends 1 'only one of --seed and --seeds' vdtrace --seeds 2 --seed 1 -c true
ends 1 'breakpoint() needs a single run' vdtrace --seeds 2 -wn 'BEGIN { breakpoint(); }'
ends 1 '--seeds needs a run that ends' vdtrace --seeds 2
ends 1 '--chaos needs a run that ends' vdtrace --chaos -n 'tick-1s { exit(0); }'
ends 1 '--seeds needs the emulator' vdtrace --seeds 2 --engine kvm -c true
for range in 0 5-4 1- -3 1-2-3 x 99999999999999999999; do
    ends 2 'seeds takes a count such as 1000' vdtrace --seeds=$range -c true
done
ends 2 "not 'hold:1:0:5'" vdtrace -x schedule=hold:1:0:5 -n BEGIN
