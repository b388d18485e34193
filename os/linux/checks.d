/*
 * What --check-kernel tries, on the workload of guest-images/workload.c. Each comment that starts a line with "need" or
 * "check" heads a D program of its own, in which $1 is its number:
 *
 *     need NAME | OPTION               the kernel has the option if any line of the program compiles
 *     check TITLE | NEEDS | ANSWER     what it prints after "<$1>" must fit the answer, which is a shell pattern
 *     check TITLE | NEEDS | ANSWER | RUN    the same in a run apart, whose name is the workload's argument
 *
 * Runs of white space count as one space, and the count in n[$1] is printed last. This part is compiled before all.
 */
int n[int];
inline int asked = probefunc == "getppid" && execname == "identity";
inline int ours = pid == $target;

/* need types | CONFIG_DEBUG_INFO_BTF, or DWARF */
BEGIN { trace(sizeof (struct task_struct)); }
/* need variables | CONFIG_KALLSYMS_ALL */
BEGIN { trace(&`init_task); }
/* need tracepoints | CONFIG_TRACEPOINTS */
fbt::tracepoint_probe_register:entry {}
/* need branches | CONFIG_JUMP_LABEL */
fbt::jump_label_init:entry {}
/* need metadata | CONFIG_FTRACE_SYSCALLS */
BEGIN { trace(&`__syscall_meta__write); }
/* need unwinder | CONFIG_UNWINDER_ORC or CONFIG_UNWINDER_FRAME_POINTER */
fbt::unwind_dump:entry {}
fbt::unwind_init:entry {}
fbt::update_stack_state:entry {}
/* need filters | CONFIG_SECCOMP_FILTER */
fbt::seccomp_check_filter:entry {}
/* need threads | CONFIG_FUTEX */
fbt::do_futex:entry {}
/* need users | CONFIG_MULTIUSER */
fbt::groups_alloc:entry {}
fbt::set_current_groups:entry {}
/* need smp | CONFIG_SMP */
fbt::native_smp_prepare_cpus:entry {}
/* need unlocks | CONFIG_PREEMPTION or CONFIG_DEBUG_SPINLOCK */
fbt::_raw_spin_unlock:entry {}
/* need batches | CONFIG_AIO */
fbt::exit_aio:entry {}
/* need disk | CONFIG_VIRTIO_PCI and CONFIG_VIRTIO_BLK */
fbt::virtio_pci_probe:entry, fbt::virtblk_probe:entry {}
/* need advice | CONFIG_ADVISE_SYSCALLS */
fbt::do_madvise:entry {}
/* need module | CONFIG_VIRTIO_BLK=m and CONFIG_MODULE_UNLOAD */
fbt:virtio_blk:virtblk_probe:entry, fbt::module_refcount:entry {}
/* need inet | CONFIG_INET */
fbt::tcp_v4_connect:entry {}
/* need ipv6 | CONFIG_IPV6=y */
fbt:vmlinux:tcp_v6_connect:entry {}
/* need namespaces | CONFIG_NET_NS */
fbt::cleanup_net:entry {}
/* need sysrq | CONFIG_MAGIC_SYSRQ */
fbt::write_sysrq_trigger:entry {}

/* check syscall:::entry | types | 1 2 3 */
syscall::write:entry /execname == "calls"/ { printf("<%d>%d", $1, arg2); }
/* check syscall:::return, errno | types | 1 0 2 0 3 0 -1 9 */
syscall::write:return, syscall::close:return /execname == "calls"/ { printf("<%d>%d %d", $1, arg0, errno); }
/* check syscall args[] | types variables metadata | a ab abc */
syscall::write:entry /execname == "calls"/ { printf("<%d>%s", $1, copyinstr((uintptr_t)args[1], args[2])); }
/* check syscallargs | types variables metadata | ?</dev/null>, "a", 1 * "abc", 3 */
syscall::write:entry /execname == "calls"/ { printf("<%d>%s", $1, syscallargs); }
/* check syscall, refused by seccomp | types filters | entry 0 return 18 */
syscall::getpgid: /execname == "filter"/ { printf("<%d>%s %d", $1, probename, errno); }
/* check syscall, all at once | types | prctl write write write write write write close close prctl | gates */
syscall::: /execname == "calls"/ { printf("<%d>%s", $1, probefunc); }
/* check sdt:::sys_enter, sys_exit | types variables tracepoints filters | 0 1 1 1 2 1 3 3 -9 157 -18 | gates */
sdt:::sys_enter, sdt:::sys_exit /execname == "calls" || execname == "filter" && args[0]->orig_ax == 121/
{ printf("<%d>%d", $1, args[1]); }

