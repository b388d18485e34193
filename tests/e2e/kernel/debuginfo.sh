# engines: emu
# DWARF only adds: types, and a probe for inlined copies that no other name matches.
cat >first.c <<'EOF'
#include "guest-images/bare/bare.h"
volatile int sum;
static inline __attribute__((always_inline)) void add(int n) { sum += n; }
static inline __attribute__((always_inline)) void hidden(int n) { sum ^= n; }
void (*volatile adder)(int) = add;
static __attribute__((noipa)) void twin(struct { long a, b; } *unused, int n) {}
void second(void);
void kernel_main(const struct boot_info *info) { add(1); adder(2); add(3); hidden(4); twin(0, 5); second(); }
EOF
cat >second.c <<'EOF'
struct pair { long a, b; };
static __attribute__((noipa)) void twin(struct pair pair, int n) {}
void original(int first, int n) { __asm__ volatile(""); }
void clone(int n) __asm__("original.isra.0");
void clone(int n) { __asm__ volatile(""); }
void (*volatile call_original)(int, int) = original, (*volatile call_clone)(int) = clone;
void second(void) { twin((struct pair){6, 7}, 8); call_original(0, 9); call_clone(10); }
EOF
bare-kernel debug -w -O1 -g -mgeneral-regs-only first.c second.c
objcopy --strip-debug debug kernel

counts='fbt::add:, fbt::a?d:*, fbt:::entry, fbt:::return { @[id, probefunc, probename] = count(); }
    fbt::add:entry { printf("%d\n", arg0); }'
vdtrace -q --kernel kernel -n "$counts" >without
vdtrace -q --kernel kernel --debuginfo debug -n "$counts" >with
grep -q 'add  *entry  *3$' without
cmp without with

set -- -q --kernel kernel --debuginfo debug
same 'add add hidden 5 8 ' "$(vdtrace "$@" -n '
    fbt:::inline /probefunc == "add" || probefunc == "hidden"/ { printf("%s ", probefunc); }
    fbt::twin:entry { printf("%d ", args[1]); }')"
ends 0 'original.isra.0: the compiler may have changed' vdtrace "$@" -n 'fbt::original:entry { trace(args[1]); }' >out
same 9 "$(cat out)"
ends 1 'only ever inlined' vdtrace "$@" -n 'fbt::hidden:entry'
ends 0 'arg0 of fbt:vmlinux:hidden:inline cannot be read' vdtrace "$@" -n 'fbt::hidden:inline { trace(arg0); }'
ends 1 '--debuginfo' vdtrace --kernel kernel -n 'fbt::add:inline'
