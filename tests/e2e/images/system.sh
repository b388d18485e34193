# engines: emu
# sanitized: yes
# An image boots by its own menu, runs commands, and gives its programs' symbols, and it is not changed.
# shellcheck source=tests/e2e/images/data/making
. "$HERE/data/making"
make_system
cp "$BUILD/guests/planted.ko" "root/lib/modules/$release/"
cp "$BUILD/tests/programs/ticker" root/bin/
echo first >root/etc/word
cat >boot/grub/grub.cfg <<END
set default="1>wanted"
set extra=word=expanded
menuentry 'Other' { 
    linux /missing
}
submenu 'More' {
    menuentry 'Wrong' \$menuentry_id_option 'wrong' {
        linux /missing
    }
    menuentry "It's this" \$menuentry_id_option 'wanted' {
        linux /vmlinuz-$release root=/dev/vda2 \$extra \$unset console=tty0
        initrd /initrd.img-$release
    }
}
END
make_image raw
qemu-img convert -c -O qcow2 raw base.qcow2
qemu-img create -q -f qcow2 -b base.qcow2 -F qcow2 image.qcow2
before=$(md5sum ./*.qcow2)

set -- --image image.qcow2 -q
vdtrace "$@" -n 'END {}' -c 'cat /proc/cmdline /etc/word' >said
grep -q 'word=expanded' said
grep -qx first said
same 'first 29999' "$(vdtrace "$@" -wn 'BEGIN { system("cat /etc/word"); printf("%d", $pid); exit(0); }' | xargs)"
same 'fbt planted set_off entry' "$(vdtrace "$@" -ln fbt:planted:set_off:entry | sed 1d | awk '{ print $2, $3, $4, $5 }')"

# The guest never reads the program's symbols or DWARF, which are at the end of its file.
same '1 ticker`tick ticker`main' "$(vdtrace "$@" -n 'pid$target::tick:entry /args[0]->number/ { trace(args[0]->number); ustack(2); exit(0); }' \
    -c ticker | grep -v '^30000 ' | sed 's/+0x.*//' | xargs)"
vdtrace "$@" --stats -n 'END {}' -c 'sh -c "ticker & sleep 0.1"' 2>plain >/dev/null
vdtrace "$@" --stats -n 'syscall::*nanosleep:entry /execname == "ticker"/ { @[ustack()] = count(); }' -c 'sh -c "ticker & sleep 0.1"' 2>traced >stacks
grep -q 'ticker`main' stacks
same "$(grep 'state digest' plain)" "$(grep 'state digest' traced)"

# The same holds for a program that the guest has written itself, and has since dropped from memory.
vdtrace "$@" -n 'syscall::*nanosleep:entry /execname == "copy"/ { ustack(); exit(0); }' \
    -c 'sh -c "cp /bin/ticker /copy; sync; echo 1 >/proc/sys/vm/drop_caches; /copy"' | grep -q 'copy`main'

# A cached boot is the same as a new one.
vdtrace "$@" --stats -x bootcache=off -n 'END {}' -c 'sh -c "ticker & sleep 0.1"' 2>uncached >/dev/null
same "$(grep digest plain)" "$(grep digest uncached)"
vdtrace "$@" --seeds 3 -n 'END {}' -c 'sh -c "echo x >/file"'
same "$before" "$(md5sum ./*.qcow2)"

# A change to a backing file is noticed, and only :rw writes.
echo second >root/etc/word
rm boot/grub/grub.cfg
make_image raw
qemu-img convert -O qcow2 raw base.qcow2
same second "$(vdtrace "$@" -n 'END {}' -c 'cat /etc/word')"
ends 1 'never written' vdtrace --image image.qcow2:rw -n BEGIN
vdtrace --image raw:rw -qn 'END {}' -c 'sh -c "echo third >/etc/word"'
same third "$(vdtrace --image raw -qn 'END {}' -c 'cat /etc/word')"

# Another kernel boots without the image's initramfs. So does a root on a plain disk, which takes commands too.
same third "$(vdtrace --image raw --kernel "$BUILD/kernels/debian-6.12/boot/vmlinuz" -qn 'END {}' -c 'cat /etc/word')"
same third "$(vdtrace --disk raw --root /dev/vda2 -qn 'END {}' -c 'cat /etc/word')"
