# engines: emu
# An initrd is loaded piece by piece, and arrives whole.
mkdir root
cp "$BUILD/share/vdtrace/guest/busybox" root/
seq 5000000 >root/numbers
printf '#!/busybox sh\n/busybox md5sum /numbers\n/busybox poweroff -f\n' >root/init
chmod +x root/init
(cd root && find . | cpio --quiet -o -H newc) >initrd
vdtrace --initrd initrd --console-log log -qn 'END {}'
grep -q "$(md5sum <root/numbers | cut -d ' ' -f 1)" log
