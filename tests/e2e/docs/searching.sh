# engines: emu
# The page's commands run, and find what it shows.
run-page "$ROOT/docs/searching.md" 2>said
plain() {
    sed -E 's/\+0x[0-9a-f]+|0xffff[0-9a-f]{12}|(seed|timestamp|pid|for) [0-9.]+( [mu]s)?//g; s/^ +//' "$@"
}
sed -n '/^## A race/,/^## Seeds/p' "$ROOT/docs/searching.md" | grep '^    .*\(planted`\|fails:\|held\)' | plain >shown
[ "$(wc -l <shown)" -ge 5 ]
plain said >printed
same '' "$(grep -vxFf printed shown)"
grep -q 'fails: BUG: kernel NULL pointer dereference in close_mailbox' said
same 2 "$(grep -c 'fails: WARNING in lost' said)"

# The recipe for git bisect tells a failure from a commit that cannot be judged.
sed -n '/^```text/,/^```$/p' "$ROOT/docs/searching.md" | sed '1d; $d; s/--kernel \. //; s/--seeds 2000/--seeds 2/; s/^make .* ||/true ||/' >judge
ends 125 '' sh judge
mkdir stage
for status in 0 1; do
    printf '#!/bin/sh\nexit %s\n' $((status * 125)) >stage/test
    chmod +x stage/test
    ends $status '' sh judge
done
