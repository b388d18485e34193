# engines: emu
# timeout: 1800
# 200 runs, two at a time on one cache that starts empty, give one output.
export XDG_CACHE_HOME="$PWD/cache"
cat >trace.d <<'END'
syscall:::entry { printf("%d %d %s\n", timestamp, pid, probefunc); @[execname] = count(); }
END
seq 200 | xargs -P 2 -n 1 sh -c 'vdtrace -q --stats -s trace.d -c "sh -c \"ls /bin | sort -r | wc\"" >"run$0" 2>&1'
[ "$(wc -l <run1)" -gt 100 ]
same 200 "$(sha256sum run* | cut -d' ' -f1 | uniq -c | awk '{ print $1 }')"
