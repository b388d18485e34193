# engines: emu
[ "$(vdtrace -l -n fbt:vmlinux::entry | wc -l)" -gt 40000 ]
vdtrace -lv -n fbt::vfs_write:entry >listing
grep -q 'args\[0\]: struct file \*' listing
vdtrace -lv -n sdt:::sched_switch >listing
grep -q 'sched *sched_switch' listing
grep -q 'args\[2\]: struct task_struct \*' listing
vdtrace -lv -n io:::start | grep -q 'args\[0\]: bufinfo_t \*'
vdtrace -l -n 'fbt:dummy::entry' | grep -q dummy_xmit
ends 1 'vfs_write' vdtrace -n fbt::vfs_wrote:entry

# Every function can be decoded to its last return.
vdtrace -qn 'fbt:vmlinux::return { n++; }' -c true 2>said
same '' "$(cat said)"
