# engines: emu
# sanitized: yes
# A kernel that fights its network card ends in a status, and none of its datagrams reaches the host's own addresses.
# shellcheck source=tests/e2e/network/data/isolated
. "$HERE/../network/data/isolated"
truncate -s 1M disk
background python3 -u -c '
import socket
listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
listener.setsockopt(socket.IPPROTO_IP, 8, 1)  # IP_PKTINFO
listener.bind(("", 7))
print("ready")
while True:
    print(socket.inet_ntoa(listener.recvmsg(2000, 64)[1][0][2][8:12]))' >reached
await ready reached

set -- -qn 'fbt::checkpoint:entry { @ = count(); }' --kernel "$BUILD/guests/hostile" --net
same 1000 "$(vdtrace "$@" --append frames | xargs)"
await $OUTSIDE reached
same "$OUTSIDE ready" "$(sort -u reached | xargs)"
for seed in 1 2 3 4 5 6; do
    vdtrace "$@" --disk disk --append "queues $seed" >count 2>said || grep -q 'virtio-.* driver broke the rules' said
    [ "$(xargs <count)" -gt 0 ]
done
