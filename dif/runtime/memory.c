/* Loads and stores by D address, and scratch. */
#include "dif/runtime/internal.h"

#define MOST_SCRATCH (64 * MIB)
#define GUEST_PAGE_SIZE 4096
#define FIRST_STRING_READ 64
#define DTRACE_STRSIZE 256

void dif_memory_create(struct dif_runtime *runtime)
{
    /* Scratch never moves. The host pays only for the pages that get used. */
    struct segment *scratch = &runtime->segments[SEGMENT_SCRATCH];
    scratch->capacity = align_up(MIN(runtime->config.maxmem, MOST_SCRATCH), sizeof(uint64_t));
    scratch->bytes = must_calloc(scratch->capacity, 1);
    dif_memory_grow(runtime, SEGMENT_STRINGS, 1);

    const int64_t strsize = runtime->config.strsize;
    runtime->string_room = strsize == DIF_UNSET ? DTRACE_STRSIZE : (uint32_t)strsize;
    runtime->longest_string = strsize == DIF_UNSET ? dif_longest_value(runtime) : (uint32_t)strsize;
}

void dif_memory_destroy(struct dif_runtime *runtime)
{
    for (size_t id = 0; id < SEGMENT_COUNT; id++)
        free(runtime->segments[id].bytes);
}

uint64_t dif_memory_grow(struct dif_runtime *runtime, enum segment_id id, size_t size)
{
    struct segment *segment = &runtime->segments[id];
    const size_t offset = segment->used, end = offset + align_up(size, sizeof(uint64_t));
    if (end > segment->capacity && id == SEGMENT_STRINGS) {
        segment->capacity = MAX(end, segment->capacity * 2);
        segment->bytes = must_reallocarray(segment->bytes, segment->capacity, 1);
    } else if (end > segment->capacity) {
        uint8_t *moved =
            dif_budget_enlarge(&runtime->budget, DIF_SHARE_LASTING, segment->bytes, 1, &segment->capacity, end);
        if (!moved)
            return 0;
        segment->bytes = moved;
    }
    segment->used = end;
    memset(segment->bytes + offset, 0, segment->used - offset);
    return d_address(id, offset);
}

/* SEGMENT_COUNT or more for an address of the guest's. */
static uint64_t segment_of(uint64_t address)
{
    return (address - D_TAG) >> SEGMENT_SHIFT;
}

bool dif_is_own(uint64_t address)
{
    return segment_of(address) < SEGMENT_COUNT;
}

uint8_t *dif_memory_at(struct dif_runtime *runtime, uint64_t address)
{
    return runtime->segments[segment_of(address)].bytes + d_offset(address);
}

/* The rest of the segment; nothing if the address lies beyond it. Stale scratch may be read. */
static struct span readable(struct dif_runtime *runtime, uint64_t address)
{
    const struct segment *segment = &runtime->segments[segment_of(address)];
    const size_t size = segment_of(address) == SEGMENT_SCRATCH ? segment->capacity : segment->used;
    if (d_offset(address) >= size)
        return (struct span){0};
    return (struct span){segment->bytes + d_offset(address), size - d_offset(address)};
}

uint8_t *dif_writable(struct dif_runtime *runtime, uint64_t address, uint64_t size)
{
    const uint64_t id = segment_of(address);
    if (id < SEGMENT_COUNT && id != SEGMENT_STRINGS && runtime->segments[id].bytes &&
        range_within(d_offset(address), size, runtime->segments[id].used))
        return dif_memory_at(runtime, address);
    dif_raise(runtime, DIF_FAULT_BADADDR, address);
    return NULL;
}

bool dif_read(struct dif_runtime *runtime, uint64_t address, void *buffer, size_t size)
{
    if (!dif_is_own(address)) {
        const size_t done = runtime->guest.read(runtime->firing.context, address, buffer, size);
        return done == size || dif_raise(runtime, DIF_FAULT_BADADDR, address + done);
    }
    const struct span rest = readable(runtime, address);
    if (!rest.size)
        return dif_raise(runtime, DIF_FAULT_BADADDR, address);
    /* Scripts copy short strings with a generous size, so a segment is followed by zeroes. */
    memmove(buffer, rest.data, MIN(size, rest.size));
    if (size > rest.size)
        memset((uint8_t *)buffer + rest.size, 0, size - rest.size);
    return true;
}

/*
 * Reads into scratch, in growing pieces that stay inside a page. Text that runs into unmapped memory is a fault only
 * within its first `needed` characters, and else has not `ended`.
 */
