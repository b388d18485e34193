#include <sys/mman.h>

#include "vmm/emu/emu.h"

/* A streak of this many stores wins a page. Each stall makes it four times as long. */
#define LEAST_STREAK 2u
#define MOST_STALLS 4

static struct page_sharing *sharing_of(const struct emu *emu, uint64_t physical)
{
    return &emu->sharing[physical / VM_PAGE_SIZE];
}

static uint8_t number_of(const struct cpu *cpu)
{
    return (uint8_t)(cpu->regs.index + 1);
}

size_t sharing_table_size(const struct emu *emu)
{
    return align_up(emu->mmu.page_count * sizeof *emu->sharing, VM_PAGE_SIZE);
}

bool sharing_init(struct emu *emu, struct error *err)
{
    if (emu->vcpu_count == 1)
        return true;
    void *const table =
        mmap(NULL, sharing_table_size(emu), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        return error_errno(err, "cannot allocate the emulator's list of shared pages");
    emu->sharing = table;
    return true;
}

void sharing_deinit(struct emu *emu)
{
    if (emu->sharing)
        munmap(emu->sharing, sharing_table_size(emu));
}

void sharing_reset(struct emu *emu)
{
    for (uint64_t number = 0; number < emu->sharing_versions.source.page_count; number++)
        versions_open(&emu->sharing_versions, number);
    if (emu->sharing)
        madvise(emu->sharing, sharing_table_size(emu), MADV_DONTNEED);
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        mmu_flush(&emu->vcpus[index].cpu);
}

struct cpu *sharing_keeper(struct emu *emu, uint64_t physical)
{
    const uint8_t keeper = emu->sharing ? sharing_of(emu, physical)->keeper : 1;
    return keeper ? &emu->vcpus[keeper - 1].cpu : NULL;
}

bool sharing_lets_write(const struct cpu *cpu, uint64_t physical)
{
    return !cpu->emu->sharing || sharing_of(cpu->emu, physical)->keeper == number_of(cpu);
}

/* When the instruction that runs has started. */
static uint64_t start_time(const struct cpu *cpu)
{
    return cpu_time(cpu) - (cpu->insn != NULL);
}

bool sharing_lets_read(const struct cpu *cpu, uint64_t physical)
{
    if (sharing_lets_write(cpu, physical))
        return true;
    const struct page_sharing *const page = sharing_of(cpu->emu, physical);
    return !page->keeper && page->settled < cpu_time(cpu);
}

static void hand_over(struct cpu *cpu, struct page_sharing *page, uint64_t physical)
{
    mmu_protect(cpu->emu, physical);
    page->settled = cpu_time(sharing_keeper(cpu->emu, physical));
    page->keeper = page->writer = 0;
    if (page->settled > start_time(cpu))
        page->stalls = MIN(page->stalls + 1, MOST_STALLS);
    else if (page->stalls)
        page->stalls--;
}

static void keep(struct cpu *cpu, struct page_sharing *page, uint64_t physical)
{
    page->keeper = number_of(cpu);
    mmu_withhold(cpu, physical);
}

void sharing_claim(struct cpu *cpu, uint64_t physical, bool write)
{
    if (sharing_lets_write(cpu, physical))
        return;
    struct page_sharing *const page = sharing_of(cpu->emu, physical);
    if (page->keeper || write)
        versions_open(&cpu->emu->sharing_versions, (size_t)(page - cpu->emu->sharing) * sizeof *page / VM_PAGE_SIZE);
    if (page->keeper)
        hand_over(cpu, page, physical);
    if (page->settled > start_time(cpu)) {
        cpu_spend(cpu, page->settled - start_time(cpu));
        cpu_yield(cpu);
        schedule_note_stall(cpu->emu);
    }
    if (!write)
        return;

    /* An event's delivery cannot wait, so it takes the page at once. */
    schedule_order(cpu);
    page->streak = page->writer == number_of(cpu) ? page->streak + 1 : 1;
    page->writer = number_of(cpu);
    if (!cpu->insn || page->streak >= LEAST_STREAK << 2 * page->stalls)
        keep(cpu, page, physical);
}
