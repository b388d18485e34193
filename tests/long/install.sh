# engines: emu
# timeout: 1800
# A fresh clone builds and installs, and so does its package. Both then work for an ordinary user with the clone gone.
# This installs the package on this machine for a moment, so it runs only as root and when there is none yet.
if [ "$(id -u)" != 0 ] || dpkg -s vdtrace >/dev/null 2>&1; then
    echo "needs root, and vdtrace not installed" >&2
    exit 77
fi
unset MAKEFLAGS BUILD XDG_CACHE_HOME
chmod a+rx .. .
git clone -q "file://$ROOT" clone
make -C clone install PREFIX="$PWD/prefix" >/dev/null
make -C clone deb >/dev/null
trap 'dpkg --purge vdtrace >/dev/null' EXIT
apt-get install -qy ./clone/build/vdtrace_*.deb >/dev/null
rm -rf clone

install -d -o nobody home
for command in "$PWD/prefix/bin/vdtrace" /usr/bin/vdtrace; do
    same 10000 "$(cd home && HOME=$PWD setpriv --reuid nobody --regid nogroup --clear-groups "$command" \
        -qn 'syscall::write:entry /execname == "dd"/ { @ = count(); }' \
        -c 'dd if=/dev/zero of=/dev/null bs=1 count=10000 status=none' | xargs)"
done
