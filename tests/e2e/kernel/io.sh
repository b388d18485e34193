# rig: long
# io and vminfo count what the disk's own statistics do, and name the file behind a page.
truncate -s 4M disk
cat >script <<'END'
set -- $(cat /sys/block/vda/stat)
dd if=/dev/vda of=/dev/null bs=4k count=10 iflag=direct status=none
mke2fs /dev/vda >/dev/null && mount -t ext4 /dev/vda /mnt
dd if=/dev/zero of=/mnt/file bs=4k count=8 conv=fsync status=none
awk -v before="$3" '{ print "disk", $3 - before, $7 }' /sys/block/vda/stat
END
vdtrace -q --disk disk -c sh -n '
    io:::start { sectors[args[0]->b_flags & B_READ] += args[0]->b_bcount / 512; started++; }
    io:::done { finished++; }
    io:::start /args[2]->fi_name == "file"/ { @[args[1]->dev_pathname, args[2]->fi_pathname, args[2]->fi_fs] = sum(args[0]->b_bcount); }
    vminfo:::pgpgin { pages += arg0; }
    END { printf("ours %d %d\nleft %d %d\n", sectors[B_READ], sectors[0], started - finished, pages >= 10); printa("%s %s %s %@d\n", @); }' <script >out
same "$(sed -n 's/^disk //p' out)" "$(sed -n 's/^ours //p' out)"
grep -qx 'left 0 1' out
grep -qx '/dev/vda /mnt/file ext4 32768' out