/* check fbt:::entry, args[] | types | 1 2 3 */
fbt::write_null:entry /execname == "calls"/ { printf("<%d>%d", $1, args[2]); }
/* check fbt:::return | types | 1 2 3 */
fbt::write_null:return /execname == "calls"/ { printf("<%d>%d", $1, args[1]); }
/* check fbt, a return for each entry | types | 1 0 */
fbt::vfs_*:entry, fbt::shmem_*:entry /ours/ { entered++; open++; }
fbt::vfs_*:return, fbt::shmem_*:return /ours/ { open--; }
END { printf("<%d>%d %d", $1, entered > 0, open); }
/* check fbt in a module that loads | types module disk | virtblk_remove virtblk_probe */
fbt:virtio_blk:virtblk_probe:entry, fbt:virtio_blk:virtblk_remove:entry { printf("<%d>%s", $1, probefunc); }
/* check kinst | types | 3 */
kinst::write_null:0 /execname == "calls"/ { n[$1]++; }
/* check sdt | types variables tracepoints branches | 10 1000 1 1000 15 1000 */
sdt:::signal_generate /execname == "signals"/ { printf("<%d>%d %d", $1, args[0], args[2]->pid); }
/* check rawtp, sdt:SUBSYSTEM::NAME | types variables tracepoints branches | 6 */
rawtp:signal::signal_generate, sdt:signal::signal_generate /execname == "signals" && args[2]->pid == pid/ { n[$1]++; }
/* check profile | types | [1-9]* */
profile-997 /execname == "spin" && arg1 != 0/ { n[$1]++; }
/* check tick | | [1-9]* */
tick-10ms { n[$1]++; }

/* check proc:::create | types | 1000 */
proc:::create /execname == "fork"/ { printf("<%d>%d", $1, args[0]->pr_ppid); }
/* check proc:::start | types | 1000 */
proc:::start /execname == "fork"/ { printf("<%d>%d", $1, ppid); }
/* check proc:::lwp-create, lwp-start, lwp-exit | types threads | lwp-create lwp-start lwp-exit */
proc:::lwp-* /execname == "thread"/ { printf("<%d>%s", $1, probename); }
/* check proc:::exec | types | /missing /bin/true */
proc:::exec /execname == "fork"/ { printf("<%d>%s", $1, stringof(args[0])); }
/* check proc:::exec-failure | types | 2 */
proc:::exec-failure /execname == "fork"/ { printf("<%d>%d", $1, args[0]); }
/* check proc:::exec-success | types | 1 */
proc:::exec-success /execname == "true"/ { n[$1]++; }
/* check proc:::exit | types | 1 */
proc:::exit /execname == "true"/ { printf("<%d>%d", $1, args[0]); }
/* check proc:::signal-send, signal-discard | types variables tracepoints branches | *send 10 *discard 1 *send 15 */
proc:::signal-send, proc:::signal-discard /execname == "signals"/ { printf("<%d>%s %d", $1, probename, args[2]); }
/* check proc:::signal-handle | types variables tracepoints branches | 10 */
proc:::signal-handle /execname == "signals"/ { printf("<%d>%d", $1, args[0]); }
/* check proc:::signal-clear | types | 15 */
proc:::signal-clear /execname == "signals"/ { printf("<%d>%d", $1, args[0]); }

