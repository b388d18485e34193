# engines: emu
# timeout: 14400
# In fresh trees of Debian's stable and unstable suites, `make demo` and `make check` do all their own set-up, and pass.
if [ "$(id -u)" != 0 ] || ! unshare -m true; then
    echo "needs root, and mount namespaces" >&2
    exit 77
fi
unset MAKEFLAGS BUILD XDG_CACHE_HOME
# shellcheck disable=SC2016 # a field for apt to fill in
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
for suite in ${SUITES:-trixie sid}; do
    debootstrap --variant=minbase --include=make,ca-certificates "$suite" "$suite" "$mirror" >/dev/null
    # The tree reaches the mirror as this host's apt does.
    apt-config dump Acquire::http Acquire::https Acquire::Check-Valid-Until >"$suite/etc/apt/apt.conf.d/host"
    git -C "$ROOT" ls-files -z | tar -C "$ROOT" --null -T - -c | tar -x --one-top-level="$suite/vdtrace"
    # The mounts end with their namespace.
    unshare -m sh -ec 'mount --bind "$1" "$1"; mount -t proc proc "$1/proc"; mount --rbind /dev "$1/dev"
        exec chroot "$1" env -i PATH=/usr/sbin:/usr/bin HOME=/root sh -c "cd /vdtrace && make demo && make check"' sh "$suite" >&2
    rm -rf "$suite"
done
