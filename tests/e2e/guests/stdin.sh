# engines: emu
# A stdin that stays open holds up only a command that waits for it, in read or in poll.
run() {
    vdtrace -qn 'BEGIN {}' "$@"
}
mkfifo pipe
exec 3<>pipe
run -c 'sleep 5' <pipe
echo first >&3
same first "$(run -c 'head -n 1' <pipe)"

run -c "sh -c 'read -r a; echo got \$a; read -r b; echo got \$b; sleep 5'" <pipe >answers &
echo one >&3
await 'got one' answers
echo two >&3
wait $!
same 'got one got two' "$(xargs <answers)"
