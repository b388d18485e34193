# shellcheck disable=SC2016 # $target is D's
vdtrace -q --share "$BUILD/tests/programs:/programs" -c /programs/returns -n '
    pid$target:a.out:direct:return, pid$target:a.out:chained:return, pid$target:a.out:indirect:return,
    pid$target:a.out:split:return, pid$target:a.out:table:return { printf("%s %d\n", probefunc, args[1]); }' 2>&1
