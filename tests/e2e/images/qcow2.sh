# sanitized: yes
# engines: emu
# --disk reads what QEMU's tools write, and an image cannot name its way to another of the host's files.
mkdir images images/below
head -c 3000000 /dev/urandom >raw
truncate -s 4M raw
echo secret >secret
cd images || exit
cp ../raw below/base.raw

# reads FILE: the guest sees the same as qemu-img does, and may write.
reads() {
    qemu-img convert -O raw "$1" ../expected
    same "$(md5sum <../expected)" "$(vdtrace --disk "$1" -qn 'END {}' -c 'sh -c "md5sum </dev/vda; echo x >/dev/vda; sync"')"
}

qemu-img convert -c -O qcow2 -o compression_type=zstd ../raw zstd.qcow2
qemu-img create -q -f qcow2 -o compat=0.10 -b below/base.raw -F raw middle.qcow2
qemu-io -c 'write -P 7 1M 100k' middle.qcow2 >/dev/null
qemu-img create -q -f qcow2 -b middle.qcow2 -F qcow2 'top, "quoted".qcow2' 5M
before=$(md5sum ./*.qcow2 below/*)
reads zstd.qcow2
reads 'top, "quoted".qcow2'
same "$before" "$(md5sum ./*.qcow2 below/*)"

# refused BACKING-FILE MESSAGE
refused() {
    qemu-img create -q -f qcow2 -u -b "$1" -F "${3:-raw}" bad.qcow2 1M
    ends 1 "$2" vdtrace --disk bad.qcow2 -n BEGIN
}

ln -s ../secret link
refused ../secret 'outside its folder'
refused "$PWD/../secret" 'outside its folder'
refused link 'outside its folder'
refused 'json:{"driver":"file","filename":"../secret"}' 'cannot be found'
refused ./bad.qcow2 'more than 15 backing files' qcow2
refused zstd.qcow2 'has the format vmdk' vmdk
qemu-img create -q -f qcow2 -o data_file=data.raw split.qcow2 1M
ends 1 'keeps its data in another file' vdtrace --disk split.qcow2 -n BEGIN
head -c 200 zstd.qcow2 >cut.qcow2
printf '\377\377' | dd of=cut.qcow2 bs=1 seek=22 conv=notrunc status=none
ends 1 'cannot read the qcow2 image cut.qcow2' vdtrace --disk cut.qcow2 -n BEGIN
ends 1 'turn the raw disk' vdtrace --disk below/base.raw:rw -qn 'END {}' -c 'sh -c "printf \"QFI\\373\" >/dev/vda; sync"'
cmp ../raw below/base.raw