static bool read_guest_string(struct dif_runtime *runtime, uint64_t address, size_t most, size_t needed,
                              struct string *string, bool *ended)
{
    struct segment *scratch = &runtime->segments[SEGMENT_SCRATCH];
    char *text = (char *)scratch->bytes + scratch->used;
    size_t length = 0;
    for (*ended = false; !*ended && length < most;) {
        const size_t to_page_end = GUEST_PAGE_SIZE - (address + length) % GUEST_PAGE_SIZE;
        const size_t wanted = MIN(MIN(most - length, to_page_end), length + FIRST_STRING_READ);
        if (!range_within(scratch->used + length, wanted, scratch->capacity))
            return dif_raise(runtime, DIF_FAULT_NOSCRATCH, 0);
        const size_t done = runtime->guest.read(runtime->firing.context, address + length, text + length, wanted);
        const size_t added = strnlen(text + length, done);
        length += added;
        *ended = added < done;
        if (!*ended && done < wanted) {
            if (length < needed)
                return dif_raise(runtime, DIF_FAULT_BADADDR, address + length);
            break;
        }
    }
    scratch->used += align_up(length, sizeof(uint64_t));
    *string = (struct string){text, length};
    return true;
}

static bool read_own_string(struct dif_runtime *runtime, uint64_t address, size_t most, struct string *string,
                            bool *ended)
{
    const struct span rest = readable(runtime, address);
    if (!rest.size)
        return dif_raise(runtime, DIF_FAULT_BADADDR, address);
    string->text = (const char *)rest.data;
    string->length = strnlen(string->text, MIN(most, rest.size));
    *ended = string->length < most;
    return true;
}

/* What DTrace would have read without a fault is no fault here, though we look further. */
static bool read_text(struct dif_runtime *runtime, uint64_t address, size_t most, size_t needed, struct string *string,
                      bool *ended)
{
    if (dif_is_own(address))
        return read_own_string(runtime, address, most, string, ended);
    if (runtime->config.strsize == DIF_UNSET)
        needed = MIN(needed, DTRACE_STRSIZE - 1);
    return read_guest_string(runtime, address, most, needed, string, ended);
}

bool dif_read_prefix(struct dif_runtime *runtime, uint64_t address, size_t most, struct string *string)
{
    bool ended;
    if (!read_text(runtime, address, most, most, string, &ended))
        return false;
    if (unlikely(!ended && string->length < most))
        dif_count_cut_string(runtime);
    return true;
}

bool dif_read_string(struct dif_runtime *runtime, uint64_t address, size_t limit, struct string *string)
{
    bool ended;
    if (!read_text(runtime, address, limit + 1, limit, string, &ended))
        return false;
    if (unlikely(!ended)) {
        string->length = MIN(string->length, limit);
        dif_count_cut_string(runtime);
    }
    return true;
}

void *dif_scratch(struct dif_runtime *runtime, uint64_t size, uint64_t *address)
{
    struct segment *scratch = &runtime->segments[SEGMENT_SCRATCH];
    if (size > scratch->capacity - scratch->used) {
        dif_raise(runtime, DIF_FAULT_NOSCRATCH, 0);
        return NULL;
    }
    *address = d_address(SEGMENT_SCRATCH, scratch->used);
    scratch->used += align_up(size, sizeof(uint64_t));
    return scratch->bytes + d_offset(*address);
}

/* It has room for one character more than the longest string, by which a cut shows. */
char *dif_scratch_offer(struct dif_runtime *runtime, size_t *size)
{
    const struct segment *scratch = &runtime->segments[SEGMENT_SCRATCH];
    *size = MIN((size_t)runtime->longest_string + 1, scratch->capacity - scratch->used);
    if (*size)
        return (char *)scratch->bytes + scratch->used;
    dif_raise(runtime, DIF_FAULT_NOSCRATCH, 0);
    return NULL;
}

bool dif_scratch_accept(struct dif_runtime *runtime, size_t size, size_t used, uint64_t *address)
{
    const struct segment *scratch = &runtime->segments[SEGMENT_SCRATCH];
    char *text = (char *)scratch->bytes + scratch->used;
    size_t length = used ? used - 1 : strnlen(text, size - 1);
    if (unlikely(length == size - 1)) {
        if (length < runtime->longest_string)
            return dif_raise(runtime, DIF_FAULT_NOSCRATCH, 0);
        text[--length] = '\0';
        dif_count_cut_string(runtime);
    }
    runtime->made_length = length;
    return dif_scratch(runtime, length + 1, address);
}

bool dif_scratch_string(struct dif_runtime *runtime, struct string string, uint64_t *address)
{
    const size_t length = MIN(string.length, runtime->longest_string);
    if (unlikely(length < string.length))
        dif_count_cut_string(runtime);
    char *copy = dif_scratch(runtime, length + 1, address);
    if (!copy)
        return false;
    memmove(copy, string.text, length);
    copy[length] = '\0';
    runtime->made_length = length;
    return true;
}
