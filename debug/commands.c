/* What each of gdb's requests does, and its answer. */
#include <inttypes.h>

#include "debug/internal.h"

#define FEATURES                                                                                                       \
    "QStartNoAckMode+;swbreak+;hwbreak+;vContSupported+;qXfer:features:read+;qXfer:exec-file:read+;qXfer:libraries:"   \
    "read+"
#define SHOWN_BYTES 40

/* By gdb's own numbering. */
enum gdb_signal {
    GDB_SIGINT = 2,
    GDB_SIGTRAP = 5,
    GDB_SIGABRT = 6,
    GDB_SIGSEGV = 11,
};

void commands_describe_stop(const struct debugger *debugger, struct text *reply)
{
    static const char *const point_names[] = {"swbreak", "hwbreak", "watch", "rwatch", "awatch"};
    const struct debug_stop *const stop = &debugger->stop;
    const enum gdb_signal signal = stop->reason == STOP_INTERRUPTED ? GDB_SIGINT
                                   : stop->reason == STOP_CRASH     ? GDB_SIGABRT
                                   : stop->reason == STOP_FAULT     ? GDB_SIGSEGV
                                                                    : GDB_SIGTRAP;
    text_printf(reply, "T%02xthread:%" PRIx32 ";", signal, stop->cpu + 1);
    if (stop->reason == STOP_AT_POINT && stop->point >= GDB_WATCH_WRITES)
        text_printf(reply, "%s:%" PRIx64 ";", point_names[stop->point], stop->address);
    else if (stop->reason == STOP_AT_POINT)
        text_printf(reply, "%s:;", point_names[stop->point]);
    else if (stop->reason == STOP_MODULE)
        text_puts(reply, "library:;");
    else if (stop->reason == STOP_AT_BEGINNING)
        text_puts(reply, "replaylog:begin;");
}

/* ---- Memory ---- */

static uint64_t page_table_for(struct debugger *debugger, uint64_t address)
{
    return probes_page_table(debugger->host.probes, debugger_cpu(debugger), address, false);
}

static size_t read_physical(struct vm *vm, uint64_t address, uint8_t *out, size_t size)
{
    size_t done = 0;
    for (const uint8_t *byte; done < size && (byte = vm_physical(vm, address + done, 1)); done++)
        out[done] = *byte;
    return done;
}

static size_t read_memory(struct debugger *debugger, uint64_t address, uint8_t *out, size_t size)
{
    return debugger->is_physical
               ? read_physical(debugger->host.vm, address, out, size)
               : vcpu_read(debugger_cpu(debugger), page_table_for(debugger, address), address, out, size);
}

/* gdb reads much on the off chance, and reports a failure itself. */
static void answer_read(struct debugger *debugger, const struct gdb_request *request, struct text *reply)
{
    const size_t wanted = MIN(request->size, PACKET_MAX_SIZE / 2);
    AUTO_FREE uint8_t *bytes = must_malloc(wanted + 1);
    const size_t size = read_memory(debugger, request->address, bytes, wanted);
    packet_put_hex(reply, bytes, size);
    if (!size)
        text_puts(reply, "E0e");
}

/* A write that changes nothing starts no new future. */
static bool write_memory(struct debugger *debugger, uint64_t address, const struct text *data, struct error *err)
{
    AUTO_FREE uint8_t *before = must_malloc(data->length + 1);
    const size_t mapped = read_memory(debugger, address, before, data->length);
    if (mapped < data->length)
        return error_set(err, "no memory is mapped at %#" PRIx64, address + mapped);
    for (size_t done = 0, size; done < data->length; done += size) {
        uint64_t physical = address + done;
        size = MIN(data->length - done, VM_PAGE_SIZE - physical % VM_PAGE_SIZE);
        if (!debugger->is_physical)
            vcpu_translate(debugger_cpu(debugger), page_table_for(debugger, physical), physical, &physical);
        if (memcmp(before + done, data->data + done, size) != 0 &&
            !vm_write_physical(debugger->host.vm, physical, data->data + done, size, err))
            return false;
    }
    return true;
}

/* ---- Documents ---- */

