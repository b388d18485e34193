# engines: emu
# shellcheck disable=SC2016 # $target is D's
g++ -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls "$HERE/data/stacks.cc" -o stacks
set -- -q --host -c ./stacks

# The stacks print after the process has gone. libc's inner functions have names only with its debug package.
vdtrace "$@" -n 'syscall::getppid:entry /pid == $target/ { @[++calls, ustack()] = sum(calls); }' >out
sed -nE 's/\+0x.*//; s/^ *(libc.so.6)`.*/\1/p; s/^ *(stacks`.*)/\1/p' out | uniq

vdtrace "$@" -n '
    pid$target:a.out:shop??check:entry { printf("%s %s from ", probefunc, stringof(args[0]->name)); ufunc(ucaller); printf("\n"); }
    pid$target:a.out:shop??total:return { printf("%s = %d\n", probefunc, args[1]); }'
vdtrace "$@" -x mangled -n 'pid$target:a.out:*check*:return { printf("%s\n", probefunc); }'
