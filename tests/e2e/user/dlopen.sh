# engines: emu
# shellcheck disable=SC2016 # $target is D's
gcc -O2 -shared -fPIC -DEXTRA=10 "$HERE/data/plugin.c" -o first.so
gcc -O2 -shared -fPIC -DEXTRA=20 "$HERE/data/plugin.c" -o second.so
gcc -O2 -g -no-pie "$HERE/data/loader.c" -o loader
set -- -q --host -c './loader ./first.so ./second.so ./first.so'

# strlen is an IFUNC.
vdtrace "$@" -n '
    pid$target::measure:entry { self->inside = 1; }
    pid$target:libc:strlen:return /self->inside/ { printf("strlen %d, ", arg1); }
    pid$target::measure:return { printf("%s %d\n", probemod, arg1); self->inside = 0; @[ufunc(uregs[R_PC])] = count(); }
    END { printa("%A %@d\n", @); }'
vdtrace "$@" -n 'pid$target:second:measure:entry { printf("load %d of %s\n", a.out``tally.loads, stringof(a.out``tally.last)); }'
ends 1 'pid1000:third:measure:entry' vdtrace "$@" -n 'pid$target:third:measure:entry {}'