/* check sched:::sleep | types | 3 */
sched:::sleep /threadname == "sleep" && uregs[R_ORIG_RAX] == 230/ { n[$1]++; }
/* check sched:::off-cpu, on-cpu | types | off-cpu on-cpu off-cpu on-cpu off-cpu*on-cpu */
sched:::off-cpu, sched:::on-cpu /threadname == "sleep"/ { printf("<%d>%s", $1, probename); }
/* check sched:::preempt | types threads | [1-9]* */
sched:::preempt /execname == "spin"/ { n[$1]++; }
/* check sched:::wakeup | types variables tracepoints branches | [3-9] */
sched:::wakeup /args[1]->pr_fname == "sleep"/ { n[$1]++; }
/* check sched:::enqueue | types smp | [1-9] */
sched:::enqueue /args[1]->pr_fname == "sleep" && args[2]->cpu_id >= 0/ { n[$1]++; }
/* check sched:::dequeue | types | [1-9] */
sched:::dequeue /args[1]->pr_fname == "sleep"/ { n[$1]++; }
/* check sched:::tick | types | [1-9]* */
sched:::tick /args[1]->pr_fname == "spin"/ { n[$1]++; }
/* check sched:::surrender | types threads | [1-9]* */
sched:::surrender /args[1]->pr_fname == "spin"/ { n[$1]++; }
/* check sched:::remain-cpu | types | [1-9]* */
sched:::remain-cpu { n[$1]++; }
/* check sched:::change-pri | types | 19 18 18 19 */
sched:::change-pri /execname == "nice"/ { printf("<%d>%d %d", $1, args[0]->pr_pri, args[2]); }

/* check io:::start, bufinfo_t | types disk | 8192 16 1 */
io:::start /execname == "disk-write"/
{ printf("<%d>%d %d %d", $1, args[0]->b_bcount, args[0]->b_blkno, !!(args[0]->b_flags & B_WRITE)); }
/* check io:::done, devinfo_t | types disk | 8192 0 vda /dev/vda */
io:::done /args[0]->b_flags & B_WRITE && args[0]->b_blkno == 16/
{ printf("<%d>%d %d %s %s", $1, args[0]->b_bcount, args[1]->dev_minor, args[1]->dev_statname, args[1]->dev_pathname); }
/* check fileinfo_t of a bio | types disk advice | 1 <none> <none> -1 */
io:::start /execname == "disk-read"/
{ printf("<%d>%d %s %s %d", $1, !!(args[0]->b_flags & B_PAGEIO), args[2]->fi_pathname, args[2]->fi_fs, args[2]->fi_offset); }
/* check io:::wait-start, wait-done | types disk advice batches | wait-start 1024 4096 wait-done 1024 4096 */
io:::wait-* /execname == "disk-wait"/ { printf("<%d>%s %d %d", $1, probename, args[0]->b_blkno, args[0]->b_bcount); }
/* check vminfo:::as_fault | types | 16 */
vminfo:::as_fault /execname == "faults"/ { n[$1] += arg0; }
/* check vminfo:::zfod | types | 16 */
vminfo:::zfod /execname == "faults"/ { n[$1] += arg0; }
/* check vminfo:::cow_fault | types | 1[6-9] */
vminfo:::cow_fault /execname == "copies"/ { n[$1] += arg0; }
/* check vminfo:::maj_fault | types disk | 1 */
vminfo:::maj_fault /execname == "disk-read"/ { n[$1] += arg0; }
/* check vminfo:::fspgin | types disk advice | 1 */
vminfo:::fspgin /execname == "disk-read"/ { n[$1] += arg0; }
/* check vminfo:::pgpgin, pgpgout | types disk advice | pgpgout 2 pgpgin 1 */
vminfo:::pgpg* /execname == "disk-read" || execname == "disk-write"/ { printf("<%d>%s %d", $1, probename, arg0); }

