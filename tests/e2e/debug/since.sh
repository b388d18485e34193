# Only BEGIN and END fire before the timestamp. The bare kernel's run is short, so this one is never reached.
same 'BEGIN END' "$(vdtrace -q --kernel "$BUILD/guests/small-pvh" --since 1000s -n 'BEGIN, END, fbt:::entry { printf("%s\n", probename); }' | xargs)"

ends 1 'only one of --since and --rewind' vdtrace --since 1s --rewind 1s -n 'BEGIN { exit(0); }'
