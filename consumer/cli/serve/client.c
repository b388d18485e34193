/* --attach: reads all that is the user's here, with the user's folder and environment, and sends it to the server. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "consumer/cli/modes.h"
#include "consumer/cli/say.h"
#include "consumer/cli/serve/wire.h"
#include "consumer/cli/signals.h"

/* A server's socket appears a moment before it listens. */
#define LISTEN_GRACE_MS 50

/* ---- The request ---- */

static bool read_script(dtrace_hdl_t *dtp, const char *path, struct text *text)
{
    FILE *const file = cli_open_script(dtp, path);
    if (!file)
        return false;
    char chunk[16 * KIB];
    for (size_t size; text->length <= WIRE_MAX_REQUEST / 4 && (size = fread(chunk, 1, sizeof chunk, file));)
        text_append(text, chunk, size);
    const bool is_read = !ferror(file) || complain("failed to read %s: %s", path, strerror(errno));
    if (file != stdin)
        fclose(file);
    return is_read;
}

static bool read_sources(dtrace_hdl_t *dtp, struct cli_request *request)
{
    VEC_FOREACH (source, &request->sources) {
        const bool is_script = source->spec == DTRACE_PROBESPEC_NONE;
        AUTO_TEXT struct text text = {0};
        if (!is_script)
            text_puts(&text, source->argument);
        else if (!read_script(dtp, source->argument, &text))
            return false;
        source->text = vdtrace_preprocess(dtp, text_string(&text), text.length, is_script ? source->argument : NULL,
                                          request->compile_flags);
        if (!source->text)
            return say_failure(dtp, "failed to compile %s", source->argument);
    }
    return true;
}

/* Returns false if the server is not to have it. */
static bool resolve_setting(struct arena *arena, struct cli_setting *setting)
{
    const char *const name = setting->name, *const value = setting->value;
    if (value && *value != '/' && (streq(name, "libdir") || streq(name, "syslibdir") || streq(name, "workdir"))) {
        AUTO_FREE char *const folder = getcwd(NULL, 0);
        setting->value = arena_printf(arena, "%s/%s", folder ?: ".", value);
    } else if (value && streq(name, "env") && !strchr(value, '=')) {
        setting->value = getenv(value) ? arena_printf(arena, "%s=%s", value, getenv(value)) : NULL;
        return setting->value;
    }
    return !streq(name, "cpp");
}

static void resolve_settings(struct cli_request *request)
{
    size_t kept = 0;
    VEC_FOREACH (setting, &request->settings)
        if (resolve_setting(&request->arena, setting))
            request->settings.items[kept++] = *setting;
    request->settings.count = kept;
}

/* ---- The connection ---- */

static bool connect_to(int fd, const char *path, struct error *err)
{
    struct sockaddr_un address;
    if (!wire_address(path, &address, err))
        return false;
    bool is_connected = connect(fd, (const struct sockaddr *)&address, sizeof address) == 0;
    if (!is_connected && errno == ECONNREFUSED) {
        poll(NULL, 0, LISTEN_GRACE_MS);
        is_connected = connect(fd, (const struct sockaddr *)&address, sizeof address) == 0;
    }
    if (!is_connected)
        return error_set(err, "%s", errno == ENOENT || errno == ECONNREFUSED ? "no server is there" : strerror(errno));
    return wire_peer_is_own(fd) || error_set(err, "its server is another user's");
}

static bool send_request(int server, const struct cli_request *request, const int descriptors[WIRE_DESCRIPTOR_COUNT])
{
    AUTO_TEXT struct text bytes = {0};
    wire_encode(request, &bytes);
    struct wire_header header = {WIRE_RELEASE, bytes.length};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int[WIRE_DESCRIPTOR_COUNT]))] = {0};
    const struct msghdr message = {.msg_iov = &(struct iovec){&header, sizeof header},
                                   .msg_iovlen = 1,
                                   .msg_control = control,
                                   .msg_controllen = sizeof control};
    struct cmsghdr *const rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){CMSG_LEN(sizeof(int[WIRE_DESCRIPTOR_COUNT])), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), descriptors, sizeof(int[WIRE_DESCRIPTOR_COUNT]));
    return sendmsg(server, &message, 0) == sizeof header && file_write_all(server, bytes.data, bytes.length);
}

/* Only a process in the foreground may read a terminal, so what is typed goes to the server through `relay`. */
static int await_status(int server, int relay, FILE *out)
{
    struct pollfd watched[] = {{server, .events = POLLIN}, {relay < 0 ? -1 : STDIN_FILENO, .events = POLLIN}};
    char typed[4 * KIB];
    bool has_ended_line = false;
    while (poll(watched, ARRAY_LEN(watched), -1) < 0 || !watched[0].revents) {
        if (signals_saw_interrupt() && !has_ended_line && isatty(fileno(out)))
            has_ended_line = file_write_all(fileno(out), "\n", 1);
        const ssize_t size = watched[1].revents ? read(STDIN_FILENO, typed, sizeof typed) : -1;
        if (watched[1].revents && (size <= 0 || !file_write_all(relay, typed, size))) {
            close(relay);
            watched[1].fd = -1;
        }
        watched[1].revents = 0;
    }
    uint8_t status;
    if (read(server, &status, sizeof status) == sizeof status)
        return status;
    say("the server has gone");
    return STATUS_ERROR;
}

static bool has_commands(const struct cli_request *request)
{
    VEC_FOREACH (process, &request->processes)
        if (process->command)
            return true;
    return false;
}

static int run_on_server(int server, const struct cli_request *request, FILE *out)
{
    int relay[2] = {STDIN_FILENO, -1};
    if (isatty(STDIN_FILENO) && has_commands(request) && pipe2(relay, O_CLOEXEC) != 0) {
        say("cannot make a pipe: %s", strerror(errno));
        return STATUS_ERROR;
    }
    /* A server that turns the request down may not wait for all of it. */
    send_request(server, request, (const int[]){relay[0], STDOUT_FILENO, STDERR_FILENO, fileno(out)});
    signals_pass_on(server);
    const int status = await_status(server, relay[1], out);
    signals_release();
    return status;
}

int cli_attach(dtrace_hdl_t *dtp, struct cli_request *request)
{
    const char *const path = request_server(request);
    AUTO_CLOSE const int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct error err;
    if (!cli_apply_settings(dtp, request))
        return STATUS_USAGE;
    if (!read_sources(dtp, request))
        return STATUS_ERROR;
    if (!connect_to(server, path, &err)) {
        say("cannot attach to %s: %s", path, err.message);
        return STATUS_ERROR;
    }
    resolve_settings(request);
    FILE *const out = cli_open_output(dtp, request->output_path);
    const int status = out ? run_on_server(server, request, out) : STATUS_ERROR;
    if (out && out != stdout)
        fclose(out);
    return status;
}
