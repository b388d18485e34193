# shellcheck disable=SC2016 # $target is D's
vdtrace -q --share "$BUILD/tests/programs:/programs" -c /programs/returns -n '
    pid$target:a.out:direct:return, pid$target:a.out:chained:return, pid$target:a.out:indirect:return,
    pid$target:a.out:split:return, pid$target:a.out:table:return { printf("%s %d\n", probefunc, args[1]); }
    pid$target:a.out:counting:entry { printf("%s from %d\n", probefunc, (int)arg0); }
    pid$target:a.out:counting:return, pid$target:a.out:checking:return, pid$target:a.out:adding:return,
    pid$target:a.out:ending:return, pid$target:a.out:cutting_in:return { printf("%s %d\n", probefunc, (int)arg1); }' 2>&1
