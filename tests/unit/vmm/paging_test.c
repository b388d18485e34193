/* The host's page-table walker in every paging mode: on tables built by the manual, and against the emulator's MMU. */
#include "base/random.h"
#include "tests/unit/unit.h"
#include "vmm/emu/mmu_walk.h"
#include "vmm/memory/paging.h"

#define RAM_SIZE (2 * MIB)
#define ROOT 0x1000
#define OPEN (PTE_PRESENT | PTE_WRITABLE | PTE_USER)
#define FRAME UINT64_C(0x80000000) /* aligned for a page of any size */

/* As in volume 3, chapter 4 of Intel's manual. `shifts` has the lowest address bit of each level's index, top first. */
static const struct paging_mode {
    uint64_t cr4, efer;
    uint32_t entry_size, levels, shifts[PAGING_MAX_LEVELS];
    uint32_t first_large; /* the first depth at which an entry can map a page */
    uint64_t address, non_canonical;
} modes[] = {
    {0, 0, 4, 2, {22, 12}, 1, 0xc1234567, X86_BIT(32)},
    {CR4_PSE, 0, 4, 2, {22, 12}, 0, 0xc1234567, X86_BIT(32)},
    {CR4_PAE, 0, 8, 3, {30, 21, 12}, 1, 0xc1234567, X86_BIT(32)},
    {CR4_PAE, EFER_LMA, 8, 4, {39, 30, 21, 12}, 1, 0xffff8123456789ab, X86_BIT(47)},
    {CR4_PAE | CR4_LA57, EFER_LMA, 8, 5, {48, 39, 30, 21, 12}, 2, 0xff123456789abcde, X86_BIT(56)},
};

static _Alignas(8) uint8_t memory[RAM_SIZE];
static const struct ram ram = {.base = memory, .low_size = RAM_SIZE};

static struct paging paging_in(const struct paging_mode *mode)
{
    return paging_of(&ram, CR0_PG, ROOT | 0x18, mode->cr4, mode->efer); /* the low bits of CR3 are flags */
}

static uint64_t table_at(uint32_t depth)
{
    return ROOT + depth * VM_PAGE_SIZE;
}

static void set_entry(const struct paging_mode *mode, uint32_t depth, uint64_t entry)
{
    const uint64_t count = mode->levels == 3 && depth == 0 ? 4 : VM_PAGE_SIZE / mode->entry_size;
    const uint64_t index = (mode->address >> mode->shifts[depth]) % count;
    memcpy(memory + table_at(depth) + index * mode->entry_size, &entry, mode->entry_size);
}

/* Maps the mode's address to FRAME, by an entry at that depth. */
static void map_page(const struct paging_mode *mode, uint32_t leaf)
{
    memset(memory, 0, table_at(PAGING_MAX_LEVELS));
    for (uint32_t depth = 0; depth < leaf; depth++)
        set_entry(mode, depth, table_at(depth + 1) | OPEN);
    set_entry(mode, leaf, FRAME | OPEN | (leaf < mode->levels - 1 ? PTE_LARGE | X86_BIT(12) : 0)); /* bit 12 is PAT */
}

static enum paging_result walk_in(const struct paging_mode *mode, uint64_t address, struct paging_walk *walk)
{
    const struct paging paging = paging_in(mode);
    return paging_walk(&paging, address, walk);
}

struct visited_pages {
    size_t count, limit;
    uint64_t address, physical, size; /* of the first */
};

static bool note_page(void *context, uint64_t address, uint64_t physical, uint64_t size)
{
    struct visited_pages *const pages = context;
    if (!pages->count)
        *pages = (struct visited_pages){0, pages->limit, address, physical, size};
    return ++pages->count < pages->limit;
}

static struct visited_pages visit_in(const struct paging_mode *mode, size_t limit)
{
    const struct paging paging = paging_in(mode);
    struct visited_pages pages = {.limit = limit};
    paging_visit(&paging, note_page, &pages);
    return pages;
}

UNIT_TEST(without_paging_addresses_are_physical)
{
    const struct paging paging = paging_of(&ram, CR0_PE, ROOT, CR4_PAE, 0);
    struct paging_walk walk;
    assert_int_equal(paging_walk(&paging, 0x12345678, &walk), PAGING_MAPPED);
    assert_int_equal(walk.physical, 0x12345678);
    assert_int_equal(walk.rights, PTE_WRITABLE | PTE_USER);
    assert_int_equal(paging_walk(&paging, X86_BIT(32), &walk), PAGING_INVALID);
}

UNIT_TEST(pages_of_every_size_are_found)
{
    for (const struct paging_mode *mode = modes; mode < modes + ARRAY_LEN(modes); mode++) {
        for (uint32_t leaf = mode->first_large; leaf < mode->levels; leaf++) {
            const uint64_t size = X86_BIT(mode->shifts[leaf]);
            struct paging_walk walk;
            map_page(mode, leaf);
            assert_int_equal(walk_in(mode, mode->address, &walk), PAGING_MAPPED);
            assert_int_equal(walk.physical, FRAME + mode->address % size);
            assert_int_equal(walk.depth, leaf + 1);
            assert_int_equal(load_u32(walk.steps[leaf].slot), walk.steps[leaf].entry);

            const struct visited_pages pages = visit_in(mode, SIZE_MAX);
            assert_int_equal(pages.count, 1);
            assert_int_equal(pages.address, align_down(mode->address, size));
            assert_int_equal(pages.physical, FRAME);
            assert_int_equal(pages.size, size);
        }
    }
}

