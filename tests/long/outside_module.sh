# engines: emu
# timeout: 900
# An outside module's BTF stands on stubs of the kernel's types, as a newer pahole writes it, and gets the real ones.
"$ROOT/guest-images/unpack-package" files trixie tools pahole libbpf1 libdw1t64 libelf1t64 libc6 >&2
libraries=$PWD/tools/usr/lib/x86_64-linux-gnu
kernel=$BUILD/kernels/debian-newest/boot/vmlinuz
"$ROOT/tests/e2e/guests/data/unpack" "$kernel" >vmlinux
cat >mine.c <<'END'
struct list_head { struct list_head *next, *prev; };
struct rb_node { unsigned long __rb_parent_color; struct rb_node *rb_right, *rb_left; } __attribute__((aligned(8)));
struct mine { int number; struct list_head link; struct rb_node *node; };
__attribute__((section(".modinfo"))) const char name[] = "name=mine";
int visit(struct mine *mine) { return mine->number; }
END
cc -g -O2 -c mine.c -o mine.ko
"$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" tools/usr/bin/pahole -J --btf_base vmlinux \
    --btf_features=default,distilled_base mine.ko
objcopy --strip-debug mine.ko
readelf -S mine.ko | grep -q '\.BTF\.base'

same '32 16 24 16' "$(vdtrace -q --kernel "$kernel" --modules mine.ko -c true -n '
    fbt:mine:visit:entry { trace(args[0]->link.prev); }
    BEGIN {
        this->mine = (struct mine`mine *)0;
        printf("%d %d %d %d", sizeof (*this->mine), (uintptr_t)&this->mine->link.prev, sizeof (*this->mine->node),
            offsetof(struct rb_node, rb_left));
    }')"
