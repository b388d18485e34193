#include "debug/request.h"

#include "debug/packet.h"

/*
 * After its fixed start a packet has a form. In that, a capital letter stands for a field, and any other character for
 * itself: A is the address, S the size, P the kind of point, T a thread, N a number that does not matter, W a word up
 * to a colon, V the actions of vCont, and at the end H bytes in hexadecimal, B plain bytes, and I whatever is left.
 */
static const struct gdb_syntax {
    const char *start, *form;
    enum gdb_verb verb;
    bool steps;
} syntaxes[] = {
    {"qSupported", "I", .verb = GDB_FEATURES},
    {"QStartNoAckMode", "", .verb = GDB_NO_ACKS},
    {"?", "", .verb = GDB_WHY_STOPPED},
    {"qAttached", "I", .verb = GDB_WAS_ATTACHED},
    {"qOffsets", "", .verb = GDB_OFFSETS},
    {"qXfer:features:read:", "W:A,S", .verb = GDB_READ_DESCRIPTION},
    {"qXfer:exec-file:read:", "W:A,S", .verb = GDB_READ_PROGRAM_NAME},
    {"qXfer:libraries:read:", "W:A,S", .verb = GDB_READ_LIBRARIES},
    {"qRcmd,", "H", .verb = GDB_MONITOR},
    {"qfThreadInfo", "", .verb = GDB_FIRST_THREADS},
    {"qsThreadInfo", "", .verb = GDB_MORE_THREADS},
    {"qCRC", "I", .verb = GDB_UNKNOWN},
    {"qC", "", .verb = GDB_CURRENT_THREAD},
    {"qThreadExtraInfo,", "T", .verb = GDB_THREAD_INFO},
    {"T", "T", .verb = GDB_THREAD_IS_ALIVE},
    {"Hg", "T", .verb = GDB_CHOOSE_THREAD},
    {"Hc", "T", .verb = GDB_CHOOSE_MOVING_THREAD},
    {"g", "", .verb = GDB_READ_REGISTERS},
    {"G", "H", .verb = GDB_WRITE_REGISTERS},
    {"p", "A", .verb = GDB_READ_REGISTER},
    {"P", "A=H", .verb = GDB_WRITE_REGISTER},
    {"m", "A,S", .verb = GDB_READ_MEMORY},
    {"M", "A,S:H", .verb = GDB_WRITE_MEMORY},
    {"X", "A,S:B", .verb = GDB_WRITE_MEMORY},
    {"qqemu.PhyMemMode", "", .verb = GDB_IS_PHYSICAL},
    {"Qqemu.PhyMemMode:", "A", .verb = GDB_SET_PHYSICAL},
    {"Z", "P,A,S", .verb = GDB_INSERT_POINT},
    {"z", "P,A,S", .verb = GDB_REMOVE_POINT},
    {"vCont?", "", .verb = GDB_RESUME_ACTIONS},
    {"vCont", "V", .verb = GDB_RESUME},
    {"c", "", .verb = GDB_RESUME},
    {"C", "N", .verb = GDB_RESUME},
    {"s", "", GDB_RESUME, true},
    {"S", "N", GDB_RESUME, true},
    {"bc", "", .verb = GDB_RESUME_BACKWARD},
    {"bs", "", GDB_RESUME_BACKWARD, true},
    {"D", "I", .verb = GDB_DETACH},
    {"vKill;", "I", .verb = GDB_KILL},
    {"k", "", .verb = GDB_KILL_SILENTLY},
};

static void skip(struct span *rest, size_t size)
{
    rest->data += size;
    rest->size -= size;
}

static bool take_text(struct span *rest, const char *text)
{
    const size_t length = strlen(text);
    if (rest->size < length || memcmp(rest->data, text, length) != 0)
        return false;
    skip(rest, length);
    return true;
}

static bool take_number(struct span *rest, uint64_t *number)
{
    const size_t before = rest->size;
    *number = 0;
    for (int32_t digit; rest->size && (digit = packet_digit_value((char)*rest->data)) >= 0; skip(rest, 1)) {
        if (*number >> 60)
            return false;
        *number = *number << 4 | (uint32_t)digit;
    }
    return rest->size < before;
}

static bool take_thread(struct span *rest, uint64_t *thread)
{
    *thread = GDB_NO_THREAD;
    return take_text(rest, "-1") || take_number(rest, thread);
}

static bool take_hex_bytes(struct span *rest, struct text *out)
{
    for (; rest->size >= 2; skip(rest, 2)) {
        const int32_t high = packet_digit_value((char)rest->data[0]), low = packet_digit_value((char)rest->data[1]);
        if (high < 0 || low < 0)
            return false;
        text_putc(out, (char)(high << 4 | low));
    }
    return true;
}

/* One thread at most can step. Signals mean nothing to a processor. */
static bool take_actions(struct span *rest, struct gdb_request *request)
{
    uint32_t count = 0;
    for (uint64_t signal, thread; take_text(rest, ";"); count++) {
        const bool steps = take_text(rest, "s") || (take_text(rest, "S") && take_number(rest, &signal));
        if (!steps && !take_text(rest, "c") && !(take_text(rest, "C") && take_number(rest, &signal)))
            return false;
        thread = GDB_NO_THREAD;
        if (take_text(rest, ":") && !take_thread(rest, &thread))
            return false;
        request->alone = count == 0 && thread != GDB_NO_THREAD;
        request->thread = request->steps ? request->thread : thread;
        request->steps |= steps;
    }
    return count > 0;
}

static bool take_field(struct span *rest, char field, struct gdb_request *request)
{
    uint64_t number;
    switch (field) {
    case 'A': return take_number(rest, &request->address);
    case 'S': return take_number(rest, &request->size);
    case 'N': return take_number(rest, &number);
    case 'T': return take_thread(rest, &request->thread);
    case 'V': return take_actions(rest, request);
    case 'H': return take_hex_bytes(rest, &request->data);
    case 'P':
        if (!take_number(rest, &number) || number > GDB_WATCH_ACCESSES)
            return false;
        request->point = (enum gdb_point_kind)number;
        return true;
    case 'W':
        while (rest->size && *rest->data != ':')
            skip(rest, 1);
        return true;
    case 'B':
    case 'I':
        text_append(&request->data, rest->data, rest->size);
        skip(rest, rest->size);
        return true;
    default: return take_text(rest, (const char[]){field, '\0'});
    }
}

struct gdb_request gdb_request_parse(struct span payload)
{
    const struct gdb_syntax *syntax = syntaxes;
    while (syntax < syntaxes + ARRAY_LEN(syntaxes) && !take_text(&payload, syntax->start))
        syntax++;
    if (syntax == syntaxes + ARRAY_LEN(syntaxes))
        return (struct gdb_request){.verb = GDB_UNKNOWN};

    struct gdb_request request = {syntax->verb, .steps = syntax->steps};
    const char *field = syntax->form;
    while (*field && take_field(&payload, *field, &request))
        field++;
    if (*field || payload.size || (request.verb == GDB_WRITE_MEMORY && request.size != request.data.length))
        request.verb = GDB_MALFORMED;
    return request;
}
