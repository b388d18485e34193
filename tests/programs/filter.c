/* Loads a BPF program named `sieve` that calls a helper, has it filter one packet, and prints the kernel's name for it.
 */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    static const struct bpf_insn code[] = {
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns},
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = 1},
        {.code = BPF_JMP | BPF_EXIT},
    };
    static union bpf_attr request = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = sizeof code / sizeof *code, .prog_name = "sieve"};
    request.insns = (uintptr_t)code;
    request.license = (uintptr_t) "";
    const int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
    int ends[2];
    return program < 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) != 0 ||
           setsockopt(ends[0], SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof program) != 0 ||
           write(ends[1], "x", 1) != 1 || system("grep -o 'bpf_prog_.*sieve' /proc/kallsyms") != 0;
}
