# rig: long
# Our counts of functions and tracepoints are those of the guest's own ftrace, in the same run.
functions='vfs_statx path_lookupat handle_mm_fault iterate_dir dput proc_sys_lookup do_exit'
probes=$(for name in $functions; do printf 'fbt::%s:entry,' "$name"; done)
vdtrace -q --share "$HERE/data:/data" -c "sh /data/ftrace $functions" -n "${probes%,}"' { @[pid, probefunc] = count(); }
    sdt:::sched_process_exec, sdt:::kmalloc, sdt:::page_fault_user { @[pid, probename] = count(); }
    END { printa("ours %d %s %@d\n", @); }' >out
sed -n 's/^ftrace //p' out | sort >theirs
[ "$(wc -l <theirs)" -ge 9 ]
same "$(cat theirs)" "$(sed -n "s/^ours $(sed -n 's/^pid //p' out) //p" out | sort)"
