#include "vmm/channel/input.h"

#include "vmm/device.h"

#define DIALOGUE_LINES 256

/* 0 if more is needed. */
static size_t whole_piece(const struct channel_input *input, bool exact)
{
    const char *const newline = input->pieces < DIALOGUE_LINES ? memchr(input->buffer, '\n', input->length) : NULL;
    if (exact && newline)
        return (size_t)(newline + 1 - input->buffer);
    return !exact || input->length == sizeof input->buffer ? input->length : 0;
}

ptrdiff_t channel_input_next(struct channel_input *input, struct vm *vm, bool exact, char *piece)
{
    while (!input->ended && !whole_piece(input, exact)) {
        const ptrdiff_t size = vmm_read_input(vm, input->buffer + input->length, sizeof input->buffer - input->length);
        if (size < 0)
            break;
        input->ended = size == 0;
        input->length += (size_t)size;
    }
    const size_t size = whole_piece(input, exact) ?: input->length;
    if (!size)
        return input->ended ? 0 : -1;
    memcpy(piece, input->buffer, size);
    input->length -= size;
    memmove(input->buffer, input->buffer + size, input->length);
    input->pieces++;
    return (ptrdiff_t)size;
}
