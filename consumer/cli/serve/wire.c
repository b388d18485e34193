/* A request is a run of strings, each ending in a NUL. A number is in decimal, and a string that may be NULL has a sign
 * before it. */
#include "consumer/cli/serve/wire.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <unistd.h>

#include "consumer/cli/words.h"

/* The rest would have the server run a program, or are not the command's. */
#define COMPILE_FLAGS (DTRACE_C_DIFV | DTRACE_C_ZDEFS)

bool wire_address(const char *path, struct sockaddr_un *address, struct error *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return (size_t)snprintf(address->sun_path, sizeof address->sun_path, "%s", path) < sizeof address->sun_path ||
           error_set(err, "a socket's path must be under %zu bytes", sizeof address->sun_path);
}

bool wire_peer_is_own(int socket)
{
    struct ucred peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 && peer.uid == geteuid();
}

/* ---- Encoding ---- */

static void put_number(struct text *out, uint64_t number)
{
    text_printf(out, "%" PRIu64 "%c", number, '\0');
}

static void put_string(struct text *out, const char *string)
{
    text_printf(out, "%c%s%c", string ? '+' : '-', string ?: "", '\0');
}

void wire_encode(const struct cli_request *request, struct text *out)
{
    const uint64_t numbers[] = {request->mode == MODE_LIST, request->compile_only, request->verbose,
                                request->compile_flags};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        put_number(out, numbers[i]);
    put_string(out, request->output_path);
    put_number(out, request->settings.count);
    VEC_FOREACH (setting, &request->settings) {
        put_string(out, setting->name);
        put_string(out, setting->value);
    }
    put_number(out, request->sources.count);
    VEC_FOREACH (source, &request->sources) {
        put_number(out, source->spec - DTRACE_PROBESPEC_NONE);
        put_string(out, source->argument);
        put_string(out, source->text);
    }
    put_number(out, request->processes.count);
    VEC_FOREACH (process, &request->processes) {
        put_string(out, process->line);
        put_number(out, process->pid);
    }
    put_number(out, request->macro_arguments.count);
    VEC_FOREACH (argument, &request->macro_arguments)
        put_string(out, *argument);
}

/* ---- Decoding ---- */

struct wire_reader {
    struct span rest;
    struct arena *arena;
    bool has_failed;
};

static const char *take_field(struct wire_reader *reader)
{
    const char *const field = (const char *)reader->rest.data;
    const size_t length = reader->rest.size ? strnlen(field, reader->rest.size) : 0;
    if ((reader->has_failed |= length == reader->rest.size || !length))
        return "-";
    reader->rest = (struct span){reader->rest.data + length + 1, reader->rest.size - length - 1};
    return field;
}

static uint64_t take_number(struct wire_reader *reader, uint64_t most)
{
    const uint64_t number = strtoull(take_field(reader), NULL, 10);
    return (reader->has_failed |= number > most) ? 0 : number;
}

static char *take_optional(struct wire_reader *reader)
{
    const char *const field = take_field(reader);
    return *field == '+' ? arena_strdup(reader->arena, field + 1) : NULL;
}

static char *take_string(struct wire_reader *reader)
{
    char *const string = take_optional(reader);
    reader->has_failed |= !string;
    return string ?: arena_strdup(reader->arena, "");
}

static struct wanted_process take_process(struct wire_reader *reader)
{
    struct wanted_process process = {.line = take_optional(reader)};
    struct words words = {0};
    struct error err;
    process.pid = (pid_t)take_number(reader, INT32_MAX);
    reader->has_failed |= process.line && !(words_split(reader->arena, process.line, &words, &err) && words.count);
    process.command = words.items;
    return process;
}

#define FOR_ITEMS(reader) for (uint64_t left = take_number(reader, UINT32_MAX); left && !(reader)->has_failed; left--)

bool wire_decode(struct span bytes, struct cli_request *request)
{
    struct wire_reader reader = {bytes, .arena = &request->arena};
    request->mode = take_number(&reader, true) ? MODE_LIST : MODE_TRACE;
    request->compile_only = take_number(&reader, true);
    request->verbose = take_number(&reader, true);
    request->compile_flags = take_number(&reader, UINT32_MAX) & COMPILE_FLAGS;
    request->output_path = take_optional(&reader);
    FOR_ITEMS (&reader) {
        const char *const name = take_string(&reader);
        VEC_PUSH(&request->settings, (struct cli_setting){name, take_optional(&reader)});
    }
    FOR_ITEMS (&reader) {
        struct cli_source source = {.spec = (int)take_number(&reader, DTRACE_PROBESPEC_NAME - DTRACE_PROBESPEC_NONE) +
                                            DTRACE_PROBESPEC_NONE};
        source.argument = take_string(&reader);
        source.text = take_string(&reader);
        VEC_PUSH(&request->sources, source);
    }
    FOR_ITEMS (&reader)
        VEC_PUSH(&request->processes, take_process(&reader));
    FOR_ITEMS (&reader)
        VEC_PUSH(&request->macro_arguments, take_string(&reader));
    return !reader.has_failed && !reader.rest.size && request->macro_arguments.count;
}
