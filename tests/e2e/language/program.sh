# engines: emu
# Macro arguments, the preprocessor, libraries and pragmas.
same '7 seven 0 []' "$(vdtrace -qx defaultargs -n 'BEGIN { printf("%d %s %d [%s]", $1, $$2, $3, $$4); exit(0); }' 7 seven)"
ends 1 'extraneous argument' vdtrace -n 'BEGIN { exit(0); }' unused

mkdir include lib
echo '#define SQUARE(n) ((n) * (n))' >include/square.h
echo 'inline int BASE = 100;' >lib/b.d
printf '#pragma D depends_on library b.d\ninline int MORE = BASE + 1;\n' >lib/a.d
cat >main.d <<'END'
#!/usr/bin/env vdtrace -Cs
#pragma D option quiet
#pragma D option strsize=4
#include "square.h"
#ifdef GONE
#error -U has no effect
#endif
BEGIN { s = "abcdefg"; printf("%d %d %s", SQUARE(SIDE), MORE, s); exit(0); }
END
same '81 101 abcd' "$(vdtrace -C -I include -D SIDE=9 -D GONE -U GONE -L lib -s main.d)"
vdtrace -Se -n 'BEGIN { x = arg0 + 1; }' 2>&1 | grep -qw add
