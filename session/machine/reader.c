#include "session/machine/reader.h"

#include "session/machine/machine.h"
#include "symbols/kernel/package.h"

/* In the guest's time: how long it may send nothing, and how long an answer may take in all. */
#define PATIENCE (30 * NS_PER_SECOND)
#define LONGEST_ANSWER (600 * NS_PER_SECOND)
/* A damaged file system may crash the kernel, which then ends at once. */
#define KERNEL_WORDS "panic=-1 oops=panic"

struct reader {
    struct options options;
    struct machine machine;
    struct span unsent; /* of the request */
    struct text *answer;
    size_t parsed; /* of that */
    bool has_ended;
};

static void on_output(void *context, enum vm_stream stream, const void *data, size_t size)
{
    struct reader *const reader = context;
    if (stream != VM_STREAM_STDOUT || !reader->answer)
        return;
    text_append(reader->answer, data, size);
    vm_request_stop(reader->machine.vm);
}

static ptrdiff_t on_input(void *context, void *data, size_t size)
{
    struct span *const unsent = &((struct reader *)context)->unsent;
    size = MIN(size, unsent->size);
    if (!size)
        return -1;
    memcpy(data, unsent->data, size);
    *unsent = (struct span){unsent->data + size, unsent->size - size};
    return (ptrdiff_t)size;
}

static void on_exit_of_command(void *context, __attribute__((unused)) uint32_t pid, __attribute__((unused)) int status)
{
    ((struct reader *)context)->has_ended = true;
}

static void on_out_of_memory(void *context)
{
    on_exit_of_command(context, 0, 0);
}

struct reader *reader_start(const struct vm_config *model, struct vm *beneath, const char *root, struct error *err)
{
    static const struct machine_listener listener = {on_output, on_input, on_exit_of_command,
                                                     .out_of_memory = on_out_of_memory};
    struct reader *const reader = must_calloc(1, sizeof *reader);
    struct machine *const machine = &reader->machine;
    machine_init(machine, &reader->options);
    machine->listener = &listener;
    machine->listener_context = reader;
    machine_add_command(machine, (const char *[]){"reader", root, NULL});
    if (machine_open(machine, err)) {
        struct vm_disk *const disks = ARENA_ARRAY(&machine->arena, struct vm_disk, model->disk_count);
        for (size_t i = 0; i < model->disk_count; i++)
            disks[i] = (struct vm_disk){model->disks[i].path, .image = model->disks[i].image};
        struct vm_config *const config = &machine->config;
        config->disks = disks;
        config->disk_count = model->disk_count;
        config->beneath = beneath;
        config->program = "reader";
        config->append = KERNEL_WORDS;
        config->realtime = false;
        if (machine_power_on(machine, true, err))
            return reader;
    }
    error_format_prefix(err, "the guest that reads disks cannot start");
    reader_stop(reader);
    return NULL;
}

void reader_stop(struct reader *reader)
{
    if (!reader)
        return;
    machine_deinit(&reader->machine);
    free(reader);
}

/* Takes the last member off the answer, once that is whole. */
static bool find_end(struct reader *reader, struct text *complaint)
{
    struct text *const answer = reader->answer;
    struct span rest = {(const uint8_t *)text_string(answer) + reader->parsed, answer->length - reader->parsed};
    for (struct package_member member; package_next_member(&rest, &member);
         reader->parsed = answer->length - rest.size) {
        if (!streq(member.path, READER_END))
            continue;
        for (size_t i = 0; i < MIN(member.contents.size, KIB); i++)
            text_putc(complaint,
                      (char)(member.contents.data[i] >= ' ' && member.contents.data[i] <= '~' ? member.contents.data[i]
                                                                                              : '?'));
        text_truncate(answer, reader->parsed);
        return true;
    }
    return false;
}

static bool await_answer(struct reader *reader, struct error *err)
{
    struct vm *const vm = reader->machine.vm;
    const uint64_t last_moment = vm_time(vm) + LONGEST_ANSWER;
    AUTO_TEXT struct text complaint = {0};
    while (!find_end(reader, &complaint)) {
        const enum vm_stop stop = vm_run(vm, MIN(vm_time(vm) + PATIENCE, last_moment), err);
        if (stop == VM_STOP_ERROR)
            return false;
        if (reader->answer->length > READER_MAX_ANSWER)
            return error_set(err, "what is wanted of it is more than %d GiB", (int)(READER_MAX_ANSWER / GIB));
        if (reader->has_ended || (stop != VM_STOP_REQUESTED && stop != VM_STOP_INIT_READY &&
                                  stop != VM_STOP_INIT_SET_UP && stop != VM_STOP_EXEC))
            return error_set(err, "the guest that reads it has %s: its file systems may be damaged",
                             stop == VM_STOP_TIME ? "hung" : "crashed");
    }
    return !complaint.length || error_set(err, "%s", complaint.data);
}

bool reader_ask(struct reader *reader, const struct reader_request *request, struct text *members, struct error *err)
{
    reader->unsent = (struct span){(const uint8_t *)request, sizeof *request};
    reader->answer = members;
    reader->parsed = 0;
    const bool has_answered = await_answer(reader, err);
    reader->answer = NULL;
    return has_answered;
}
