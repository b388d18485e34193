# engines: emu
# A procfs and a device inside a share are out of the guest's reach. Both are mounted in namespaces of the test's own.
mkdir -p share/proc
touch share/null share/plain
if ! unshare -rmpf mount -t proc proc share/proc; then
    echo "this host allows no user namespace that can mount a procfs" >&2
    exit 77
fi
unshare -rmpf sh -eu <<'END'
mount -t proc proc share/proc
mount --bind /dev/null share/null
vdtrace --share share:/share:rw -qn 'BEGIN {}' -c 'sh -c "cd /share; ls -A proc; ls -d proc/self null plain proc 2>/dev/null"'
vdtrace --share share/proc -qn 'BEGIN {}' -c true || echo refused
END