/* check sysinfo:::syswrite, writech | types | syswrite 1 writech 1 syswrite 1 writech 2 syswrite 1 writech 3 */
sysinfo:::syswrite, sysinfo:::writech /execname == "calls"/ { printf("<%d>%s %d", $1, probename, arg0); }
/* check sysinfo:::sysfork, sysexec | types | sysfork sysexec sysexec */
sysinfo:::sysfork, sysinfo:::sysexec /execname == "fork" || execname == "true"/ { printf("<%d>%s", $1, probename); }
/* check sysinfo:::pswitch, inv_swtch | types | [3-9] */
sysinfo:::pswitch /threadname == "sleep"/ { n[$1] += arg0; }
sysinfo:::inv_swtch /threadname == "sleep"/ { n[$1] -= arg0; }

/* check ip, IPv4 | types inet | send lo 127.0.0.1 108 64 receive lo 127.0.0.1 108 64 */
ip::: /args[4]->ipv4_protocol == IPPROTO_UDP/
{ printf("<%d>%s %s %s %d %d", $1, probename, args[3]->if_name, args[2]->ip_daddr, args[2]->ip_plength, args[4]->ipv4_ttl); }
/* check ip, IPv6 | types inet ipv6 | send lo ::1 108 64 receive lo ::1 108 64 */
ip::: /args[5]->ipv6_nexthdr == IPPROTO_UDP/
{ printf("<%d>%s %s %s %d %d", $1, probename, args[3]->if_name, args[2]->ip_daddr, args[2]->ip_plength, args[5]->ipv6_hlim); }
/* check udp, IPv4 | types inet | send 4000 108 127.0.0.1 receive 4000 108 127.0.0.1 */
udp::: /args[2]->ip_ver == 4/ { printf("<%d>%s %d %d %s", $1, probename, args[4]->udp_dport, args[4]->udp_length, args[3]->udps_laddr); }
/* check udp, IPv6 | types inet ipv6 | send 4000 108 ::1 receive 4000 108 ::1 */
udp::: /args[2]->ip_ver == 6/ { printf("<%d>%s %d %d %s", $1, probename, args[4]->udp_dport, args[4]->udp_length, args[3]->udps_laddr); }
/* check tcp:::send, receive, IPv4 | types inet | send 1000 4000 0 receive 1000 4000 0 */
tcp:::send, tcp:::receive /args[2]->ip_ver == 4 && (this->size = args[2]->ip_plength - args[4]->tcp_offset)/
{ printf("<%d>%s %d %d %d", $1, probename, this->size, probename == "send" ? args[3]->tcps_rport : args[3]->tcps_lport, args[3]->tcps_state); }
/* check tcp:::send, receive, IPv6 | types inet ipv6 | send 1000 ::1 receive 1000 ::1 */
tcp:::send, tcp:::receive /args[2]->ip_ver == 6 && (this->size = args[2]->ip_plength - args[4]->tcp_offset)/
{ printf("<%d>%s %d %s", $1, probename, this->size, args[3]->tcps_raddr); }
/* check tcp:::connect-*, accept-*, IPv4 | types inet | connect-request connect-established accept-established connect-request accept-refused connect-refused */
tcp:::connect-*, tcp:::accept-* /args[2]->ip_ver == 4/ { printf("<%d>%s", $1, probename); }
/* check tcp:::connect-*, accept-*, IPv6 | types inet ipv6 | connect-request connect-established accept-established connect-request accept-refused connect-refused */
tcp:::connect-*, tcp:::accept-* /args[2]->ip_ver == 6/ { printf("<%d>%s", $1, probename); }
/* check tcp:::state-change | types inet | state-closed state-syn-sent state-syn-sent state-closed */
tcp:::state-change /args[3]->tcps_rport == 4001 && args[3]->tcps_raddr == "127.0.0.1"/
{ printf("<%d>%s %s", $1, tcp_state_string[args[5]->tcps_state], tcp_state_string[args[3]->tcps_state]); }
/* check mib | types variables smp inet namespaces | tcpActiveOpens tcpPassiveOpens tcpActiveOpens tcpAttemptFails udpOutDatagrams udpInDatagrams */
mib:::tcp*Opens, mib:::tcpAttemptFails, mib:::udp*Datagrams /execname == "ipv4"/ { printf("<%d>%s", $1, probename); }
/* check a socket in fds[] | types inet | socket:* TCP 127.0.0.1:*->127.0.0.1:4000 */
syscall::sendto:entry /execname == "ipv4" && arg0 == 20/ { printf("<%d>%s", $1, fds[arg0].fi_pathname); }

