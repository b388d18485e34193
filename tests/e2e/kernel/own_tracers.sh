# Stacks and callers are the same under the guest's own kretprobes, graph tracer and uretprobes as without them.
# engines: emu
deep=$BUILD/tests/programs/deep
offset=$(objdump -dF --disassemble=descend "$deep" | sed -n 's/.*<descend> (File Offset: \(0x[0-9a-f]*\)):$/\1/p')
cat >stacks.d <<'D'
syscall::newfstatat:entry /dirname(copyinstr(arg1)) == "/tracer"/ { tracer = basename(copyinstr(arg1)); }

fbt::read_zero:, fbt::uptime_proc_show:, fbt::proc_reg_read_iter:return /execname == "dd" || execname == "cat"/
{
    printf("%s%s from %a, %d deep:%k", probefunc, probename, caller, stackdepth, stack());
    printf("under %s\n", tracer);
}

syscall::getppid:entry /execname == "deep"/
{
    printf("getppid from %A, %d deep:%k", ucaller, ustackdepth, ustack());
    printf("under %s\n", tracer);
}

/* These are called from the tracers' trampolines. */
fbt::uprobe_notify_resume:entry /execname == "deep"/ { @inside["user", ustack()] = count(); }
kinst::ftrace_return_to_handler:0, kinst::trace_graph_entry:0, kinst::kretprobe_trace_func:0
/execname == "dd"/
{
    @inside[probefunc, stack()] = count();
}

END { printa("inside %s:%kend\n", @inside); }
D
for kernel in "$BUILD/share/vdtrace/guest" "$BUILD/kernels/debian-6.12"; do
    vdtrace -qs stacks.d --kernel "$kernel/boot/vmlinuz" --share "$BUILD/tests/programs:/p" --share "$HERE/data:/data" \
        -c "sh /data/own-tracers /p/deep:$offset" >out
    tr '\n' ' ' <out | sed -E 's/ +/ /g; s/(under [a-z]+|events [a-z]+ [0-9]+|end) /\1\n/g' >lines
    plain=$(sed -n 's/ under none$//p' lines)
    echo "$plain" | grep -q 'read_zeroentry from vmlinux`vfs_read+.*ksys_read.*entry_SYSCALL_64'
    echo "$plain" | grep -q 'getppid from deep`descend+.*descend.*descend.*descend.*main.*_start'
    for tracer in kretprobes both graph uretprobes; do
        grep -q "^events $tracer [1-9]" lines
        same "$plain" "$(sed -n "s/ under $tracer\$//p" lines)"
    done
    for handler in user ftrace_return_to_handler trace_graph_entry kretprobe_trace_func; do
        grep -q "^inside $handler:" lines
    done
    same '' "$(grep ^inside lines | grep -vE '(entry_SYSCALL_64[a-z_]*|`_start)\+0x[0-9a-f]+ end$')"
done
