# engines: emu
# shellcheck disable=SC2016 # $target is D's
# Each function is read with its own types, or refused by name.
for compiler in g++ clang++; do
    $compiler -std=c++17 -O1 -g -static "$HERE/data/classes.cc" -o classes
    same '1 2 3 4 5 6 6.5 7 8 10 20 30 1.5 40' "$(vdtrace -q --share "$PWD:/here" -c /here/classes -n '
        pid$target:a.out:classes:entry {
            printf("%d %d %d %d %d ", args[0].n, args[1].n, args[2].n, args[3].n, args[4].inner.n);
            printf("%d %g %d ", args[5].n, args[5].weight, args[6]);
        }
        pid$target:a.out:classes:return { printf("%d ", args[1].n); }
        pid$target:a.out:shop??order:entry { printf("%d %d ", args[0]->stock, args[4]); }
        pid$target:a.out:shop??order:return { printf("%d ", args[1].inner.n); }
        pid$target:a.out:*pack?double*:entry { printf("%g %d", args[0], args[1]); }')"
done

# Two files have static functions of one name, and structs of one name. A plug-in has a third `entered`.
cat >first.c <<'EOF'
struct item { int size; };
static __attribute__((noipa)) void twin(double skipped, int n, struct item *item) {}
static __attribute__((noinline)) int cloned(int unused, int n) { return n * n; }
void first(int n) { twin(0.5, cloned(0, n) + cloned(1, n + 1), &(struct item){1}); }
__attribute__((noipa)) void entered(int n) {}
EOF
cat >second.c <<'EOF'
#include <dlfcn.h>
struct item { long other; int size; };
static __attribute__((noipa)) void twin(long before, int n, struct item *item) {}
void first(int), entered(int);
int main(int argc, char **argv) {
    first(argc);
    twin(9, 22, &(struct item){2, 3});
    entered(33);
    ((void (*)(double))dlsym(dlopen(argv[1], RTLD_NOW), "entered"))(4.5);
    return 0;
}
EOF
echo 'void entered(double x) {}' >plugin.c
gcc -O2 -g first.c second.c -o twins
gcc -g -shared -fPIC plugin.c -o plugin.so
set -- -q --host -c './twins ./plugin.so'
ends 0 'args[0] of pid1000:plugin.so:entered:entry cannot be read' vdtrace "$@" -n '
    pid$target:a.out:twin:entry { printf("%d ", args[1]); }
    pid$target::entered:entry { printf("%d ", args[0]); }' >out
same '13 22 33' "$(xargs <out)"
ends 1 'double, and long int' vdtrace "$@" -n 'pid$target:a.out:twin:entry { trace(args[0]); }'
ends 1 'struct item *, and another' vdtrace "$@" -n 'pid$target:a.out:twin:entry { trace(args[2]->size); }'
ends 1 'changed the arguments of this clone' vdtrace "$@" -n 'pid$target:a.out:cloned:entry { trace(args[1]); }'

# Functions that keep their names, but not the convention; and types whose place the compiler's flags decide.
cat >odd.c <<'EOF'
typedef double wide __attribute__((vector_size(32)));
volatile int sink;
static __attribute__((noinline)) void dropped(int kept, int unused, int n) { sink = kept + n; }
__attribute__((noinline, ms_abi)) void foreign(int n) { sink = n; }
__attribute__((noinline, weak)) void vector(int n, wide v, double after) { sink = n + v[0] + after; }
int main(int argc, char **argv) { dropped(argc, argc, sink); foreign(argc); vector(argc, (wide){1}, 2); return 0; }
EOF
set -- -q --share "$PWD:/here" -c /here/odd
clang -O2 -g -w -static odd.c -o odd
ends 1 'calling convention' vdtrace "$@" -n 'pid$target:a.out:dropped:entry { trace(args[2]); }'
gcc -O2 -g -w -Wno-psabi -static odd.c -o odd
ends 1 'has not kept to the calling convention' vdtrace "$@" -n 'pid$target:a.out:foreign:entry { trace(args[0]); }'
ends 1 'depends on the compiler' vdtrace "$@" -n 'pid$target:a.out:vector:entry { printf("%f", args[2]); }'
same 1 "$(vdtrace "$@" -n 'pid$target:a.out:vector:entry { printf("%d", args[0]); }')"

# Code in anonymous memory calls a function that ends in a tail call, whose value then cannot be waited for.
cat >made.c <<'EOF'
#include <string.h>
#include <sys/mman.h>
__attribute__((noipa)) int last(void) { return 0; }
__attribute__((noipa)) int passing(void) { return last(); }
int main(void) {
    void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, "\x53\xff\xd7\x5b\xc3", 5); /* push %rbx; call *%rdi; pop %rbx; ret */
    return ((int (*)(int (*)(void)))code)(passing);
}
EOF
gcc -O2 -g -static made.c -o made
ends 0 'arg1 of pid1000:made:passing:return cannot be read' vdtrace -q --share "$PWD:/here" -c /here/made -n '
    pid$target:a.out:passing:return { printf("fired"); }
    pid$target:a.out:passing:return { trace(arg1); }
    pid$target:a.out:passing:return { trace(args[1]); }' >out
same fired "$(cat out)"
