/* Modules come from the host through the channel, unpacked, so the guest needs no /lib/modules. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest-images/init/init.h"

#define MODPROBE "/sbin/modprobe"
#define NAME_SIZE 256
#define DEPENDS_SIZE 1024
#define MAX_DEPTH 16

struct module {
    char name[NAME_SIZE], depends[DEPENDS_SIZE];
    size_t size; /* 0 if it is built in */
};

static bool find(const char *name, struct module *module)
{
    const int32_t size = strlen(name) < NAME_SIZE ? host_call(CHANNEL_FIND_MODULE, 0, name, strlen(name) + 1) : -1;
    errno = ENOENT;
    if (size < 0)
        return false;
    module->size = size;
    snprintf(module->name, NAME_SIZE, "%.*s", NAME_SIZE - 1, message->data);
    snprintf(module->depends, DEPENDS_SIZE, "%.*s", DEPENDS_SIZE - 1, message->data + strlen(message->data) + 1);
    return true;
}

static bool is_loaded(const struct module *module)
{
    char path[NAME_SIZE + 32], state[16];
    snprintf(path, sizeof path, "/sys/module/%s/initstate", module->name);
    return !module->size || streq(read_file(path, state, sizeof state), "live\n");
}

static bool insert(const struct module *module, const char *parameters)
{
    char *const image = malloc(module->size);
    if (!image)
        return false;
    for (size_t offset = 0; offset < module->size; offset += CHANNEL_DATA_SIZE) {
        host_call(CHANNEL_READ_MODULE, offset, module->name, strlen(module->name) + 1);
        memcpy(image + offset, message->data, MIN(message->header.size, module->size - offset));
    }
    const bool loaded = syscall(SYS_init_module, image, module->size, parameters) == 0 || errno == EEXIST;
    /* ENOENT is kept for a module that is not there. From the kernel it means an unknown symbol. */
    if (errno == ENOENT)
        errno = ENOEXEC;
    free(image);
    return loaded;
}

static bool load(const char *name, const char *parameters, int depth)
{
    struct module module;
    if (depth > MAX_DEPTH || !find(name, &module))
        return false;
    if (is_loaded(&module))
        return true;
    for (char *rest = module.depends, *needed; (needed = strsep(&rest, ","));)
        if (*needed && !load(needed, "", depth + 1))
            return false;
    return insert(&module, parameters);
}

bool load_module(const char *name, const char *parameters)
{
    return load(name, parameters, 0);
}

static bool unload(const char *name)
{
    struct module module;
    if (!find(name, &module))
        return false;
    return syscall(SYS_delete_module, module.name, O_NONBLOCK) == 0 || errno == ENOENT;
}

/* The kernel runs it too, for a module that it lacks. */
void install_modprobe(void)
{
    mkdir("/sbin", 0755);
    unlink(MODPROBE);
    if (symlink("/proc/1/exe", MODPROBE) != 0)
        fail("cannot make " MODPROBE " in the guest: %m");
}

static const char *join(char **words)
{
    static char joined[4096];
    for (size_t length = 0; *words && length < sizeof joined; words++)
        length += snprintf(joined + length, sizeof joined - length, "%s ", *words);
    return joined;
}

int modprobe_main(int argc, char **argv)
{
    bool quiet = false, removing = false, all = false, usable = true;
    for (int option; (option = getopt(argc, argv, "aqrv")) != -1;) {
        all |= option == 'a' || option == 'r';
        quiet |= option == 'q';
        removing |= option == 'r';
        usable &= option != '?';
    }
    if (!usable || optind == argc) {
        fputs("usage: modprobe [-q] MODULE [PARAMETER=VALUE]... | modprobe [-q] -a|-r MODULE...\n", stderr);
        return 2;
    }
    if (!host_connect()) {
        perror("modprobe");
        return 1;
    }
    for (int i = optind; i < (all ? argc : optind + 1); i++) {
        if (removing ? unload(argv[i]) : load_module(argv[i], all ? "" : join(&argv[i + 1])))
            continue;
        if (!quiet)
            fprintf(stderr, "modprobe: %s: %s\n", argv[i], errno == ENOENT ? "no such module" : strerror(errno));
        return 1;
    }
    return 0;
}
