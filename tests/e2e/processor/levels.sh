# engines: emu
# x86-64-v3 gives the host's bits, in threads that share a vCPU, and on a host without AVX. --isa takes it away.
cat >sums.c <<'END'
#include <immintrin.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
static void *work(void *seed)
{
    float a[512];
    uint64_t bits = (uintptr_t)seed;
    for (int i = 0; i < 512; i++)
        a[i] = i + bits;
    for (int round = 0; round < 8000; round++) {
        for (int i = 0; i < 512; i++)
            a[i] = a[i] * 0.999f + i;
        bits = _pdep_u64(bits * 77, 0xf7f7f7f7f7f7f7f7) ^ _lzcnt_u64(bits) ^ _cvtss_sh(a[bits % 512], 0);
        bits += _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_aesenc_si128(_mm_set1_epi64x(bits), _mm_set1_epi8(round)), _mm_set1_epi8(3), 0));
    }
    return (void *)bits;
}
int main(void)
{
    pthread_t other;
    void *theirs;
    pthread_create(&other, NULL, work, (void *)2);
    void *const own = work((void *)1);
    pthread_join(other, &theirs);
    printf("%p %p", own, theirs);
}
END
cc -static -pthread -O3 -march=x86-64-v3 -maes -mpclmul sums.c -o sums
set -- -q --engine emu --stats -n 'BEGIN {}' -c 'sh -c "cat >/tmp/sums && chmod +x /tmp/sums && /tmp/sums"'
"$VDTRACE" "$@" <sums >sum 2>stats
if grep -qw avx2 /proc/cpuinfo; then
    same "$(./sums)" "$(cat sum)"
fi
"$VDTRACE" "$@" -x jit=off <sums 2>&1 >/dev/null | diff stats -
qemu-x86_64 -cpu Nehalem "$VDTRACE" "$@" <sums 2>&1 >/dev/null | grep -v seccomp | diff stats -

flags() {
    vdtrace -q "$@" -n 'BEGIN {}' -c 'grep -m 1 ^flags /proc/cpuinfo' | tr ' ' '\n' |
        grep -xE 'avx2?|fma|bmi[12]|f16c|abm|movbe|xsave|aes|pclmulqdq|smap|umip|sse4_2' | sort | xargs
}
same 'abm aes avx avx2 bmi1 bmi2 f16c fma movbe pclmulqdq smap sse4_2 umip xsave' "$(flags)"
same sse4_2 "$(flags --isa x86-64-v2)"
same 4 "$(vdtrace -q --isa x86-64-v2 --share .:/here -c /here/sums -n 'proc:::signal-handle { trace(args[0]); exit(0); }' | xargs)"
ends 2 x86-64-v3 vdtrace --isa x86-64-v4 -n 'BEGIN {}'
