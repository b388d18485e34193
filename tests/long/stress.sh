# engines: emu
# timeout: 7200
# stress-ng's stressors check their own results on the emulator.
command -v stress-ng >/dev/null || { echo "stress-ng is not installed" >&2 && exit 77; }
stress() {
    vdtrace --host --cpus 2 --memory 1G --exit-status --fail-on-oops -qn 'BEGIN {}' \
        -c "stress-ng --verify --temp-path /tmp $*" >log 2>&1 || { cat log >&2 && exit 1; }
    grep -q 'successful run completed' log
    same '' "$(grep -E ' (fail|error): ' log)"
}
# Each runs through all of its methods.
stress --cpu 1 --cpu-ops 200
stress --vm 2 --vm-bytes 8M --timeout 5
for stressor in atomic bsearch hash heapsort matrix qsort str vecmath wcs zlib \
    brk cache malloc memcpy mincore mmap mprotect mremap msync stack \
    clock clone dup epoll eventfd fork futex get getrandom kill open pipe poll pthread sem sigfpe signal sigsegv \
    sock switch sysinfo timer vfork wait yield; do
    stress "--$stressor" 2 --timeout 1
done
