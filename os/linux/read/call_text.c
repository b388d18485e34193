#include "os/linux/read/call_text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "dif/escape.h"
#include "os/linux/read/sockets.h"

#define SHOWN_BYTES 32
#define SHOWN_STRINGS 32
#define O_KERNEL_LARGEFILE 0100000

struct flag_name {
    uint64_t mask, value;
    const char *name;
};

/* clang-format off */
#define BIT(name) {name, name, #name}
#define ONE_OF(mask, name) {mask, name, #name}

static const struct flag_name open_flags[] = {
    ONE_OF(O_ACCMODE, O_RDONLY), ONE_OF(O_ACCMODE, O_WRONLY), ONE_OF(O_ACCMODE, O_RDWR), BIT(O_CREAT), BIT(O_EXCL),
    BIT(O_NOCTTY), BIT(O_TRUNC), BIT(O_APPEND), BIT(O_NONBLOCK), BIT(O_SYNC), BIT(O_DSYNC), BIT(O_DIRECT),
    {O_KERNEL_LARGEFILE, O_KERNEL_LARGEFILE, "O_LARGEFILE"}, BIT(O_NOFOLLOW), BIT(O_NOATIME), BIT(O_CLOEXEC), BIT(O_PATH),
    BIT(O_TMPFILE), BIT(O_DIRECTORY), {0},
};
static const struct flag_name protections[] = {ONE_OF(UINT64_MAX, PROT_NONE), BIT(PROT_READ), BIT(PROT_WRITE), BIT(PROT_EXEC), {0}};
static const struct flag_name map_flags[] = {
    ONE_OF(MAP_TYPE, MAP_SHARED), ONE_OF(MAP_TYPE, MAP_PRIVATE), BIT(MAP_FIXED), BIT(MAP_ANONYMOUS), BIT(MAP_NORESERVE),
    BIT(MAP_POPULATE), BIT(MAP_DENYWRITE), BIT(MAP_STACK), BIT(MAP_HUGETLB), BIT(MAP_FIXED_NOREPLACE), {0},
};
static const struct flag_name families[] = {
    ONE_OF(UINT64_MAX, AF_UNIX), ONE_OF(UINT64_MAX, AF_INET), ONE_OF(UINT64_MAX, AF_INET6), ONE_OF(UINT64_MAX, AF_NETLINK),
    ONE_OF(UINT64_MAX, AF_PACKET), {0},
};
static const struct flag_name socket_types[] = {
    ONE_OF(0xf, SOCK_STREAM), ONE_OF(0xf, SOCK_DGRAM), ONE_OF(0xf, SOCK_RAW), ONE_OF(0xf, SOCK_SEQPACKET),
    BIT(SOCK_CLOEXEC), BIT(SOCK_NONBLOCK), {0},
};
static const struct flag_name origins[] = {ONE_OF(UINT64_MAX, SEEK_SET), ONE_OF(UINT64_MAX, SEEK_CUR), ONE_OF(UINT64_MAX, SEEK_END), {0}};

/* Each list is of words between spaces. */
static const struct {
    const char *calls, *parameter;
    const struct flag_name *names;
} flag_parameters[] = {
    {" open openat dup3 pipe2 ", "flags", open_flags}, {" mmap mprotect pkey_mprotect ", "prot", protections},
    {" mmap ", "flags", map_flags}, {" socket socketpair ", "family", families}, {" socket socketpair ", "type", socket_types},
    {" lseek ", "whence", origins},
};
/* clang-format on */

static bool is_among(const char *word, const char *list)
{
    AUTO_FREE char *padded = must_asprintf(" %s ", word);
    return strstr(list, padded);
}

static void put_flags(const struct flag_name *names, uint64_t value, struct text *out)
{
    const size_t start = out->length;
    uint64_t rest = value;
    for (; names->name; names++) {
        if ((names->value ? rest & names->mask : value & names->mask) != names->value)
            continue;
        text_printf(out, "%s%s", out->length > start ? "|" : "", names->name);
        rest &= ~names->mask;
    }
    if (rest || out->length == start)
        text_printf(out, "%s%#" PRIx64, out->length > start ? "|" : "", rest);
}

static void put_quoted(const char *bytes, size_t size, bool is_cut, struct text *out)
{
    text_putc(out, '"');
    dif_escape(out, bytes, size);
    text_puts(out, is_cut ? "\"..." : "\"");
}

/* Like the two after it, this is false if the memory cannot be read. */
static bool put_string(struct firing *firing, uint64_t address, struct text *out)
{
    char bytes[PATH_MAX];
    const size_t size = firing_read(firing, address, bytes, sizeof bytes), length = strnlen(bytes, size);
    if (size)
        put_quoted(bytes, length, length == size, out);
    return size;
}

static bool put_buffer(struct firing *firing, uint64_t address, uint64_t size, struct text *out)
{
    char bytes[SHOWN_BYTES];
    const size_t shown = MIN(size, sizeof bytes);
    if (firing_read(firing, address, bytes, shown) != shown)
        return false;
    put_quoted(bytes, shown, shown < size, out);
    return true;
}

