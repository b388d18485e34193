# engines: emu
# Under --console the terminal's modes come back, however the run ends.
cat >session <<'END'
stty -g >before
vdtrace --console -qn 'BEGIN { printf("ready\n"); }' -o trace <&0 &
until [ "$(stty -g)" != "$(cat before)" ]; do sleep 0.05; done
kill -"$1" $!
wait
stty -g >after
END
mkfifo keys
for signal in TERM HUP QUIT; do
    script -qec "bash session $signal" /dev/null <>keys >/dev/null
    cmp before after
done
