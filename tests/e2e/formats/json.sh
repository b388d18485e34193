# engines: emu
# Every line is JSON, whatever the guest's strings hold, and the command's own output stays out of it.
cat >script.d <<'EOF'
syscall::openat:entry /pid == $target/ { printf("open %s", copyinstr(arg1)); stack(1); @sizes["k"] = quantize(5); }
END { trace(*(int *)8); }
EOF
vdtrace --format json -qs script.d -c "$(printf 'cat "/\\"<a>\033\377" /proc/version')" >lines 2>said
grep -q 'Linux version' said
jq -c 'select(.type == "start" or .type == "end" or .type == "aggregation")' lines
jq -ac 'select(.type == "record") | [.pid, .execname, .probe.function, .actions[0].values, (.actions[1].value | length)]' lines
jq -c 'select(.type == "error") | [.probe.name, .fault, .address]' lines
iconv -f UTF-8 -t UTF-8 lines >/dev/null

vdtrace --format json -b 64 -qn 'syscall:::entry { trace(1); }' -c true | jq -se 'any(.type == "drop" and .count > 0)' >/dev/null