/* check lockstat:::adaptive-acquire, mutex_owner() | types | 1 1 1 */
lockstat:::adaptive-acquire /execname == "locks" && args[0] == &getf(7)->f_pos_lock/
{ printf("<%d>%d", $1, mutex_owner(args[0]) == curthread); }
/* check lockstat:::adaptive-release | types | 3 */
lockstat:::adaptive-release /execname == "locks" && args[0] == &getf(7)->f_pos_lock/ { n[$1]++; }
/* check lockstat:::rw-acquire, rw_write_held() | types | 1 1 1 */
lockstat:::rw-acquire /execname == "locks" && args[0] == &getf(7)->f_inode->i_rwsem/
{ printf("<%d>%d", $1, args[1] == RW_WRITER && rw_write_held(args[0])); }
/* check lockstat:::rw-release | types unlocks | 3 */
lockstat:::rw-release /execname == "locks" && args[0] == &getf(7)->f_inode->i_rwsem/ { n[$1]++; }
/* check lockstat:::spin-acquire | types smp | [3-9] */
lockstat:::spin-acquire /execname == "locks" && args[0] == &curthread->pi_lock/ { n[$1]++; }
/* check lockstat:::spin-release | types smp unlocks | [3-9] */
lockstat:::spin-release /execname == "locks" && args[0] == &curthread->pi_lock/ { n[$1]++; }

/* check pid:::entry, copyinstr() | types | 41 known text */
pid$target:a.out:inner:entry { printf("<%d>%d %s", $1, arg0, copyinstr(arg1)); }
/* check pid:::return | types | 42 */
pid$target:a.out:inner:return { printf("<%d>%d", $1, arg1); }
/* check USDT | types | 41 */
known$target:::passed { printf("<%d>%d", $1, arg0); }
/* check ustack() | types | *`inner *`outer+* *`__libc_start_* */
pid$target:a.out:inner:entry { printf("<%d>", $1); ustack(); }

