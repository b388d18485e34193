/* What a boot loader would start: by GRUB's menu, the Boot Loader Specification's entries, or extlinux's. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>

#include "guest-images/reader/reader.h"

/* /boot may be a volume of its own, or a folder of the root. */
static const char *const boot_folders[] = {"/boot", ""};

/* Returns the line's first word, and sets `value` to the rest. */
static const char *split_setting(char *line, const char **value)
{
    line[strcspn(line, "\r\n")] = '\0';
    char *const key = line + strspn(line, " \t"), *const end = key + strcspn(key, " \t");
    *value = end + strspn(end, " \t");
    *end = '\0';
    return key;
}

/* A relative path starts at `folder`. */
static void add_word(char *text, size_t size, const char *folder, const char *word)
{
    const size_t length = strlen(text);
    const bool is_relative = folder && *word != '/';
    snprintf(text + length, size - length, "%s%s%s%s", length ? " " : "", is_relative ? folder : "",
             is_relative ? "/" : "", word);
}

/* The name with that start and end that has the highest version, or `wanted` and the end if that is there. */
static bool find_newest(int top, const char *folder, const char *start, const char *end, const char *wanted,
                        char name[NAME_MAX + 1])
{
    DIR *const listing = fdopendir(open_under(top, *folder ? folder : "/", O_RDONLY | O_DIRECTORY));
    bool is_wanted = false;
    *name = '\0';
    for (const struct dirent *file; listing && !is_wanted && (file = readdir(listing));) {
        if (!starts_with(file->d_name, start) || !ends_with(file->d_name, end))
            continue;
        is_wanted = *wanted && starts_with(file->d_name, wanted) && streq(file->d_name + strlen(wanted), end);
        if (is_wanted || !*name ||
            (!strstr(file->d_name, "rescue") && (strstr(name, "rescue") || strverscmp(file->d_name, name) > 0)))
            snprintf(name, NAME_MAX + 1, "%s", file->d_name);
    }
    if (listing)
        closedir(listing);
    return *name;
}

static bool read_specified_entry(int top, const char *boot, struct boot_entry *entry)
{
    char folder[NAME_MAX], name[NAME_MAX + 1], line[LINE_SIZE];
    snprintf(folder, sizeof folder, "%s/loader/entries", boot);
    if (!find_newest(top, folder, "", ".conf", grub_default(), name))
        return false;
    snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *const file = open_text(top, line);
    *entry = (struct boot_entry){0};
    for (const char *value; file && fgets(line, sizeof line, file);) {
        const char *const key = split_setting(line, &value);
        if (streq(key, "linux"))
            snprintf(entry->kernel, sizeof entry->kernel, "%s", value);
        else if (streq(key, "initrd") || streq(key, "options"))
            add_word(streq(key, "initrd") ? entry->initrds : entry->line, LINE_SIZE, NULL, value);
    }
    if (file)
        fclose(file);
    return *entry->kernel;
}

static void add_initrds(struct boot_entry *entry, const char *folder, char *list)
{
    for (const char *path; (path = strsep(&list, ","));)
        add_word(entry->initrds, sizeof entry->initrds, folder, path);
}

static void take_extlinux_setting(struct boot_entry *entry, const char *folder, const char *key, char *value)
{
    if (!strcasecmp(key, "linux") || !strcasecmp(key, "kernel"))
        add_word(entry->kernel, sizeof entry->kernel, folder, value);
    else if (!strcasecmp(key, "initrd"))
        add_initrds(entry, folder, value);
    for (char *word; !strcasecmp(key, "append") && (word = strsep(&value, " \t"));) {
        if (starts_with(word, "initrd="))
            add_initrds(entry, folder, word + strlen("initrd="));
        else if (*word)
            add_word(entry->line, sizeof entry->line, NULL, word);
    }
}

/* The entry is the one that DEFAULT names or that has MENU DEFAULT, or else the first. */
static bool read_extlinux_menu(int top, const char *folder, const char *name, struct boot_entry *entry)
{
    char line[LINE_SIZE], wanted[NAME_MAX] = "";
    struct boot_entry current = {0};
    bool is_default = false;
    snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *const file = open_text(top, line);
    if (!file)
        return false;
    *entry = current;
    for (bool goes_on = true; goes_on;) {
        const char *value = "";
        goes_on = fgets(line, sizeof line, file);
        const char *const key = goes_on ? split_setting(line, &value) : "label";
        if (!strcasecmp(key, "label")) {
            if (*current.kernel && (is_default || !*entry->kernel))
                *entry = current;
            current = (struct boot_entry){0};
            is_default = streq(value, wanted);
        } else if (!strcasecmp(key, "default")) {
            snprintf(wanted, sizeof wanted, "%.*s", NAME_MAX - 1, value);
        } else {
            is_default |= !strcasecmp(key, "menu") && !strcasecmp(value, "default");
            take_extlinux_setting(&current, folder, key, (char *)value);
        }
    }
    fclose(file);
    return *entry->kernel;
}

static bool read_menus(int top, const char *boot, struct boot_entry *entry)
{
    char grub[NAME_MAX], grub2[NAME_MAX], extlinux[NAME_MAX], syslinux[NAME_MAX];
    snprintf(grub, sizeof grub, "%s/grub", boot);
    snprintf(grub2, sizeof grub2, "%s/grub2", boot);
    snprintf(extlinux, sizeof extlinux, "%s/extlinux", boot);
    snprintf(syslinux, sizeof syslinux, "%s/syslinux", boot);
    if (read_grub_menu(top, grub, entry) || read_grub_menu(top, grub2, entry) ||
        read_specified_entry(top, boot, entry)) {
        expand_grub_variables(entry->kernel, sizeof entry->kernel);
        expand_grub_variables(entry->initrds, sizeof entry->initrds);
        expand_grub_variables(entry->line, sizeof entry->line);
        return true;
    }
    return read_extlinux_menu(top, extlinux, "extlinux.conf", entry) ||
           read_extlinux_menu(top, boot, "extlinux.conf", entry) ||
           read_extlinux_menu(top, syslinux, "syslinux.cfg", entry);
}

bool find_configured_entry(int top, struct boot_entry *entry)
{
    for (size_t i = 0; i < ARRAY_LEN(boot_folders); i++)
        if (read_menus(top, boot_folders[i], entry))
            return true;
    return false;
}

bool find_newest_kernel(int top, struct boot_entry *entry)
{
    static const char *const initrds[][2] = {
        {"initrd.img-", ""}, {"initramfs-", ".img"}, {"initrd-", ""}, {"initramfs-", ""}};
    char name[NAME_MAX + 1];
    size_t folder = 0;
    while (!find_newest(top, boot_folders[folder], "vmlinuz-", "", "", name))
        if (++folder == ARRAY_LEN(boot_folders))
            return false;
    *entry = (struct boot_entry){.line = "rw"};
    snprintf(entry->kernel, sizeof entry->kernel, "%s/%s", boot_folders[folder], name);
    for (size_t i = 0; i < ARRAY_LEN(initrds); i++) {
        snprintf(entry->initrds, sizeof entry->initrds, "%s/%s%s%s", boot_folders[folder], initrds[i][0],
                 name + strlen("vmlinuz-"), initrds[i][1]);
        if (exists_under(top, entry->initrds))
            return true;
    }
    *entry->initrds = '\0';
    return true;
}
