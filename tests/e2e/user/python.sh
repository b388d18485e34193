# engines: emu
# shellcheck disable=SC2016 # $target is D's
# CPython 3.11 passes function-entry only while line is enabled too.
readelf -n /usr/bin/python3 | grep -q function__entry || { echo "this Python has no probe function-entry" >&2 && exit 77; }
cat >script.py <<'END'
def inner(): pass
def outer(): inner(); inner()
outer()
END
vdtrace -q --host -c '/usr/bin/python3 -IS script.py' -n '
    python$target:::line { lines++; }
    python$target:::function-entry /basename(copyinstr(arg0)) == "script.py"/ { printf("%s %d\n", copyinstr(arg1), arg2); }'
