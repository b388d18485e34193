/* The log of what the host has given the guest. It can grow as large as all files that the guest reads, so it is a
 * file. */
#include <errno.h>
#include <inttypes.h>
#include <sys/uio.h>
#include <unistd.h>

#include "vmm/history/internal.h"

#define LOG_FAILURE "cannot keep the guest's history in its temporary file"

struct log_header {
    int32_t result; /* the size of what follows, unless it is negative */
    uint32_t kind;  /* enum answer_kind */
};

static size_t size_of(const struct log_header *header)
{
    return MAX(header->result, 0);
}

static bool read_log(const struct vm_history *history, uint64_t offset, void *out, size_t size)
{
    return pread(fileno(history->log), out, size, (off_t)offset) == (ssize_t)size;
}

bool vmm_recall_answer(struct vm *vm, void *data, size_t room, ptrdiff_t *result)
{
    if (!vm_in_past(vm))
        return false;
    struct vm_history *const history = vm->history;
    struct log_header header;
    uint64_t *const offset = &history->cursor.log_offset;
    *result = 0;
    if (!read_log(history, *offset, &header, sizeof header) || size_of(&header) > room ||
        !read_log(history, *offset + sizeof header, data, size_of(&header))) {
        vmm_fail(vm, LOG_FAILURE);
        return true;
    }
    *offset += sizeof header + size_of(&header);
    *result = header.result;
    return true;
}

void vmm_log_answer(struct vm *vm, enum answer_kind kind, const void *data, ptrdiff_t result)
{
    if (!history_is_kept(vm))
        return;
    struct vm_history *const history = vm->history;
    struct log_header header = {(int32_t)result, kind};
    const struct iovec parts[] = {{&header, sizeof header}, {(void *)data, size_of(&header)}};
    const size_t size = sizeof header + size_of(&header);
    const ssize_t written = pwritev(fileno(history->log), parts, ARRAY_LEN(parts), (off_t)history->log_size);
    if (written != (ssize_t)size)
        vmm_fail(vm, LOG_FAILURE ": %s", strerror(written < 0 ? errno : ENOSPC));
    history->cursor.log_offset = history->log_size += size;
    if (kind == ANSWER_OF_CHANGE) {
        history->irreversible_size = history->log_size;
        history->irreversible_time = vm_time(vm);
    }
}

ptrdiff_t vmm_read_input(struct vm *vm, void *data, size_t size)
{
    ptrdiff_t result;
    if (vmm_recall_answer(vm, data, size, &result))
        return result;
    struct text *const unread = vm->history ? &vm->history->unread_input : NULL;
    if (unread && unread->length) {
        result = (ptrdiff_t)MIN(size, unread->length);
        memcpy(data, unread->data, result);
        memmove(unread->data, unread->data + result, unread->length - result);
        text_truncate(unread, unread->length - result);
    } else {
        result = vm->hooks.input(vm->hooks.context, data, size);
    }
    vmm_log_answer(vm, ANSWER_OF_INPUT, data, result);
    return result;
}

bool history_cut_log(struct vm *vm, struct error *err)
{
    struct vm_history *const history = vm->history;
    if (history->cursor.log_offset < history->irreversible_size)
        return error_set(err,
                         "the guest cannot be changed before timestamp %" PRIu64
                         ", when it last wrote to a :rw share or sent a packet: the world outside cannot go back",
                         history->irreversible_time);

    AUTO_TEXT struct text input = {0};
    struct log_header header;
    for (uint64_t at = history->cursor.log_offset; at < history->log_size; at += sizeof header + size_of(&header)) {
        if (!read_log(history, at, &header, sizeof header))
            return error_set(err, LOG_FAILURE);
        if (header.kind != ANSWER_OF_INPUT || !size_of(&header))
            continue;
        text_repeat(&input, '\0', size_of(&header));
        if (!read_log(history, at + sizeof header, input.data + input.length - size_of(&header), size_of(&header)))
            return error_set(err, LOG_FAILURE);
    }
    text_append(&input, text_string(&history->unread_input), history->unread_input.length);
    text_truncate(&history->unread_input, 0);
    text_append(&history->unread_input, input.data, input.length);
    history->log_size = history->cursor.log_offset;
    return true;
}
