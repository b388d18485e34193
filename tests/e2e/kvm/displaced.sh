# Every instruction fires once a run, be it emulated, stepped, faulting or restarted, and does what it would have done.
# injects: page faults
# shellcheck disable=SC2016 # $target is D's
vdtrace --share "$BUILD/tests/programs:/programs" -c /programs/displaced -qn '
    pid$target:a.out:awkward: /probename != "entry" && probename != "return"/ { @[probename] = count(); }
    END { printa("%s %@d\n", @); }' >out
grep counter out
grep -v counter out | awk 'NF { sites[$2]++ } END { for (hits in sites) print sites[hits], "instructions fired", hits, "times" }'
