# rig: long
# On either engine, exit() leaves nothing in the guest's cache, with a busy command on another CPU too.
dd if=/dev/zero of=disk bs=64k count=16 2>/dev/null
vdtrace --cpus 2 --disk disk:rw -qn 'syscall::uname:return /execname == "uname"/ { exit(0); }' \
    -c 'sh -c "exec 3>/dev/vda; echo kept >&3; uname; while :; do :; done"' >out
same kept "$(head -n 1 disk)"
