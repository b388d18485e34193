# rig: long
# args[] gives what the caller passed, in general, vector and x87 registers and on the stack, and what it got back.
vdtrace --share "$BUILD/tests/programs:/programs" -c /programs/signatures -s "$BUILD/tests/programs/signatures.d" \
    -o ours >theirs
test "$(wc -l <theirs)" -gt 500
grep . ours | diff theirs - >&2
