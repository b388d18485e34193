# engines: emu
# However the run ends, what the commands wrote is on the disk, as e2fsprogs reads it, and in the share.
PATH=$PATH:/sbin:/usr/sbin
truncate -s 32M disk
mke2fs -qF -t ext4 disk
mkdir share
cp "$BUILD/tests/programs/write_mapped" share
cat >share/job <<'END'
mount /dev/vda /mnt
echo "$1" >"/mnt/$1"
/share/write_mapped "/share/$1" "$1" | { read -r _ && echo written && eval "$2"; }
END
set -- --disk disk:rw --share share:/share:rw -q
kept() {
    same "$1 $1" "$(debugfs -R "cat $1" disk 2>/dev/null) $(cat "share/$1")"
}

vdtrace "$@" -n 'syscall::uname:return /execname == "uname"/ { exit(0); }' \
    -c 'sh /share/job exit "uname; sleep 1; touch /share/late"' >out
kept exit
[ ! -e share/late ]

vdtrace "$@" -n 'END {}' -c 'sh /share/job signal "while :; do :; done"' >signal &
await written signal
kill -TERM $!
wait $!
kept signal

vdtrace "$@" -n 'END {}' -c 'sh /share/job reader yes' | head -n 2 >out
kept reader

ends 1 'No space left' vdtrace "$@" -o /dev/full -n 'syscall::uname:return /execname == "uname"/ { trace(1); }' \
    -c 'sh /share/job error "uname; sleep 100"' >out
kept error

ends 124 'timed out' vdtrace "$@" --timeout 4 --realtime -n 'END {}' -c 'sh /share/job timeout "sleep 1000"' >out
! grep -q written out || kept timeout

vdtrace "$@" -wn 'END { system("mount /dev/vda /mnt; echo end >/mnt/end; echo end >/share/end"); }' -c true >out
kept end

# A command that never started is not started by the flush.
vdtrace "$@" -n 'BEGIN { exit(0); }' -c 'touch /share/never' >out
[ ! -e share/never ]

# A guest that cannot flush says so: here init, which does it, is held by a tracer.
cp "$BUILD/tests/programs/hold_init" share
ends 1 'writes to a :rw disk or share may be lost' vdtrace "$@" -c /share/hold_init \
    -n 'syscall::pause:entry /pid == 1000/ { exit(0); }' >out
