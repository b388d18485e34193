/* -h and -G, the two steps of a Makefile that builds a program with its own provider. */
#include <errno.h>
#include <gelf.h>

#include "consumer/cli/modes.h"
#include "consumer/cli/say.h"

/* -o, or else the script's name with another suffix, in the working directory. */
static char *output_name(const struct cli_request *request, const char *suffix)
{
    if (request->output_path)
        return must_strdup(request->output_path);
    const char *const name = basename(request->sources.items[0].argument);
    if (request->sources.count == 1 && ends_with(name, ".d"))
        return must_asprintf("%.*s%s", (int)strlen(name) - 2, name, suffix);
    say("-h and -G need -o, unless there is one script and its name ends in .d");
    return NULL;
}

static FILE *create(const char *path)
{
    FILE *const file = path ? fopen(path, "we") : NULL;
    if (path && !file)
        say("failed to open %s: %s", path, strerror(errno));
    return file;
}

static bool finish(FILE *file, const char *path)
{
    return fclose(file) == 0 || complain("failed to write %s: %s", path, strerror(errno));
}

bool cli_write_usdt_header(dtrace_hdl_t *dtp, const struct cli_request *request)
{
    AUTO_FREE char *const path = output_name(request, ".h");
    FILE *const file = create(path);
    if (!file)
        return false;
    const bool written =
        dtrace_program_header(dtp, file, path) == 0 || complain("failed to write %s: %s", path, last_error(dtp));
    return finish(file, path) && written;
}

static Elf_Scn *add_section(Elf *elf, uint32_t name, uint32_t type)
{
    Elf_Scn *const section = elf_newscn(elf);
    GElf_Shdr header = {.sh_name = name, .sh_type = type, .sh_addralign = 1};
    return section && gelf_update_shdr(section, &header) ? section : NULL;
}

/* Without a .note.GNU-stack section the linker would give the program an executable stack. */
static bool write_empty_object(Elf *elf, bool ilp32)
{
    char names[] = "\0.shstrtab\0.note.GNU-stack";
    GElf_Ehdr header;
    if (!elf || !gelf_newehdr(elf, ilp32 ? ELFCLASS32 : ELFCLASS64) || !gelf_getehdr(elf, &header))
        return false;
    Elf_Scn *const name_table = add_section(elf, 1, SHT_STRTAB);
    Elf_Data *const data = name_table ? elf_newdata(name_table) : NULL;
    if (!data || !add_section(elf, sizeof "\0.shstrtab", SHT_PROGBITS))
        return false;
    *data = (Elf_Data){.d_buf = names, .d_size = sizeof names, .d_align = 1, .d_version = EV_CURRENT};
    header.e_ident[EI_DATA] = ELFDATA2LSB;
    header.e_type = ET_REL;
    header.e_machine = ilp32 ? EM_386 : EM_X86_64;
    header.e_shstrndx = elf_ndxscn(name_table);
    return gelf_update_ehdr(elf, &header) && elf_update(elf, ELF_C_WRITE) >= 0;
}

/* The header of -h puts all that a probe needs into the objects that use it, so this one has nothing to add. */
bool cli_write_usdt_object(const struct cli_request *request)
{
    AUTO_FREE char *const path = output_name(request, ".o");
    FILE *const file = create(path);
    if (!file)
        return false;
    elf_version(EV_CURRENT);
    Elf *const elf = elf_begin(fileno(file), ELF_C_WRITE, NULL);
    const bool written =
        write_empty_object(elf, request->ilp32) || complain("failed to write %s: %s", path, elf_errmsg(-1));
    elf_end(elf);
    return finish(file, path) && written;
}
