/* The faults of privileged instructions and of the kernel's accesses, which the host's processor cannot be asked for.
 */
#include "tests/unit/jit/sandbox.h"
#include "tests/unit/unit.h"

#define NOT_CANONICAL UINT64_C(0x4141414141414141)
#define KERNEL_DATA 0x10

static struct sandbox box;
static struct cpu_regs *regs;

static void start(uint8_t cpl, uint64_t cr4)
{
    if (box.engine)
        sandbox_deinit(&box);
    sandbox_init(&box, false, cpl);
    regs = &box.cpu->regs;
    regs->cr4 |= cr4;
    regs->gpr[VM_RAX] = SANDBOX_DATA;
    for (uint64_t page = SANDBOX_HANDLER - 2 * VM_PAGE_SIZE; page < SANDBOX_HANDLER; page += VM_PAGE_SIZE)
        *sandbox_at(&box, sandbox_entry_address(page)) &= ~PTE_USER;
}

/* Runs `count` instructions, and returns the exception whose handler is next, or NO_VECTOR. */
static uint32_t run(uint32_t count, const char *code)
{
    uint32_t cpu;
    struct error err;
    memcpy(sandbox_at(&box, SANDBOX_CODE), code, strlen(code) + 1);
    mmu_sync(box.cpu);
    box.engine->ops->run(box.engine, count, &cpu, &err);
    return regs->rip < SANDBOX_CODE ? (regs->rip - SANDBOX_HANDLER) / SANDBOX_HANDLER_SIZE : NO_VECTOR;
}

UNIT_TEST(smap_guards_ring_3_until_stac)
{
    start(0, CR4_SMAP);
    assert_int_equal(run(1, "\x8b\x08"), X86_PF); /* mov (%rax), %ecx */
    start(0, CR4_SMAP);
    assert_int_equal(run(2, "\x0f\x01\xcb\x8b\x08"), NO_VECTOR); /* stac first */
    start(0, CR4_SMAP);
    assert_int_equal(run(4, "\x0f\x01\xcb\x8b\x08\x0f\x01\xca\x8b\x08"), X86_PF); /* and again after clac */
}

UNIT_TEST(umip_hides_the_tables_from_ring_3)
{
    start(3, 0);
    assert_int_equal(run(1, "\x0f\x01\x08"), NO_VECTOR); /* sidt (%rax) */
    start(3, CR4_UMIP);
    assert_int_equal(run(1, "\x0f\x01\x08"), X86_GP);
}

UNIT_TEST(a_table_has_a_canonical_base)
{
    start(0, 0);
    memcpy(sandbox_at(&box, SANDBOX_DATA + 2), &(uint64_t){NOT_CANONICAL}, sizeof(uint64_t));
    assert_int_equal(run(1, "\x0f\x01\x10"), X86_GP); /* lgdt (%rax) */
}

UNIT_TEST(pred_cmd_can_only_be_written)
{
    start(0, 0);
    regs->gpr[VM_RCX] = MSR_PRED_CMD;
    regs->gpr[VM_RAX] = 1;
    assert_int_equal(run(2, "\x0f\x30\x0f\x32"), X86_GP); /* wrmsr; rdmsr */
    assert_int_equal(cpu_instructions(box.cpu), 1);
}

UNIT_TEST(general_detect_guards_the_debug_registers)
{
    start(0, 0);
    regs->dr[7] |= DR7_GENERAL_DETECT;
    assert_int_equal(run(1, "\x0f\x21\xc0"), X86_DB); /* mov %dr0, %rax */
    assert_int_equal(regs->dr[6], DR6_FIXED | DR6_DETECTED);
    assert_int_equal(regs->dr[7], DR7_FIXED);
}

/* Returns where the trap of a watched load of SS returns to, with the byte `next` after the load. */
static uint64_t trap_after_mov_ss(char next)
{
    const uint64_t watch_reads = 0x30001, frame_size = 5 * sizeof(uint64_t);
    start(0, 0);
    *sandbox_at(&box, SANDBOX_DATA) = KERNEL_DATA;
    regs->dr[0] = SANDBOX_DATA;
    regs->dr[7] |= watch_reads;
    assert_int_equal(run(2, (const char[]){'\x8e', '\x10', next, 0}), X86_DB);
    assert_int_equal(regs->dr[6], DR6_FIXED | 1);
    return load_u64(sandbox_at(&box, SANDBOX_HANDLER - frame_size));
}

UNIT_TEST(a_load_of_ss_traps_once_and_one_instruction_late)
{
    assert_int_equal(trap_after_mov_ss('\x90'), SANDBOX_CODE + 3); /* nop */
    assert_int_equal(trap_after_mov_ss('\xf1'), SANDBOX_CODE + 3); /* int1 */
    assert_int_equal(trap_after_mov_ss('\xcc'), SANDBOX_HANDLER + X86_BP * SANDBOX_HANDLER_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(smap_guards_ring_3_until_stac),
        cmocka_unit_test(umip_hides_the_tables_from_ring_3),
        cmocka_unit_test(a_table_has_a_canonical_base),
        cmocka_unit_test(pred_cmd_can_only_be_written),
        cmocka_unit_test(general_detect_guards_the_debug_registers),
        cmocka_unit_test(a_load_of_ss_traps_once_and_one_instruction_late),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sandbox_deinit(&box);
    return failures;
}
