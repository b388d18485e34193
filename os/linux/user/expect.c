/*
 * What a command will map, foreseen from the shared files or a system's disk as the kernel and the loader would find
 * them. This lets a script be compiled with a program's types, and its probes be listed, with no guest running. It
 * plays no part in tracing, which goes by what the process really maps.
 */
#include <elf.h>
#include <libgen.h>
#include <sys/stat.h>

#include "os/linux/user/catalog.h"
#include "os/linux/user/disk_files.h"
#include "os/linux/watch/watches.h"

#define LIBRARY_PATH "/usr/local/lib:/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib"
#define READABLE (S_IRUSR | S_IRGRP | S_IROTH)
#define EXECUTABLE (S_IXUSR | S_IXGRP | S_IXOTH)
#define MAX_EXPECTED_OBJECTS 512
#define MAX_INTERPRETERS 4
#define INTERPRETER_LINE_SIZE 256

void user_expect_command(struct probes *probes, uint32_t pid, const char *program)
{
    lives_note_target(probes, pid);
    VEC_FOREACH (command, &user_of(probes)->commands)
        if (command->pid == pid)
            return;
    VEC_PUSH(&user_of(probes)->commands,
             (struct expected_command){.pid = pid, .program = arena_strdup(&probes->arena, program)});
}

static bool is_usable(const struct user *user, const char *path, mode_t permissions)
{
    struct host_file file = {0};
    struct stat status;
    const bool usable = host_file_at(user->objects.machine, path, &file)
                            ? stat(file.path, &status) == 0 && (status.st_mode & permissions)
                            : disk_file_at(user->objects.config, path, &path, &(struct span){0});
    free(file.path);
    return usable;
}

static char *absolute(const struct user *user, const char *path)
{
    const char *const folder = user->objects.machine->working_dir ?: "/";
    return *path == '/' ? must_strdup(path) : must_asprintf("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", path);
}

/* The guest's path of a file with one of those permissions, to free, or NULL. `folders` has colons between them. */
static char *search(const struct user *user, const char *name, mode_t permissions, const char *folders,
                    const char *origin)
{
    if (strchr(name, '/'))
        return absolute(user, name);

    AUTO_FREE char *list = must_strdup(folders);
    for (char *rest = list, *folder; (folder = strsep(&rest, ":"));) {
        const char *relative = starts_with(folder, "$ORIGIN")     ? folder + strlen("$ORIGIN")
                               : starts_with(folder, "${ORIGIN}") ? folder + strlen("${ORIGIN}")
                                                                  : NULL;
        AUTO_FREE char *joined = must_asprintf("%s%s/%s",
                                               relative  ? origin
                                               : *folder ? ""
                                                         : ".",
                                               relative ?: folder, name);
        char *path = absolute(user, joined);
        if (is_usable(user, path, permissions))
            return path;
        free(path);
    }
    return NULL;
}

/* Of a script, to free, or NULL. */
static char *interpreter_of(const struct user *user, const char *path)
{
    struct host_file file = {0};
    char line[INTERPRETER_LINE_SIZE] = "";
    struct span bytes;
    if (host_file_at(user->objects.machine, path, &file))
        host_file_read(&file, 0, line, sizeof line - 1);
    else if (disk_file_at(user->objects.config, path, &path, &bytes))
        memcpy(line, bytes.data, MIN(bytes.size, sizeof line - 1));
    free(file.path);
    if (!starts_with(line, "#!"))
        return NULL;
    const char *start = line + 2 + strspn(line + 2, " \t");
    return must_strndup(start, strcspn(start, " \t\r\n"));
}

static bool expect_object(struct expected_command *command, struct object *object)
{
    VEC_FOREACH (known, &command->objects)
        if (*known == object)
            return true;
    if (object && command->objects.count < MAX_EXPECTED_OBJECTS)
        VEC_PUSH(&command->objects, object);
    return object;
}

