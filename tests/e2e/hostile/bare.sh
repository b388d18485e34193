# rig: long
# sanitized: yes
# timeout: 900
# Each attack of guest-images/hostile/kernel.c ends in a status and a message, with the trace whole up to then.
truncate -s 1M disk
mkdir share
cat >rounds.d <<'EOF'
fbt::checkpoint:entry { printf("%d\n", arg0); last = arg0; }
fbt::checkpoint:entry /arg0 % 100 == 0/ { text = stringof((char *)arg1); }
profile-997 { @[stack()] = count(); }
END { trunc(@); printf("%d\n", last + 1); }
EOF

# attack COMMAND-LINE STATUSES MESSAGE
attack() {
    status=0
    vdtrace -q -s rounds.d --kernel "$BUILD/guests/hostile" --append "$1" --disk disk --share share:rw \
        --timeout "${limit:-10m}" --core core >trace 2>said || status=$?
    echo "$1: status $status after $(grep -c . trace) lines" >&2
    tail -n 3 said >&2
    echo $status | grep -qxE "$2"
    [ $status = 0 ] || grep -qE "^vdtrace: .*($3)" said
    [ "$(grep -c . trace)" -gt 1 ]
    same "$(seq "$(grep -c . trace)")" "$(grep . trace)"
    same 0 "$(grep -c "$(printf '\033')" said)"
}

attack triple-fault 125 'triple fault'
attack halt 0 ''
attack ports 0 ''
attack console 0 ''
attack page-tables '0|125' 'triple fault'
attack mmio '0|125' 'halted|triple fault'
for seed in 1 2 3 4; do
    attack "queues $seed" '0|1' virt
done
[ "$ENGINE" = kvm ] || for seed in 1 2 3; do
    limit=10s attack "instructions $seed" '0|124|125' 'halted|triple fault|time'
done
same '' "$(ls share)"
