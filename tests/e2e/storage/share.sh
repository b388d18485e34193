# Linux's own virtio-fs client reads one share and changes another, and the host sees just that.
mkdir -p in/sub out
head -c 1500000 /dev/urandom >in/sub/big
echo outside >secret
ln -s ../secret in/escape
mkfifo in/fifo
cat >in/script <<'END'
cd /out
ls /in
cat /in/escape /in/../secret 2>/dev/null || echo no escape
mount -o remount,rw /in && touch /in/new 2>/dev/null || echo still read-only
cp /in/sub/big copy && ln copy link && mkdir -p a/b && mv copy a/b && mv a c && ln -s c/b/copy symlink
cmp symlink link && rm link
echo one >log && echo two >>log && chmod 4750 log && stat -c %a log
mknod null c 1 3 2>/dev/null || echo no device
exec 3<>gone && rm gone && echo still there >&3 && cat /proc/self/fd/3
touch -d @1000000000 old
END
vdtrace --share in:/in --share out:/out:rw -c 'sh /in/script' -qn 'BEGIN {}'
cmp in/sub/big out/c/b/copy
cat out/log
stat -c '%a %n' out/log
stat -c '%Y %n' out/old
find in out | LC_ALL=C sort | xargs
