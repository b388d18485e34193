# engines: emu
# The planted races are found, their two lines are named, and each replay fails alike whatever else is added.
# shellcheck source=tests/e2e/debug/data/common.sh
. "$HERE/../debug/data/common.sh"
cp "$PLANTED" .
mkdir elsewhere

# race NAME CPUS TITLE HELD OTHER: the last two are the comments on the racing lines.
race() {
    status=0
    vdtrace --seeds 1000 --minimize --cpus "$2" --modules planted.ko -c "$(bug "$1")" 2>said || status=$?
    same 125 $status
    has said "^vdtrace: seed [0-9]+ fails: $3" 'needs 1 delay:' "planted.c:($4)\$" ' meanwhile .* writes 0xffff' \
        "planted.c:$(line_of "$5")\$"
    line=$(sed -n 's/^vdtrace: replay: //p' said)
    title=$(sed -n 's/^vdtrace: seed [0-9]* fails: //p' said)
    (cd elsewhere && sh -c "$line --stats" 2>../plain) || true
    has plain "^vdtrace: $title\$"
}

race closed 2 'BUG: kernel NULL pointer dereference' "$(line_of 'the use of the session')" 'the teardown'
race interrupted 1 'WARNING in interrupted' "$(line_of "the thread's flag")" "the handler's flag"
race lost 2 'WARNING in lost' "$(line_of 'the lost update')" 'the update that it undoes'
grep -q '(planted`visitors)' said

digest() {
    sed -n 's/^vdtrace: state digest: //p' "$1"
}
[ -n "$(digest plain)" ]
for more in "-qn 'fbt:planted::, kinst:planted:count_visitor:, sched:::, profile-4999 { @ = count(); }'" '-x jit=off' '-x bootcache=off' \
    "--rewind 1ms -qn 'fbt:planted::entry { @ = count(); }'"; do
    sh -c "$line --stats $more" >/dev/null 2>other || true
    same "$(digest plain)" "$(digest other)"
done

# gdb goes back over the hold, from the report to the store that was lost.
debug "${line#*vdtrace }" continue 'watch visitors' reverse-continue reverse-continue backtrace >said
has said 'Old value = 1' 'visit_later'