static bool expect_library(struct user *user, struct expected_command *command, const struct object *loader,
                           const char *name)
{
    const char *const runpath = elf_dynamic_string(&loader->elf, DT_RUNPATH, 0);
    const char *const places[] = {
        runpath ? NULL : elf_dynamic_string(&loader->elf, DT_RPATH, 0),
        vm_config_getenv(user->objects.machine, "LD_LIBRARY_PATH"),
        runpath,
        LIBRARY_PATH ":$ORIGIN",
    };
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *path =
            places[i] && *places[i] ? search(user, name, READABLE, places[i], command->folder) : NULL;
        struct object *object = path ? object_at_path(&user->objects, path) : NULL;
        /* The loader passes over a library of the other word size. */
        if (object && object->elf.is_64_bit == loader->elf.is_64_bit)
            return expect_object(command, object);
    }
    return false;
}

static void expect_program(struct user *user, struct expected_command *command)
{
    const char *const folders = vm_config_getenv(user->objects.machine, "PATH") ?: "";
    AUTO_FREE char *path = search(user, command->program, EXECUTABLE, folders, "");
    char *interpreter;
    for (int i = 0; path && i < MAX_INTERPRETERS && (interpreter = interpreter_of(user, path)); i++) {
        free(path);
        path = interpreter;
    }
    if (!path || !expect_object(command, object_at_path(&user->objects, path)))
        return;
    command->folder = arena_strdup(&user->probes->arena, dirname(path));
    for (size_t i = 0; i < command->objects.count; i++) {
        const struct object *object = command->objects.items[i];
        const char *name;
        for (uint32_t n = 0; n < MAX_EXPECTED_OBJECTS && (name = elf_dynamic_string(&object->elf, DT_NEEDED, n)); n++)
            expect_library(user, command, object, name);
    }
}

static struct object *expected_object(const struct expected_command *command, const char *module)
{
    for (size_t i = 0; i < command->objects.count; i++)
        if (object_is_named(command->objects.items[i], i == 0, module))
            return command->objects.items[i];
    return NULL;
}

void user_resolve_command(struct user *user, struct expected_command *command, const char *module)
{
    if (!command->resolved)
        expect_program(user, command);
    command->resolved = true;
    const struct object *const program = command->objects.count ? command->objects.items[0] : NULL;
    if (!program || expected_object(command, module) || !pattern_field_is_literal(module))
        return;
    AUTO_FREE char *with_suffix = must_asprintf("%s.so", module);
    if (!expect_library(user, command, program, module))
        expect_library(user, command, program, with_suffix);
}

/* ---- Scopes in scripts ---- */

static struct object *mapped_object(struct user *user, uint32_t pid, const char *module, struct error *err)
{
    const struct process *const process = user_look_at_process(user, pid);
    for (size_t i = 0; process && i < process->images.count; i++) {
        const struct image *const image = process->images.items[i];
        if (!image->gone && object_is_named(image->at.object, image->is_program, module))
            return image->at.object;
    }
    error_format(err, "pid %u has not mapped %s", pid, module);
    return NULL;
}

static struct object *scope_object(struct probes *probes, uint32_t pid, const char *module, struct error *err)
{
    struct user *user = user_of(probes);
    VEC_FOREACH (command, &user->commands) {
        if (command->pid != pid)
            continue;
        user_resolve_command(user, command, module);
        struct object *object = expected_object(command, module);
        if (!object)
            error_format(err, "%s of %s is not among the files of --share, --host or a system's disk", module,
                         command->program);
        return object;
    }
    if (probes->vm)
        return mapped_object(user, pid, module, err);
    error_format(err, "only the files of a command given with -c are known before the guest runs");
    return NULL;
}

struct types *user_module_types(struct probes *probes, uint32_t pid, const char *module, struct error *err)
{
    struct object *object = scope_object(probes, pid, module, err);
    if (object && !object_types(object))
        error_format(err, "%s", object->why_no_types);
    return object ? object->types : NULL;
}

const struct symtab *user_module_symbols(struct probes *probes, uint32_t pid, const char *module, struct error *err)
{
    struct object *object = scope_object(probes, pid, module, err);
    if (object && object->elf.type == ET_EXEC)
        return object_symbols(object);
    if (object)
        error_format(err, "the addresses in %s are not known until it is loaded: link it with -no-pie", object->name);
    return NULL;
}