/* check pid, tid, ppid | types | 1000 1000 1 */
syscall::getppid:entry /asked/ { printf("<%d>%d %d %d", $1, pid, tid, ppid); }
/* check uid, gid | types users | 100 200 */
syscall::getppid:entry /asked/ { printf("<%d>%d %d", $1, uid, gid); }
/* check curthread, threadname | types | 1000 identity */
syscall::getppid:entry /asked/ { printf("<%d>%d %s", $1, curthread->pid, threadname); }
/* check execargs, psargc() | types | /bin/workload main 2 */
syscall::getppid:entry /asked/ { printf("<%d>%s %d", $1, execargs, psargc(curthread)); }
/* check cwd, root | types | /tmp/known / */
syscall::getppid:entry /asked/ { printf("<%d>%s %s", $1, cwd, root); }
/* check d_path(), dentry_path() | types | /tmp/known/file /tmp/known/file */
syscall::getppid:entry /asked/ { printf("<%d>%s %s", $1, d_path(&getf(7)->f_path), dentry_path(getf(7)->f_path.dentry)); }
/* check progenyof() | types | 1 0 */
syscall::getpgid:entry /execname == "filter"/ { printf("<%d>%d %d", $1, progenyof($target), progenyof(2)); }
/* check self-> | types | 0 5 */
syscall::getppid:entry /asked/ { self->known = 5; }
syscall::getpgid:entry, syscall::getsid:entry /execname == "filter" || execname == "raise"/ { printf("<%d>%d", $1, self->known); }
/* check vtimestamp | types | 1 */
syscall::clock_nanosleep:entry /execname == "sleep"/ { self->ran = vtimestamp; self->began = timestamp; }
syscall::clock_nanosleep:return /self->ran/
{ n[$1] |= vtimestamp > self->ran && vtimestamp - self->ran + 5000000 < timestamp - self->began; }
/* check uregs[] | types | 110 */
syscall::getppid:entry /asked/ { printf("<%d>%d", $1, uregs[R_ORIG_RAX]); }
/* check stack(), caller | types unwinder | *sys_write+* *`entry_SYSCALL_64* 1 */
fbt::write_null:entry /execname == "calls" && arg2 == 1/ { printf("<%d>", $1); stack(); printf("%d", caller != 0); }
/* check stack() through an interrupt | types unwinder | *`asm_sysvec_* *`do_idle* */
/* The first CPU's idle thread may take its first interrupt on the way from the boot to its loop. */
fbt::hrtimer_interrupt:entry /pid == 0 && idled++ < 2/ { printf("<%d>", $1); stack(); }
/* check a kernel variable | types variables | swapper* 1 */
BEGIN { printf("<%d>%s %d", $1, `init_task.comm, `jiffies_64 >= 4294000000 && `jiffies_64 < 4300000000); }
/* check a per-CPU variable | types variables smp | 1 */
syscall::getppid:entry /asked/ { printf("<%d>%d", $1, ((struct rq *)&`runqueues)->curr == curthread); }
/* check a module's variable | types variables module disk | 1 */
io:::start /execname == "disk-write"/ { printf("<%d>%d", $1, virtio_blk`major == args[1]->dev_major); }
/* check raise() | types | 1 */
syscall::getsid:entry /execname == "raise"/ { raise(SIGUSR2); }
syscall::getppid:entry /execname == "raise"/ { n[$1]++; }

/* check psinfo_t | types users | 1000 1 1000 1000 100 101 200 201 1 identity 2 2 */
syscall::getppid:entry /asked/
{
    this->ps = xlate <psinfo_t> (curthread);
    printf("<%d>%d %d %d %d %d %d %d %d %d %s %d %d", $1, this->ps.pr_pid, this->ps.pr_ppid, this->ps.pr_pgid,
        this->ps.pr_sid, this->ps.pr_uid, this->ps.pr_euid, this->ps.pr_gid, this->ps.pr_egid, this->ps.pr_nlwp,
        this->ps.pr_fname, this->ps.pr_argc, this->ps.pr_dmodel);
}
/* check lwpsinfo_t | types smp | 1000 O 110 19 TS 1 */
syscall::getppid:entry /asked/
{
    printf("<%d>%d %c %d %d %s %d", $1, curlwpsinfo->pr_lwpid, curlwpsinfo->pr_sname, curlwpsinfo->pr_syscall,
        curlwpsinfo->pr_pri, curlwpsinfo->pr_clname, curlwpsinfo->pr_onpro == curcpu->cpu_id);
}
/* check fds[], fileinfo_t | types | file /tmp/known 5 rootfs / 2 */
syscall::getppid:entry /asked/
{
    printf("<%d>%s %s %d %s %s %d", $1, fds[7].fi_name, fds[7].fi_dirname, fds[7].fi_offset, fds[7].fi_fs,
        fds[7].fi_mount, fds[7].fi_oflags & O_ACCMODE);
}

/* check PANIC | sysrq | kernel panic: sysrq triggered crash | panic */
PANIC { printf("<%d>%s", $1, stringof(args[0])); }
/* check a hung guest | types variables unwinder | the guest is hung in *pause* | hang */
PANIC { printf("<%d>%s", $1, stringof(args[0])); }
