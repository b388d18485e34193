/* What a KVM guest is told of a host like Sapphire Rapids, whose KVM of Linux 6.1 lists only half of AMX. */
#include "base/alloc.h"
#include "tests/unit/unit.h"
#include "vmm/kvm/kvm.h"

#define ONES                                                                                                           \
    UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX,                                                                    \
    {                                                                                                                  \
        0                                                                                                              \
    }

static const struct kvm_cpuid_entry2 host[] = {
    {0, 0, 0, 0x20, 1, 2, 3, {0}},
    {1, 0, 0, ONES},
    {2, 0, 0, 0x00feff01, 0xf0, 0, 0, {0}},
    {4, 0, 1, 0x121, 0x02c0003f, 0x3f, 0, {0}},
    {7, 0, 1, ONES},
    {7, 1, 1, ONES},
    {0xa, 0, 0, ONES},
    {0xd, 0, 1, 0x202e7, 2816, 2816, 0, {0}},
    {0xd, 1, 1, 0x1f, 2560, 0x1800, 0, {0}},
    {0xd, 2, 1, 256, 576, 0, 0, {0}},
    {0xd, 5, 1, 64, 1088, 0, 0, {0}},
    {0xd, 6, 1, 512, 1152, 0, 0, {0}},
    {0xd, 7, 1, 1024, 1664, 0, 0, {0}},
    {0xd, 9, 1, 8, 2688, 0, 0, {0}},
    {0xd, 17, 1, 64, 2752, 2, 0, {0}},
    {0x1d, 0, 1, ONES},
    {0x24, 0, 1, ONES},
};

static struct kvm_cpuid2 *describe(uint32_t changed_leaf)
{
    const size_t size = sizeof(struct kvm_cpuid2) + (ARRAY_LEN(host) + KVM_ADDED_LEAVES) * sizeof *host;
    AUTO_FREE struct kvm_cpuid2 *supported = must_calloc(1, size);
    struct kvm_cpuid2 *const guest = must_calloc(1, size);
    for (; supported->nent < ARRAY_LEN(host); supported->nent++) {
        supported->entries[supported->nent] = host[supported->nent];
        supported->entries[supported->nent].ebx ^= host[supported->nent].function == changed_leaf;
    }
    kvm_describe_cpu(supported, 0, 2, guest);
    return guest;
}

static struct kvm_cpuid_entry2 ask(uint32_t leaf, uint32_t subleaf)
{
    AUTO_FREE struct kvm_cpuid2 *guest = describe(UINT32_MAX);
    for (uint32_t i = 0; i < guest->nent; i++)
        if (guest->entries[i].function == leaf && guest->entries[i].index == subleaf)
            return guest->entries[i];
    return (struct kvm_cpuid_entry2){0};
}

UNIT_TEST(xsave_offers_what_a_snapshot_holds)
{
    assert_int_equal(ask(0xd, 0).eax, 0xe7);
    assert_int_equal(ask(0xd, 0).ecx, 2688);
    assert_int_equal(ask(0xd, 1).eax, 0xf);
    assert_int_equal(ask(0xd, 1).ecx, 0);
    assert_int_equal(ask(0xd, 7).ebx, 1664);
    assert_int_equal(ask(0xd, 9).eax | ask(0xd, 17).eax, 0);
}

UNIT_TEST(features_that_are_not_listed_are_hidden)
{
    const uint32_t vmx = 1u << 5, avx2 = 1u << 5, transactions = 1u << 4 | 1u << 11;
    const uint32_t keys_and_shadow_stack = 1u << 3 | 1u << 7, ibt_and_amx = 1u << 20 | 1u << 22 | 3u << 24;
    const uint32_t fred_and_lam = 1u << 17 | 1u << 26;
    assert_int_equal(ask(0, 0).eax, 0xd);
    assert_int_equal(ask(1, 0).ecx & vmx, 0);
    assert_int_equal(ask(7, 0).ebx & (avx2 | transactions), avx2);
    assert_int_equal(ask(7, 0).ecx & keys_and_shadow_stack, 0);
    assert_int_equal(ask(7, 0).edx & ibt_and_amx, 0);
    assert_int_equal((ask(7, 1).eax & fred_and_lam) | ask(7, 1).edx, 0);
    assert_int_equal(ask(0xa, 0).eax | ask(0x1d, 0).eax | ask(0x24, 0).eax, 0);
}

static uint64_t digest(uint32_t changed_leaf)
{
    AUTO_FREE struct kvm_cpuid2 *guest = describe(changed_leaf);
    return kvm_cpuid_digest(guest);
}

UNIT_TEST(a_snapshot_depends_on_features_and_not_on_the_core_that_asked)
{
    assert_int_equal(digest(2), digest(UINT32_MAX));
    assert_int_equal(digest(4), digest(UINT32_MAX));
    assert_int_not_equal(digest(7), digest(UINT32_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(xsave_offers_what_a_snapshot_holds),
        cmocka_unit_test(features_that_are_not_listed_are_hidden),
        cmocka_unit_test(a_snapshot_depends_on_features_and_not_on_the_core_that_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
