# engines: emu
# The recipes for CI give the same results in a workspace that is reused, and in a fresh checkout at another path.
mkdir first 'another checkout'
cat >first/workload.c <<'END'
#include <stdio.h>
#include <sys/random.h>
int main(int argc, char **argv)
{
    unsigned char luck = 0;
    return argv[0][2] == 'f' ? getrandom(&luck, 1, 0) != 1 || luck < 100 : puts("work") < 0;
}
END
echo 'syscall::exit_group:entry { printf("%d at %d", arg0, timestamp); }' >first/question.d
cc -static -O2 first/workload.c -o first/flaky-test
cp first/* 'another checkout'

cd first || exit
: >trace.golden
ends 1 'diff -u trace.golden' run-page "$ROOT/docs/reproducibility.md"
grep -q exit_group trace.txt
grep -q 'exit_group:entry 1 at' block101.out
cp block101.out ../found
cp trace.txt trace.golden
cp -r trace.golden .cache '../another checkout'

for checkout in first 'another checkout'; do
    cd "../$checkout" || exit
    run-page "$ROOT/docs/reproducibility.md"
    cmp ../found block101.out
    umask 077
done
