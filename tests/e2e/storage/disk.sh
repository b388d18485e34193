# rig: long
# Linux's own virtio-blk driver reads and writes two disks. Only the one with :rw changes on the host.
head -c 1048576 /dev/urandom >kept.img
cp kept.img original
truncate -s 1M written.img
vdtrace --disk kept.img --disk written.img:rw -qn 'BEGIN {}' -c 'sh -ec "
    dd if=/dev/vda of=/dev/vdb bs=256k conv=fsync status=none
    echo overwritten | dd of=/dev/vda bs=512 seek=9 conv=sync,fsync status=none
    dd if=/dev/vda bs=512 skip=9 count=1 iflag=direct status=none | head -n 1"'
cmp kept.img original
cmp written.img original
