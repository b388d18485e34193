# engines: emu
# A script for Solaris runs where it has a meaning, and else is told what Linux has.
ends 1 'exece is a system call of Solaris: Linux has execve' vdtrace -en 'syscall::read:entry, syscall::exece:entry {}'
ends 0 'open64 is a system call of Solaris: Linux has openat' vdtrace -en 'syscall::open*:entry, syscall::open64:entry {}'
ends 0 'rexit is a system call of Solaris: Linux has exit_group' vdtrace -Zen 'syscall::rexit:entry {}'
ends 1 'genunix is a module of Solaris: Linux has vmlinux' vdtrace -en 'fbt:genunix:vfs_read:entry {}'
ends 1 'there is no fsinfo provider: use fbt' vdtrace -en 'BEGIN, fsinfo:::read {}'
ends 1 'there is no plockstat provider' vdtrace -en 'plockstat1000::: {}'
for program in 'uf_entry_t *entry;' 'self uf_entry_t entry;' 'BEGIN { trace((uf_entry_t *)0); }'; do
    ends 1 'unknown type uf_entry_t' vdtrace -en "$program"
done
same "1 x86_64 4096 $(vdtrace -qn 'END {}' -c 'uname -r') 1" "$(vdtrace -c true -qn '
    boolean_t seen;
    sysinfo:genunix::sysexec { seen = B_TRUE; }
    END { printf("%d %s %d %s %d", seen, curcpu->cpu_info.pi_processor_type, `_pagesize, `utsname.release, `ncpus); }')"

# The libraries' names stay free for a script's own use.
same 6 "$(vdtrace -qn 'typedef long boolean_t; BEGIN { TH_ACK = 1; tcp_state_string[0] = 2; errname = 3; trace(TH_ACK + tcp_state_string[0] + errname); exit(0); }')"
