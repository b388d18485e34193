# engines: emu
# Under memory pressure with a swap device, vminfo adds up to the guest's /proc/vmstat.
truncate -s 200M swap.img
cat >guest <<'END'
mkswap /dev/vda >/dev/null
swapon /dev/vda
mkdir /big
mount -t tmpfs -o size=200m none /big
for i in $(seq 80); do cat /bin/busybox; done >/big/file
cat /big/file >/dev/null
rm /big/file
swapoff /dev/vda
sleep 2
cat /proc/vmstat
END
for kernel in ${KERNELS:-$BUILD/share/vdtrace/guest $BUILD/kernels/debian-newest}; do
    vdtrace --kernel "$kernel/boot/vmlinuz" --memory 192m --disk swap.img --share .:/here -c 'sh -e /here/guest' -qn '
        vminfo:::anonpg*, vminfo:::pgrrun, vminfo:::scan, vminfo:::*free { @[probename] = sum(arg0); }
        END { printa("%s %@d\n", @); }' >counts
    same "$kernel 0 0 0 0 0 0 swapped" "$kernel $(awk '{ n[$1] = $2 } END {
        print n["anonpgin"] - n["pswpin"], n["anonpgout"] - n["pswpout"], n["pgrrun"] - n["pageoutrun"],
            n["scan"] - n["pgscan_anon"] - n["pgscan_file"], n["anonfree"] - n["pgsteal_anon"],
            n["dfree"] - n["pgsteal_anon"] - n["pgsteal_file"], n["pswpin"] ? "swapped" : "no swapping" }' counts)"
done
