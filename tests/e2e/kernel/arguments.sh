# engines: emu
# shellcheck disable=SC2016 # backquotes and $target are D's
cat >program.c <<'EOF'
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>
int main(void) {
    static int on = 77;
    const struct timespec times[2] = {{1234, 5678}, {1234, 5678}};
    return setsockopt(socket(AF_INET, SOCK_STREAM, 0), IPPROTO_TCP, TCP_NODELAY, &on, 4) ||
           utimensat(-100, "/tmp", times, 0) || setuid(4321);
}
EOF
gcc -static program.c -o program

# Structs in two registers, as an argument and as a result; and kuid_t, which is a number too.
same '77 0 4 1234 5678 1234 5678 4321 4321 4321 4321 4 4321' "$(vdtrace -q --share "$PWD:/here" -c /here/program -n '
    fbt::tcp_setsockopt:entry { printf("%d %d %d ", *(int *)args[3].user, args[3].is_kernel, args[4]); }
    fbt::timestamp_truncate:entry /args[0].tv_sec == 1234 && !seen++/ {
        self->time = args[0];
        printf("%d %d ", self->time.tv_sec, args[0].tv_nsec);
    }
    fbt::timestamp_truncate:return /self->time.tv_sec/ { printf("%d %d ", args[1].tv_sec, args[1].tv_nsec); self->time = 0; }
    kuid_t declared;
    fbt::alloc_uid:entry /args[0] == 4321/ {
        this->kept = declared = args[0];
        this->number = args[0];
        printf("%d %d %d %d %d ", this->number, this->number.val, args[0].val, this->kept.val, sizeof (args[0]));
        printf("%d", *(int *)&args[0]);
    }')"
ends 1 'several functions have this name' vdtrace -e -n 'fbt::c_start:entry { trace(args[0]); }'
ends 1 'have different argument types' vdtrace -e -n 'fbt::vfs_[rw][er][ai][dt]*:entry { trace(args[1]); }'

# A run queue holds its CPU's number. An offset is what the kernel's own per-CPU pointers are.
ends 0 'invalid address' vdtrace --cpus 2 -qn '
    BEGIN { this->cpu = &((struct rq *)&`runqueues)->cpu; this->offset = (uintptr_t)this->cpu - (uintptr_t)percpu(0); }
    BEGIN { printf("%d %d ", ((struct rq *)percpu(&`runqueues, 0))->cpu, ((struct rq *)percpu(&`runqueues, 1))->cpu); }
    BEGIN { printf("%d %d ", *(int *)percpu(this->cpu, 1), *(int *)percpu(percpu(this->cpu, 1), 0)); }
    BEGIN { printf("%d %d ", *(int *)percpu(this->offset, 1), *(int *)percpu(this->cpu) == cpu); }
    BEGIN { trace(percpu(&`jiffies)); }
    BEGIN { exit(0); }' >out
same '0 1 1 0 1 1' "$(xargs <out)"
