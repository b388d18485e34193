# shellcheck disable=SC2016 # $target is D's
# Code in anonymous memory has probes that it cannot see, stacks go through it, and a map that comes last names it.
vdtrace --strict --share "$BUILD/tests/programs:/programs" -c /programs/generated -qn '
    int numbers;
    pid$target:anon:-:10000004 { numbers = numbers * 10 + arg0; }
    pid$target:a.out:called_back:entry { @[ustack(3)] = count(); @callers[ufunc(ucaller)] = count(); }
    END { printf("%d\n", numbers); }' >out
same '123 generated`called_back jit`unpacked <code>+0x6 generated`main 3 jit`unpacked <code> 3' \
    "$(sed 's/main+.*/main/' out | tr -s ' \n' '  ' | sed 's/ $//')"