static bool answer_document(struct debugger *debugger, const struct gdb_request *request, struct text *reply,
                            struct error *err)
{
    AUTO_TEXT struct text whole = {0};
    const char *name;
    if (request->verb == GDB_READ_DESCRIPTION)
        registers_describe(&whole);
    else if (request->verb == GDB_READ_LIBRARIES)
        files_list_modules(debugger, &whole);
    else if ((name = files_kernel_name(debugger, err)))
        text_puts(&whole, name);
    else
        return false;
    const size_t start = MIN(request->address, whole.length), size = MIN(request->size, whole.length - start);
    text_putc(reply, start + size < whole.length ? 'm' : 'l');
    text_append(reply, text_string(&whole) + start, size);
    return true;
}

/* ---- Threads ---- */

static void take_task(void *context, const struct probes_stack *stack)
{
    if (*stack->task)
        text_printf(context, ", %s", stack->task);
}

static void describe_thread(struct debugger *debugger, uint32_t cpu, struct text *reply)
{
    AUTO_TEXT struct text about = {0};
    text_printf(&about, "CPU %" PRIu32, cpu);
    if (vcpu_online(vm_cpu(debugger->host.vm, cpu)))
        probes_visit_cpu(debugger->host.probes, cpu, take_task, &about);
    else
        text_puts(&about, ", not started");
    packet_put_hex(reply, about.data, about.length);
}

static uint32_t cpu_of(const struct debugger *debugger, uint64_t thread)
{
    return thread == GDB_NO_THREAD ? debugger->selection.cpu : (uint32_t)thread - 1;
}

static void follow_selection(struct debugger *debugger, const struct gdb_request *request)
{
    struct debug_selection *const selection = &debugger->selection;
    if (request->verb == GDB_THREAD_INFO) {
        selection->cpu = selection->before_request;
        selection->has_listed = true;
    }
    if (request->verb == GDB_CHOOSE_THREAD && !selection->has_listed)
        selection->cpu = cpu_of(debugger, request->thread);
    selection->before_request = selection->cpu;
    if (request->verb == GDB_THREAD_IS_ALIVE)
        selection->cpu = cpu_of(debugger, request->thread);
}

/* Going backward has no vCont, so gdb names a thread that is to move alone beforehand. */
static bool resume(struct debugger *debugger, const struct gdb_request *request, struct error *err)
{
    const bool is_backward = request->verb == GDB_RESUME_BACKWARD;
    if (is_backward && !debugger->host.config->history)
        return error_set(err, "going back in time needs the emulator");
    const uint64_t thread = request->thread ?: debugger->moving_thread;
    debugger->owes = OWES_STOP;
    link_owe_answer(debugger->link, false);
    motion_resume(debugger,
                  (struct vm_focus){vm_cpu(debugger->host.vm, cpu_of(debugger, thread)), request->steps,
                                    is_backward ? thread != GDB_NO_THREAD : request->alone},
                  is_backward);
    return true;
}

static void run_monitor(struct debugger *debugger, const struct gdb_request *request)
{
    AUTO_TEXT struct text printed = {0};
    monitor_run(debugger, text_string(&request->data), &printed);
    debugger_print(debugger, text_string(&printed));
    if (!debugger_holds_guest(debugger))
        debugger->owes = OWES_MONITOR;
}

/* ---- Requests ---- */