UNIT_TEST(a_failed_walk_says_why)
{
    for (const struct paging_mode *mode = modes; mode < modes + ARRAY_LEN(modes); mode++) {
        struct paging_walk walk;
        map_page(mode, mode->levels - 1);
        assert_int_equal(walk_in(mode, mode->address ^ mode->non_canonical, &walk), PAGING_INVALID);
        for (uint32_t depth = mode->levels; depth-- > 0;) {
            set_entry(mode, depth, FRAME | OPEN);
            assert_int_equal(walk_in(mode, mode->address, &walk),
                             depth == mode->levels - 1 ? PAGING_MAPPED : PAGING_INVALID);
            set_entry(mode, depth, table_at(depth + 1) | OPEN | PTE_LARGE);
            if (mode->shifts[depth] > 30)
                assert_int_equal(walk_in(mode, mode->address, &walk), PAGING_INVALID);
            set_entry(mode, depth, FRAME | PTE_USER);
            assert_int_equal(walk_in(mode, mode->address, &walk), PAGING_NOT_PRESENT);
            set_entry(mode, depth, 0);
            assert_int_equal(walk_in(mode, mode->address, &walk), PAGING_EMPTY);
        }
    }
}

UNIT_TEST(any_level_but_the_root_of_pae_takes_rights_away)
{
    for (const struct paging_mode *mode = modes; mode < modes + ARRAY_LEN(modes); mode++) {
        for (uint32_t depth = 0; depth < mode->levels; depth++) {
            struct paging_walk walk;
            map_page(mode, mode->levels - 1);
            set_entry(mode, depth, table_at(depth + 1) | PTE_PRESENT);
            assert_int_equal(walk_in(mode, mode->address, &walk), PAGING_MAPPED);
            assert_int_equal(walk.rights, mode->levels == 3 && depth == 0 ? PTE_WRITABLE | PTE_USER : 0);
        }
    }
}

UNIT_TEST(a_visit_starts_in_the_upper_half_and_takes_each_table_once)
{
    for (const struct paging_mode *mode = modes; mode < modes + ARRAY_LEN(modes); mode++) {
        for (uint32_t depth = 0; depth < mode->levels; depth++) {
            const uint64_t entry = table_at(depth + 1) | OPEN;
            for (uint64_t offset = 0; offset < VM_PAGE_SIZE; offset += mode->entry_size)
                memcpy(memory + table_at(depth) + offset, &entry, mode->entry_size);
        }
        const struct visited_pages pages = visit_in(mode, SIZE_MAX);
        assert_int_equal(pages.count, VM_PAGE_SIZE / mode->entry_size);
        assert_int_equal(pages.address, mode->efer ? -mode->non_canonical : X86_BIT(31));
        assert_int_equal(visit_in(mode, 3).count, 3);
    }
}

/* Mostly present, and never with a reserved bit, which only the MMU minds. */
static uint64_t random_entry(uint64_t *random)
{
    const uint64_t bits = random_next(random);
    const uint64_t flags = (bits & (PTE_WRITABLE | PTE_USER)) | (bits >> 8 & 7 ? PTE_PRESENT : 0);
    return flags | (bits >> 16 & 7 ? (bits >> 32) % RAM_SIZE & PTE_ADDRESS : FRAME | PTE_LARGE);
}

UNIT_TEST(random_tables_read_as_in_the_emulator)
{
    uint64_t random = 1;
    for (const struct paging_mode *mode = modes; mode < modes + ARRAY_LEN(modes); mode++) {
        if (mode->cr4 & CR4_LA57)
            continue; /* the emulator has four levels at most */
        for (uint64_t offset = 0; offset < RAM_SIZE; offset += mode->entry_size) {
            const uint64_t entry = random_entry(&random);
            memcpy(memory + offset, &entry, mode->entry_size);
        }
        const struct cpu_regs regs = {.cr0 = CR0_PG | CR0_WP, .cr3 = ROOT, .cr4 = mode->cr4, .efer = mode->efer};
        size_t mapped = 0;
        for (int round = 0; round < 10000; round++) {
            const uint64_t bits = random_next(&random);
            const uint64_t address = mode->efer ? (uint64_t)sign_extend(bits, 48) : (uint32_t)bits;
            struct paging_walk ours;
            struct mmu_walk theirs;
            const bool found = walk_in(mode, address, &ours) == PAGING_MAPPED;
            assert_int_equal(found, mmu_walk_tables(&regs, &ram, address, &theirs));
            if (!found)
                continue;
            mapped++;
            assert_int_equal(ours.physical, theirs.physical);
            assert_int_equal(!!(ours.rights & PTE_USER), theirs.rights[true].readable);
            assert_int_equal(ours.rights == (PTE_USER | PTE_WRITABLE), theirs.rights[true].writable);
        }
        assert_in_range(mapped, 1000, 9000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_paging_addresses_are_physical),
        cmocka_unit_test(pages_of_every_size_are_found),
        cmocka_unit_test(a_failed_walk_says_why),
        cmocka_unit_test(any_level_but_the_root_of_pae_takes_rights_away),
        cmocka_unit_test(a_visit_starts_in_the_upper_half_and_takes_each_table_once),
        cmocka_unit_test(random_tables_read_as_in_the_emulator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
