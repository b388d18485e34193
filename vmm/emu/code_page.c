#include "vmm/emu/code_page.h"

#include <sys/mman.h>

#include "vmm/emu/emu.h"

#define CHUNK_COUNT (96 * MIB / CODE_CHUNK_SIZE)
/* The cache is tidied each time that this share of its chunks has been taken. */
#define EPOCHS_PER_CACHE 8

/* No direct branch from between these leaves the lower half. */
#define LOWEST_ROAMING (4 * GIB)
#define HIGHEST_ROAMING (X86_BIT(47) - 4 * GIB)

bool code_cache_init(struct code_cache *cache, uint32_t divisor, struct error *err)
{
    cache->chunk_limit = CHUNK_COUNT / divisor - 1;
    cache->page_limit = CODE_PAGE_COUNT / divisor - 1;
    cache->memory_size = CHUNK_COUNT / divisor * CODE_CHUNK_SIZE;
    void *const memory =
        mmap(NULL, cache->memory_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return error_errno(err, "cannot allocate the emulator's cache of decoded code");
    madvise(memory, cache->memory_size, MADV_HUGEPAGE);
    cache->memory = memory;
    cache->next_chunks = must_calloc(cache->chunk_limit + 1, sizeof *cache->next_chunks);
    cache->pages = must_calloc(cache->page_limit + 1, sizeof *cache->pages);
    return true;
}

void code_cache_deinit(struct code_cache *cache)
{
    if (cache->memory)
        munmap(cache->memory, cache->memory_size);
    free(cache->next_chunks);
    free(cache->pages);
    map_free(&cache->breakpoint_counts);
}

static void ask_for_tidying(struct emu *emu)
{
    emu->code.needs_tidying = true;
    cpu_yield(emu->cpu);
}

/* ---- A vCPU's map ---- */

static void vacate(struct code_map *map, uint32_t half, uint32_t slot)
{
    uint64_t *const place = &map->places[map->numbers[half][slot]];
    if (code_slot(*place) == slot && *place >> 63 == half)
        *place = 0;
}

void code_unmap_page(struct cpu *cpu, uint64_t address)
{
    vacate(&cpu->code, address >> 63, code_slot(address));
}

void code_unmap_half(struct cpu *cpu, uint32_t half)
{
    struct code_map *const map = &cpu->code;
    for (uint32_t i = 0; i < map->filled_count[half]; i++) {
        vacate(map, half, map->filled[half][i]);
        map->numbers[half][map->filled[half][i]] = 0;
    }
    map->filled_count[half] = 0;
}

static void map_page(struct code_map *map, const struct code_page *page, uint64_t rip)
{
    const uint32_t half = rip >> 63, slot = code_slot(rip);
    if (map->numbers[half][slot])
        vacate(map, half, slot);
    else
        map->filled[half][map->filled_count[half]++] = slot;
    map->numbers[half][slot] = page->number;
    map->places[page->number] = code_place(rip);
}

void code_count_breakpoint(struct emu *emu, uint64_t address, int32_t change)
{
    struct map *const counts = &emu->code.breakpoint_counts;
    const uintptr_t old = (uintptr_t)map_get(counts, address / VM_PAGE_SIZE);
    if (old + change)
        map_put(counts, address / VM_PAGE_SIZE, (void *)(old + change));
    else
        map_remove(counts, address / VM_PAGE_SIZE);
    if (old)
        return;
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        code_unmap_page(&emu->vcpus[index].cpu, address);
    cpu_yield(emu->cpu);
}

/* ---- Pages ---- */

static struct mmu_page *ram_page_of(struct emu *emu, const uint8_t *bytes)
{
    return mmu_page_at(emu, bytes - emu->ram->base);
}

static struct code_page *make_page(struct emu *emu, const uint8_t *bytes, uint64_t address, bool roams)
{
    struct code_cache *const cache = &emu->code;
    struct mmu_page *const in_ram = ram_page_of(emu, bytes);
    if (cache->pages_used == cache->page_limit) {
        ask_for_tidying(emu);
        return NULL;
    }
    struct code_page *const page = cache->free_pages ?: &cache->pages[++cache->pages_made];
    cache->free_pages = page->next_of_ram;
    cache->pages_used++;

    if (!in_ram->code)
        mmu_protect(emu, bytes - emu->ram->base);
    *page = (struct code_page){.bytes = bytes,
                               .address = address,
                               .number = page - cache->pages,
                               .mode = cpu_mode(&emu->cpu->regs),
                               .roams = roams,
                               .chunk_used = CODE_CHUNK_SIZE,
                               .next_of_ram = in_ram->code};
    in_ram->code = page;
    if (!roams) {
        page->next_at_address = *code_pages_at(cache, address);
        *code_pages_at(cache, address) = page;
    }
    return page;
}

static struct code_page *choose_page(struct cpu *cpu, const uint8_t *bytes, uint64_t address)
{
    const uint32_t mode = cpu_mode(&cpu->regs);
    struct code_page *roaming = NULL;
    for (struct code_page *page = ram_page_of(cpu->emu, bytes)->code; page; page = page->next_of_ram) {
        if (page->roams)
            roaming = page;
        else if (page->mode == mode && page->address == address)
            return page;
    }
    const bool roams = mode == MODE_USER64 && address >= LOWEST_ROAMING && address < HIGHEST_ROAMING &&
                       !code_has_breakpoints(&cpu->emu->code, address) &&
                       !(roaming && cpu->code.places[roaming->number]);
    return roams && roaming ? roaming : make_page(cpu->emu, bytes, address, roams);
}

struct code_page *code_page_find(struct cpu *cpu, const uint8_t *code, uint64_t rip)
{
    const size_t offset = page_offset((uintptr_t)code);
    struct code_page *const page = choose_page(cpu, code - offset, rip - offset);
    if (!page)
        return NULL;
    page->epoch = cpu->emu->code.epoch;
    if (cpu->regs.code_size == 8)
        map_page(&cpu->code, page, rip);
    return page;
}

uint32_t code_page_allocate(struct emu *emu, struct code_page *page, size_t size)
{
    struct code_cache *const cache = &emu->code;
    if (page->chunk_used + size > CODE_CHUNK_SIZE) {
        if (cache->chunks_used >= cache->chunk_limit) {
            ask_for_tidying(emu);
            return 0;
        }
        const uint32_t chunk = cache->free_chunks ?: ++cache->chunks_made;
        cache->free_chunks = cache->next_chunks[chunk];
        cache->next_chunks[chunk] = page->chunk;
        page->chunk = chunk;
        page->chunk_used = 0;
        cache->chunks_used++;
        cache->needs_tidying |= ++cache->chunks_in_epoch > cache->chunk_limit / EPOCHS_PER_CACHE;
    }
    page->chunk_used += size;
    return page->chunk * CODE_CHUNK_SIZE + page->chunk_used - size;
}

void code_page_release(struct emu *emu, struct code_page *page)
{
    struct code_page **link = &ram_page_of(emu, page->bytes)->code;
    while (*link != page)
        link = &(*link)->next_of_ram;
    *link = page->next_of_ram;
    if (!page->roams) {
        for (link = code_pages_at(&emu->code, page->address); *link != page;)
            link = &(*link)->next_at_address;
        *link = page->next_at_address;
    }
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        emu->vcpus[index].cpu.code.places[page->number] = 0;
    page->bytes = NULL;
    page->next_of_ram = emu->code.released_pages;
    emu->code.released_pages = page;
    ask_for_tidying(emu);
}

/* ---- Eviction ---- */

static void free_released(struct code_cache *cache)
{
    for (struct code_page *page; (page = cache->released_pages);) {
        for (uint32_t chunk; (chunk = page->chunk); cache->chunks_used--) {
            page->chunk = cache->next_chunks[chunk];
            cache->next_chunks[chunk] = cache->free_chunks;
            cache->free_chunks = chunk;
        }
        cache->released_pages = page->next_of_ram;
        page->next_of_ram = cache->free_pages;
        cache->free_pages = page;
        cache->pages_used--;
    }
}

/* Whether the next epoch could run out. */
static bool is_short_of_room(const struct code_cache *cache)
{
    return cache->chunks_used > cache->chunk_limit - cache->chunk_limit / EPOCHS_PER_CACHE ||
           cache->pages_used > cache->page_limit - cache->page_limit / EPOCHS_PER_CACHE;
}

static void evict_oldest(struct emu *emu)
{
    struct code_cache *const cache = &emu->code;
    struct code_page *const end = cache->pages + cache->pages_made + 1;
    uint32_t age = 0;
    for (const struct code_page *page = cache->pages; page < end; page++)
        age = page->bytes ? MAX(age, cache->epoch - page->epoch) : age;
    for (struct code_page *page = cache->pages; page < end && (cache->flush_wanted || is_short_of_room(cache));
         page++) {
        if (page->bytes && (cache->flush_wanted || cache->epoch - page->epoch == age)) {
            block_drop_page(emu, page);
            free_released(cache);
        }
    }
}

/* A page that is in use will be mapped again, and so come to the new epoch. */
static void start_epoch(struct emu *emu)
{
    emu->code.epoch++;
    emu->code.chunks_in_epoch = 0;
    for (uint32_t index = 0; index < 2 * emu->vcpu_count; index++)
        code_unmap_half(&emu->vcpus[index / 2].cpu, index % 2);
}

void code_cache_tidy(struct emu *emu)
{
    struct code_cache *const cache = &emu->code;
    free_released(cache);
    if (cache->flush_wanted || cache->chunks_in_epoch > cache->chunk_limit / EPOCHS_PER_CACHE ||
        cache->chunks_used >= cache->chunk_limit || cache->pages_used == cache->page_limit) {
        for (; cache->flush_wanted || is_short_of_room(cache); cache->flush_wanted = false)
            evict_oldest(emu);
        start_epoch(emu);
    }
    cache->needs_tidying = false;
}
