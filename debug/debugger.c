/* The stub's life, and the turns of its conversation with gdb. */
#include "debug/internal.h"

/* What one `O` packet carries, well within any gdb's buffer. */
#define PRINTED_AT_ONCE 128

struct debugger *debugger_open(const char *where, struct error *err)
{
    struct gdb_link *const link = link_open(where, err);
    if (!link)
        return NULL;
    struct debugger *const debugger = must_calloc(1, sizeof *debugger);
    debugger->link = link;
    debugger->is_own_child = streq(where, "-");
    debugger->acknowledges = true;
    debugger->goal = debugger->first_place = debugger->crash.fault.began = VM_MOMENT_NEVER;
    return debugger;
}

int debugger_descriptor(const struct debugger *debugger)
{
    return link_descriptor(debugger->link);
}

void debugger_prepare(struct debugger *debugger, const struct debugger_host *host)
{
    debugger->host = *host;
    vm_set_debugger(host->vm, &(struct vm_debugger){debugger, points_arrive, motion_step_done});
}

bool debugger_holds_guest(const struct debugger *debugger)
{
    return debugger->motion == MOTION_HELD;
}

const struct vm_moment *debugger_goal(const struct debugger *debugger)
{
    return debugger->goal.step == VM_MOMENT_NEVER.step ? NULL : &debugger->goal;
}

/* ---- Sending ---- */

static void send_bytes(struct debugger *debugger, const struct text *bytes)
{
    if (debugger->presence != DEBUGGER_VANISHED && !link_send(debugger->link, bytes) &&
        debugger->presence == DEBUGGER_STAYS)
        debugger->presence = DEBUGGER_VANISHED;
}

void debugger_send(struct debugger *debugger, const struct text *payload)
{
    link_owe_answer(debugger->link, false);
    text_truncate(&debugger->last_sent, 0);
    packet_frame('$', payload, &debugger->last_sent);
    send_bytes(debugger, &debugger->last_sent);
}

void debugger_print(struct debugger *debugger, const char *text)
{
    AUTO_TEXT struct text packet = {0};
    for (size_t size; (size = strnlen(text, PRINTED_AT_ONCE)); text += size) {
        text_truncate(&packet, 0);
        text_putc(&packet, 'O');
        packet_put_hex(&packet, text, size);
        debugger_send(debugger, &packet);
    }
}

static void acknowledge(struct debugger *debugger, char sign)
{
    AUTO_TEXT struct text bytes = {0};
    text_putc(&bytes, sign);
    if (debugger->acknowledges)
        send_bytes(debugger, &bytes);
}

/* The guest has stopped, and all that it has traced is printed by now. */
static void pay_answer(struct debugger *debugger)
{
    AUTO_TEXT struct text printed = {0}, reply = {0};
    if (debugger->stop.message)
        text_printf(&printed, "vdtrace: %s\n", debugger->stop.message);
    if (debugger->owes == OWES_MONITOR) {
        monitor_arrive(debugger, &printed);
        text_puts(&reply, "OK");
    } else {
        commands_describe_stop(debugger, &reply);
    }
    debugger->owes = OWES_NOTHING;
    debugger_print(debugger, text_string(&printed));
    debugger_send(debugger, &reply);
}

/* ---- Receiving ---- */

static void take_packet(struct debugger *debugger, enum packet_news news)
{
    const struct text *const payload = &debugger->reader.payload;
    struct gdb_request request = {.verb = GDB_MALFORMED};
    if (news == PACKET_COMPLETE)
        request = gdb_request_parse((struct span){(const uint8_t *)text_string(payload), payload->length});
    link_owe_answer(debugger->link, true);
    acknowledge(debugger, '+');
    commands_run(debugger, &request, payload);
    text_free(&request.data);
}

