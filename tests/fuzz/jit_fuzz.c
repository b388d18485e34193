/*
 * Any bytes as x86 code, on which the interpreter and the JIT must agree. The first byte picks the ring, the addresses
 * and a breakpoint. The code runs in a loop, and starts with pointers to data in half of the registers.
 */
#include "tests/unit/jit/agree.h"

#define INSTRUCTIONS 1500
#define MOST_CODE 1024

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void put_bytes(struct program *program, const void *bytes, size_t size)
{
    memcpy(program->code + (program->next - SANDBOX_CODE), bytes, size);
    program->next += size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0 || size > MOST_CODE)
        return 0;
    struct program program = {.random = data[0], .alias = data[0] & 2 ? SANDBOX_ALIAS : 0, .next = PROGRAM_START};
    program.roams = data[0] & 1 && size % 2;
    memset(program.code, X86_INT3, sizeof program.code);
    for (uint32_t reg = VM_RAX; reg <= VM_RDI; reg++) {
        const uint64_t pointer = program.alias + SANDBOX_DATA + VM_PAGE_SIZE - 64 + UINT64_C(16) * reg;
        put_bytes(&program, (const uint8_t[]){0x48, 0xb8 + reg}, 2);
        put_bytes(&program, reg == VM_RCX ? &(const uint64_t){size} : &pointer, sizeof pointer);
    }
    VEC_PUSH(&program.breakpoints, program.alias + program.next + data[0] / 4);
    put_bytes(&program, data + 1, size - 1);
    put_bytes(&program, "\xe9", 1);
    put_bytes(&program, &(uint32_t){PROGRAM_START - program.next - 4}, 4);

    if (!agree_on(&program, data[0] & 1 ? 3 : 0, INSTRUCTIONS))
        abort();
    VEC_FREE(&program.breakpoints);
    return 0;
}
