# engines: emu
# Entries and returns are slices that nest on their thread's track.
vdtrace --format perfetto -qn 'syscall::write:, fbt::vfs_write: /pid == $target/ {}' -c 'echo text' >trace.json
same 'B write B vfs_write E E' "$(jq -r '.traceEvents[] | select(.tid == 1000 and .ph != "M") |
    .ph, (select(.ph == "B") | .name)' trace.json | xargs)"
jq -e '[.traceEvents[] | select(.ph != "M" and .ph != "X") | .ts] | . == sort' trace.json >/dev/null

# Each CPU has a track, on which a thread's slices do not overlap, and add up to its time on the CPU.
vdtrace --format perfetto --cpus 2 -c 'sh -c "timeout 1 yes >/dev/null & sleep 0.1; timeout 1 yes >/dev/null; wait"' -qn '
    proc:::exit /execname == "yes"/ { @[tid] = sum(curthread->se.sum_exec_runtime / 1000); }' >trace.json 2>/dev/null
same 'CPU 0 CPU 1' "$(jq -r '.traceEvents[] | select(.name == "thread_name") | .args.name' trace.json | grep ^CPU | sort | xargs)"
same 'true true true' "$(jq '[.traceEvents[] | select(.ph == "X")] as $slices |
    ($slices | group_by(.tid) | all(. as $s | all(range(1; length); $s[. - 1].ts + $s[. - 1].dur <= $s[.].ts + 0.001))),
    (.aggregations[] | .keys[0] as $tid | ([$slices[] | select(.args.tid == $tid) | .dur] | add) / .value | . > 0.99 and . < 1.01)' trace.json | xargs)"
