# engines: emu
# timeout: 30
# Under --console the terminal's modes come back, however the run ends.
cat >session <<'END'
stty -g >before
env --default-signal vdtrace --console -qn 'BEGIN { printf("ready\n"); }' -o trace <&0 &
until [ "$(stty -g)" != "$(cat before)" ]; do sleep 0.05; done
kill -"$1" $!
wait
stty -g >after
END
for signal in TERM HUP QUIT; do
    "$BUILD/tests/programs/in_terminal" bash session $signal >/dev/null
    cmp before after
done
