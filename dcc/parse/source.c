/* From a file as someone saved it to the text that the lexer reads. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "dcc/builtins.h"

static const char *const cpp_arguments[] = {
    "-xc",
    "-undef",
    "-std=gnu99",
    "-w",
    "-fdollars-in-identifiers",
    "-fno-extended-identifiers",
    "-fno-diagnostics-color",
    "-fmax-errors=5",
    "-D__SUNW_D=1",
    "-D__SUNW_D_64=1",
    "-D__SUNW_D_VERSION=0x0100e000",
    "-D__vdtrace=1",
    "-D__unix=1",
    "-D__unix__=1",
    "-D__amd64=1",
    "-D__amd64__=1",
    "-D__x86_64=1",
    "-D__x86_64__=1",
    "-D_LP64=1",
    "-D__LP64__=1",
    /* What the system's headers take from the C compiler. */
    "-D__attribute__(x)=",
    "-D__extension__=",
    "-D__signed__=signed",
    "-D__restrict=",
    "-D__inline__=inline",
    "-D__builtin_va_list=void *",
};

static bool check_encoding(struct span raw, struct error *err)
{
    if (raw.size > DCC_MAX_SOURCE)
        return error_set(err, "the script is larger than the limit of %d MiB", (int)(DCC_MAX_SOURCE / MIB));
    const uint8_t *nul = raw.size ? memchr(raw.data, '\0', raw.size) : NULL;
    const uint16_t mark = raw.size >= 2 ? load_u16(raw.data) : 0;
    const bool alternates =
        raw.size >= 4 && !raw.data[0] == !raw.data[2] && !raw.data[1] == !raw.data[3] && !raw.data[0] != !raw.data[1];
    if (mark == 0xfeff || mark == 0xfffe || alternates)
        return error_set(err, "the script is encoded as UTF-16: save it as UTF-8");
    if (nul)
        return error_set(err, "the script is not text: it has a NUL byte at offset %td", nul - raw.data);
    return true;
}

/* Drops a byte order mark, and turns CRLF and a lone CR into LF. */
static void append_lines(struct text *out, struct span raw)
{
    size_t i = raw.size >= 3 && memcmp(raw.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (i < raw.size) {
        const uint8_t *cr = memchr(raw.data + i, '\r', raw.size - i);
        const size_t end = cr ? (size_t)(cr - raw.data) : raw.size;
        text_append(out, raw.data + i, end - i);
        if (cr && (end + 1 == raw.size || cr[1] != '\n'))
            text_putc(out, '\n');
        i = end + 1;
    }
}

struct cpp_command {
    struct arena arena;
    VEC(char *) words;
};

static void add_word(struct cpp_command *command, const char *prefix, const char *word)
{
    VEC_PUSH(&command->words, arena_printf(&command->arena, "%s%s", prefix, word));
}

/* A value follows its flag as a word of its own, so that it cannot be taken for another flag. */
static void add_words(struct cpp_command *command, const char *flag, struct dcc_strings values)
{
    for (size_t i = 0; i < values.count; i++) {
        add_word(command, "", flag);
        add_word(command, "", values.items[i]);
    }
}

static void build_command(struct cpp_command *command, const char *path, struct dcc *dcc)
{
    const struct dcc_settings *settings = &dcc->settings;
    const char *os_macro = builtin_dialect(dcc)->cpp_macro;
    add_word(command, "", settings->cpp_path ? settings->cpp_path : "cpp");
    for (size_t i = 0; i < ARRAY_LEN(cpp_arguments); i++)
        add_word(command, "", cpp_arguments[i]);
    if (os_macro)
        add_word(command, "-D", os_macro);
    if (settings->cpp_headers)
        add_word(command, "", "-H");
    if (path)
        add_word(command, "-iquote", dirname(arena_strdup(&command->arena, path)));
    add_words(command, "-D", settings->defines);
    add_words(command, "-U", settings->undefines);
    add_words(command, "-I", settings->include_dirs);
    VEC_PUSH(&command->words, NULL);
}

/* With `errors` negative, it shares our stderr. */
static int spawn(char *const *words, int input, int output, int errors, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (errors >= 0)
        posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    const int result = posix_spawnp(child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

/* False if there is more than `limit`. */
static bool read_up_to(int fd, size_t limit, struct text *out)
{
    char buffer[16384];
    while (out->length <= limit) {
        const ssize_t size = read(fd, buffer, sizeof buffer);
        if (size > 0)
            text_append(out, buffer, size);
        else if (size == 0 || errno != EINTR)
            return true;
    }
    return false;
}

static bool cpp_failed(int errors, struct error *err)
{
    AUTO_TEXT struct text said = {0};
    if (errors >= 0 && lseek(errors, 0, SEEK_SET) == 0)
        read_up_to(errors, sizeof err->message, &said);
    while (said.length && said.data[said.length - 1] == '\n')
        text_truncate(&said, said.length - 1);
    return error_set(err, "Preprocessor failed to process input program%s%s", said.length ? "\n" : "",
                     text_string(&said));
}

static bool run_cpp(char *const *words, const char *text, bool share_stderr, struct text *out, struct error *err)
{
    AUTO_CLOSE int input = memfd_create("script", MFD_CLOEXEC);
    AUTO_CLOSE int errors = share_stderr ? -1 : memfd_create("cpp errors", MFD_CLOEXEC);
    int ends[2];
    if (input < 0 || !file_write_all(input, text, strlen(text)) || lseek(input, 0, SEEK_SET) != 0 ||
        pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, "cannot pass the script to the preprocessor");

    pid_t child;
    const int spawn_error = spawn(words, input, ends[1], errors, &child);
    close(ends[1]);
    const bool fits = spawn_error || read_up_to(ends[0], 2 * DCC_MAX_SOURCE, out);
    close(ends[0]);
    errno = spawn_error;
    if (spawn_error)
        return error_errno(err, "cannot run the preprocessor '%s'", words[0]);

    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (!fits)
        return error_set(err, "the preprocessed script is larger than the limit of %d MiB",
                         (int)(2 * DCC_MAX_SOURCE / MIB));
    return status == 0 || cpp_failed(errors, err);
}

static char *preprocess(struct dcc *dcc, const char *text, const char *path, struct error *err)
{
    /* cpp knows no #! line, but is to count it. */
    const char *first = text + strspn(text, " \t");
    if (starts_with(first, "#!"))
        text = first + strcspn(first, "\n");

    struct cpp_command command = {0};
    AUTO_TEXT struct text out = {0};
    build_command(&command, path, dcc);
    text_putc(&out, '\n');
    const bool done = run_cpp(command.words.items, text, dcc->settings.cpp_headers, &out, err);
    VEC_FREE(&command.words);
    arena_free(&command.arena);
    return done ? text_take(&out) : NULL;
}

const char *source_prepare(struct dcc *dcc, struct span raw, const char *path, uint32_t flags, struct error *err)
{
    if (!check_encoding(raw, err))
        return NULL;
    AUTO_TEXT struct text text = {0};
    text_putc(&text, '\n');
    append_lines(&text, raw);
    if (!(flags & DTRACE_C_CPP))
        return arena_strdup(&dcc->arena, text.data);
    AUTO_FREE char *expanded = preprocess(dcc, text.data + 1, path, err);
    return expanded ? arena_strdup(&dcc->arena, expanded) : NULL;
}
