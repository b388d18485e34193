# engines: emu
# A damaged or unusable cache costs a fresh boot and no more. Seeds and commands share one entry.
export XDG_CACHE_HOME="$PWD/cache"
run() {
    vdtrace -q --stats --console-log log -c true -n 'syscall:::entry { @ = count(); }' 2>&1
    cat log
}
run >expected
grep -q 'Linux version' expected
entry=$(echo cache/vdtrace/boot-*)
before=$(stat -c '%i %s' "$entry")
run | cmp expected -
vdtrace -q --seed 7 -c 'echo other' -n 'BEGIN {}' >/dev/null
same "$before" "$(stat -c '%i %s' cache/vdtrace/boot-*)"

for file in cache/vdtrace/*; do
    size=$(stat -c %s "$file")
    yes | head -c $((size / 4)) | dd of="$file" bs=1M seek=$((size / 4)) oflag=seek_bytes conv=notrunc status=none
done
run | cmp expected -
truncate -s 1M "$entry"
run | cmp expected -
same "${before#* }" "$(stat -c %s "$entry")"

rm -r cache
touch cache
run | cmp expected -