/* An answer that stays empty becomes "OK". */
static bool carry_out(struct debugger *debugger, const struct gdb_request *request, struct text *reply,
                      struct error *err)
{
    const struct vm_config *const config = debugger->host.config;
    const uint64_t slide = kernel_slide(debugger->host.kernel);
    AUTO_TEXT struct text bytes = {0};
    if (request->thread > config->cpus)
        return error_set(err, "there is no thread %" PRIu64, request->thread);
    follow_selection(debugger, request);
    switch (request->verb) {
    case GDB_FEATURES:
        text_printf(reply, "PacketSize=%" PRIx64 ";" FEATURES "%s", PACKET_MAX_SIZE,
                    config->history ? ";ReverseContinue+;ReverseStep+" : "");
        break;
    case GDB_NO_ACKS: debugger->acknowledges = false; break;
    case GDB_WHY_STOPPED: commands_describe_stop(debugger, reply); break;
    case GDB_WAS_ATTACHED: text_putc(reply, debugger->is_own_child ? '0' : '1'); break;
    case GDB_OFFSETS: text_printf(reply, "Text=%" PRIx64 ";Data=%" PRIx64 ";Bss=%" PRIx64, slide, slide, slide); break;
    case GDB_READ_DESCRIPTION:
    case GDB_READ_PROGRAM_NAME:
    case GDB_READ_LIBRARIES: return answer_document(debugger, request, reply, err);
    case GDB_MONITOR: run_monitor(debugger, request); break;

    case GDB_FIRST_THREADS:
        for (uint32_t thread = 1; thread <= config->cpus; thread++)
            text_printf(reply, "%c%" PRIx32, thread == 1 ? 'm' : ',', thread);
        break;
    case GDB_MORE_THREADS: text_putc(reply, 'l'); break;
    case GDB_CURRENT_THREAD: text_printf(reply, "QC%" PRIx32, debugger->cpu + 1); break;
    case GDB_THREAD_INFO: describe_thread(debugger, cpu_of(debugger, request->thread), reply); break;
    case GDB_CHOOSE_THREAD: debugger->cpu = cpu_of(debugger, request->thread); break;
    case GDB_CHOOSE_MOVING_THREAD: debugger->moving_thread = request->thread; break;

    case GDB_READ_REGISTERS:
    case GDB_READ_REGISTER:
        if (!registers_read(debugger, request->verb == GDB_READ_REGISTER ? request->address : REGISTERS_ALL, &bytes,
                            err))
            return false;
        packet_put_hex(reply, bytes.data, bytes.length);
        break;
    case GDB_WRITE_REGISTER: return registers_write(debugger, request->address, &request->data, err);
    case GDB_WRITE_REGISTERS: return registers_write(debugger, REGISTERS_ALL, &request->data, err);
    case GDB_READ_MEMORY: answer_read(debugger, request, reply); break;
    case GDB_WRITE_MEMORY: return write_memory(debugger, request->address, &request->data, err);
    case GDB_IS_PHYSICAL: text_putc(reply, debugger->is_physical ? '1' : '0'); break;
    case GDB_SET_PHYSICAL: debugger->is_physical = request->address; break;

    case GDB_INSERT_POINT: return points_insert(debugger, request, err);
    case GDB_REMOVE_POINT: points_remove(debugger, request); break;
    case GDB_RESUME_ACTIONS: text_puts(reply, "vCont;c;C;s;S"); break;
    case GDB_RESUME:
    case GDB_RESUME_BACKWARD: return resume(debugger, request, err);
    case GDB_DETACH: debugger->presence = DEBUGGER_DETACHED; break;
    case GDB_KILL:
    case GDB_KILL_SILENTLY:
        debugger->presence = DEBUGGER_KILLED;
        debugger->owes = request->verb == GDB_KILL ? OWES_KILL : OWES_NOTHING;
        break;
    case GDB_THREAD_IS_ALIVE:
    case GDB_UNKNOWN:
    case GDB_MALFORMED: break;
    }
    return true;
}

static void name_malformed(const struct text *payload, struct error *err)
{
    char shown[SHOWN_BYTES + 1] = {0};
    for (size_t i = 0; i < MIN(payload->length, SHOWN_BYTES); i++)
        shown[i] = (char)(payload->data[i] >= ' ' && payload->data[i] <= '~' ? payload->data[i] : '?');
    error_format(err, "a packet is malformed or too long: %s", shown);
}

void commands_run(struct debugger *debugger, const struct gdb_request *request, const struct text *payload)
{
    AUTO_TEXT struct text reply = {0};
    struct error err;
    if (request->verb == GDB_MALFORMED)
        name_malformed(payload, &err);
    if (request->verb == GDB_MALFORMED || !carry_out(debugger, request, &reply, &err)) {
        error_prefix(&err, "gdb");
        debugger->host.complain(debugger->host.context, err.message);
        text_puts(&reply, "E16");
    }
    if (!reply.length && request->verb != GDB_UNKNOWN)
        text_puts(&reply, "OK");
    if (debugger->owes == OWES_NOTHING && request->verb != GDB_KILL_SILENTLY)
        debugger_send(debugger, &reply);
}