static void take_news(struct debugger *debugger, enum packet_news news)
{
    switch (news) {
    case PACKET_COMPLETE:
    case PACKET_TOO_LONG: take_packet(debugger, news); break;
    case PACKET_RESEND:
        if (debugger->acknowledges)
            send_bytes(debugger, &debugger->last_sent);
        break;
    case PACKET_DAMAGED:
        if (!debugger->has_complained)
            debugger->host.complain(debugger->host.context,
                                    "gdb has sent a packet that is cut short or has a wrong checksum");
        debugger->has_complained = true;
        acknowledge(debugger, '-');
        break;
    case PACKET_INTERRUPT:
    case PACKET_NO_NEWS: break;
    }
}

static void receive(struct debugger *debugger)
{
    if (debugger->read_size == debugger->received.length) {
        text_truncate(&debugger->received, 0);
        debugger->read_size = 0;
    }
    if (debugger->received.length < PACKET_MAX_SIZE && !link_receive(debugger->link, &debugger->received) &&
        debugger->read_size == debugger->received.length && debugger->presence == DEBUGGER_STAYS)
        debugger->presence = DEBUGGER_VANISHED;
}

bool debugger_has_work(const struct debugger *debugger)
{
    return debugger->owes != OWES_NOTHING || debugger->read_size < debugger->received.length;
}

static enum debugger_presence end_turn(struct debugger *debugger, struct error *err)
{
    if (debugger->presence == DEBUGGER_FAILED)
        *err = debugger->failure;
    return debugger->presence;
}

/* One request in a turn, so that the session can act on a new future or a complaint before the next. */
enum debugger_presence debugger_serve(struct debugger *debugger, struct error *err)
{
    if (debugger->owes != OWES_NOTHING)
        pay_answer(debugger);
    receive(debugger);
    enum packet_news news = PACKET_NO_NEWS;
    while (news == PACKET_NO_NEWS && debugger->read_size < debugger->received.length)
        news = packet_read_byte(&debugger->reader, (uint8_t)debugger->received.data[debugger->read_size++]);
    take_news(debugger, news);
    return end_turn(debugger, err);
}

/* While the guest runs, all that gdb may send is Ctrl-C. Anything else waits for the stop. */
static void look_for_interrupt(struct debugger *debugger)
{
    receive(debugger);
    while (debugger->read_size < debugger->received.length && debugger->received.data[debugger->read_size] != '$')
        if (packet_read_byte(&debugger->reader, (uint8_t)debugger->received.data[debugger->read_size++]) ==
            PACKET_INTERRUPT)
            motion_interrupt(debugger);
}

enum debugger_presence debugger_follow(struct debugger *debugger, enum vm_stop stop, struct error *err)
{
    motion_follow(debugger, stop);
    if (!debugger_holds_guest(debugger))
        look_for_interrupt(debugger);
    return end_turn(debugger, err);
}

/* gdb stops reading our standard error with this answer, so it comes after the last of the output. */
static void say_farewell(struct debugger *debugger, uint8_t status)
{
    AUTO_TEXT struct text reply = {0};
    if (debugger->owes == OWES_MONITOR)
        debugger_print(debugger, "vdtrace: the run has ended before that timestamp\n");
    if (debugger->owes == OWES_STOP)
        text_printf(&reply, "W%02x", status);
    else
        text_puts(&reply, "OK");
    debugger_send(debugger, &reply);
}

void debugger_close(struct debugger *debugger, uint8_t status)
{
    if (!debugger)
        return;
    if (debugger->owes != OWES_NOTHING)
        say_farewell(debugger, status);
    link_close(debugger->link);
    files_close(debugger);
    VEC_FREE(&debugger->points);
    VEC_FREE(&debugger->marks);
    text_free(&debugger->received);
    text_free(&debugger->last_sent);
    text_free(&debugger->reader.payload);
    arena_free(&debugger->arena);
    free(debugger);
}

void debugger_let_go(struct debugger *debugger)
{
    if (debugger->host.vm)
        motion_end(debugger);
}
