# engines: emu
# Entries and returns are slices that nest on their thread's track.
vdtrace --format perfetto -qn 'syscall::write:, fbt::vfs_write: /pid == $target/ {}' -c 'echo text' >trace.json
same 'B write B vfs_write E E' "$(jq -r '.traceEvents[] | select(.tid == 1000 and .ph != "M") |
    .ph, (select(.ph == "B") | .name)' trace.json | xargs)"
jq -e '[.traceEvents[] | select(.ph != "M") | .ts] | . == sort' trace.json >/dev/null