static bool put_strings(struct firing *firing, uint64_t list, struct text *out)
{
    uint64_t strings[SHOWN_STRINGS + 1];
    const size_t count = firing_read(firing, list, strings, sizeof strings) / sizeof *strings;
    text_puts(out, count ? "[" : "");
    for (size_t i = 0; i < count && strings[i]; i++) {
        text_puts(out, i ? ", " : "");
        if (i == SHOWN_STRINGS || !put_string(firing, strings[i], out))
            text_puts(out, "...");
    }
    text_puts(out, count ? "]" : "");
    return count;
}

static bool put_pointed_to(struct firing *firing, const struct linux_call *call, uint32_t i, struct text *out)
{
    const char *const type = call->types.types[i], *const name = call->types.names[i];
    const uint64_t address = call->args[i], next = i + 1 < call->types.count ? call->args[i + 1] : 0;
    if (is_among(name, " buf buff ubuf ") && is_among(call->name, " write pwrite64 sendto "))
        return put_buffer(firing, address, next, out);
    if (is_among(name, " buf ubuf ") &&
        is_among(call->name, " read pread64 recvfrom readlink readlinkat getcwd getrandom "))
        return call->has_returned && call->result >= 0 &&
               put_buffer(firing, address, MIN((uint64_t)call->result, next), out);
    if (streq(name, "argv"))
        return put_strings(firing, address, out);
    if (strstr(type, "sockaddr") && !strchr(call->types.types[MIN(i + 1, call->types.count - 1)], '*')) {
        struct sockaddr_storage bytes;
        const size_t size = firing_read(firing, address, &bytes, MIN((uint32_t)next, sizeof bytes));
        return linux_put_socket_address((struct span){(const uint8_t *)&bytes, size}, out);
    }
    const bool is_name = strstr(name, "path") || ends_with(name, "name") ||
                         is_among(name, " special specialfile type new_root put_old ");
    return is_name && strstr(type, "char") && !ends_with(call->name, "hostname") &&
           !ends_with(call->name, "domainname") && put_string(firing, address, out);
}

static void put_descriptor(struct firing *firing, int32_t descriptor, bool is_folder, struct text *out)
{
    struct guest_view *const view = &firing->view;
    AUTO_TEXT struct text path = {0};
    const uint64_t file = descriptor < 0 ? 0 : linux_file_of_descriptor(view, descriptor);
    if (is_folder && descriptor == AT_FDCWD)
        text_puts(out, "AT_FDCWD");
    else
        text_printf(out, "%" PRId32, descriptor);
    if (!file || !linux_file_name(view, file, &path))
        return;
    linux_describe_socket(view, file, &path);
    text_putc(out, '<');
    dif_escape(out, path.data, path.length);
    text_putc(out, '>');
}

static void put_argument(struct firing *firing, const struct linux_call *call, uint32_t i, struct text *out)
{
    const char *const type = call->types.types[i], *const name = call->types.names[i];
    const uint64_t value = call->args[i];
    const bool is_narrow =
        !strstr(type, "long") && !strstr(type, "64") && !ends_with(type, "size_t") && !ends_with(type, "off_t");
    if (strchr(type, '*')) {
        if (!value || !put_pointed_to(firing, call, i, out))
            text_printf(out, value ? "%#" PRIx64 : "NULL", value);
        return;
    }
    for (size_t row = 0; row < ARRAY_LEN(flag_parameters); row++) {
        if (streq(name, flag_parameters[row].parameter) && is_among(call->name, flag_parameters[row].calls)) {
            put_flags(flag_parameters[row].names, (uint32_t)value, out);
            return;
        }
    }
    if (ends_with(name, "fd") || starts_with(name, "fd_") || streq(name, "fildes"))
        put_descriptor(firing, (int32_t)value, ends_with(name, "dfd"), out);
    else if (streq(name, "sig") && sigabbrev_np((int)value))
        text_printf(out, "SIG%s", sigabbrev_np((int)value));
    else if (streq(type, "umode_t"))
        text_printf(out, "%#o", (uint16_t)value);
    else if (strstr(name, "flag") || strstr(name, "addr") ||
             is_among(name, " start brk cmd arg arg2 arg3 arg4 arg5 newsp tls "))
        text_printf(out, "%#" PRIx64, is_narrow ? (uint32_t)value : value);
    else
        text_printf(out, "%" PRId64, is_narrow ? (int32_t)value : (int64_t)value);
}

void linux_put_call(struct firing *firing, const struct linux_call *call, struct text *out)
{
    for (uint32_t i = 0; i < call->types.count; i++) {
        text_puts(out, i ? ", " : "");
        if (call->types.misfits >> i & 1)
            text_printf(out, "%#" PRIx64, call->args[i]);
        else
            put_argument(firing, call, i, out);
    }
}
