# engines: emu
# A root disk and an initrd of the user's boot with no agent of ours left running, and are traced.
mkdir -p root/bin root/sbin root/dev
cp "$BUILD/share/vdtrace/guest/busybox" root/bin/
printf '#!/bin/busybox sh\necho written >/file\n/bin/busybox sync\n/bin/busybox dd if=/file of=/copy bs=1\n/bin/busybox reboot -f\n' >root/sbin/init
chmod +x root/sbin/init
PATH=$PATH:/usr/sbin:/sbin mke2fs -q -t ext4 -d root disk 16M >/dev/null
program='syscall::write:entry /arg2 == 1/ { @ = count(); } END { printa("%@d", @); }'

before=$(sha256sum disk)
same 8 "$(vdtrace -qn "$program" --disk disk --root /dev/vda)"
same "$before" "$(sha256sum disk)"
ends 1 'has no device /dev/vdb' vdtrace -qn "$program" --disk disk --root /dev/vdb

(cd root && ln -s sbin/init init && find . | cpio --quiet -o -H newc | gzip) >initrd
same 8 "$(vdtrace -qn "$program" --initrd initrd)"

# What such a system has not synced when tracing ends is flushed through SysRq, on a quiet console too.
cat >root/sbin/init <<'END'
#!/bin/busybox sh
/bin/busybox mount -t proc proc /dev
[ "$word" != deaf ] || echo 0 >/dev/sys/kernel/sysrq
echo "$word" >/file
/bin/busybox sleep 1000
END
PATH=$PATH:/usr/sbin:/sbin
mke2fs -qF -t ext4 -d root disk 16M >/dev/null
set -- -qn 'syscall::*nanosleep:entry { exit(0); }' --disk disk:rw --root /dev/vda
vdtrace "$@" --append 'quiet word=kept'
same kept "$(debugfs -R 'cat file' disk 2>/dev/null)"
ends 0 'does not answer SysRq' vdtrace "$@" --append word=deaf
