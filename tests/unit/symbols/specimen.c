#include "tests/unit/symbols/specimen.h"

#include <asm/bootparam.h>
#include <bpf/btf.h>
#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define TOKEN_COUNT 256
#define PREFIX_TOKEN 1
#define SECTOR_SIZE 512

static void require(bool done, const char *what)
{
    if (done)
        return;
    fprintf(stderr, "failed: %s\n", what);
    abort();
}

/* ---- The host's tools ---- */

struct text output_of(const char *format, ...)
{
    AUTO_TEXT struct text command = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&command, format, args);
    va_end(args);

    FILE *pipe = popen(command.data, "r"); // NOLINT(cert-env33-c): the tests' own commands
    require(pipe, command.data);
    struct text output = {0};
    char block[4096];
    for (size_t size; (size = fread(block, 1, sizeof block, pipe));)
        text_append(&output, block, size);
    require(pclose(pipe) == 0, command.data);
    return output;
}

struct text compiled(const char *compiler, const char *source)
{
    return output_of("out=$(mktemp) && trap 'rm -f \"$out\"' EXIT && %s tests/unit/symbols/data/%s -o \"$out\" && "
                     "cat \"$out\"",
                     compiler, source);
}

struct memory_path memory_path_of(struct span bytes)
{
    struct memory_path file = {.fd = file_in_memory(bytes)};
    require(file.fd >= 0, "memfd_create");
    snprintf(file.path, sizeof file.path, "/proc/%d/fd/%d", getpid(), file.fd);
    return file;
}

/* ---- kallsyms, as scripts/kallsyms.c lays it out ---- */

static void put(struct text *out, uint64_t value, size_t size)
{
    text_append(out, &value, size);
}

static void pad(struct text *out)
{
    text_repeat(out, '\0', align_up(out->length, 8) - out->length);
}

/* The file is mapped as a whole at SPECIMEN_TEXT. */
static void put_addresses(struct text *out, enum kallsyms_layout layout)
{
    for (uint64_t i = 0; i < SPECIMEN_SYMBOL_COUNT; i++) {
        const uint64_t offset = i * SPECIMEN_SYMBOL_SIZE;
        switch (layout) {
        case KALLSYMS_ABSOLUTE: put(out, SPECIMEN_TEXT + offset, 8); break;
        case KALLSYMS_BASE_RELATIVE: put(out, offset, 4); break;
        case KALLSYMS_SELF_RELATIVE: put(out, offset - out->length, 4); break;
        default: put(out, -1 - offset, 4);
        }
    }
    pad(out);
    if (layout != KALLSYMS_ABSOLUTE && layout != KALLSYMS_SELF_RELATIVE)
        put(out, SPECIMEN_TEXT, 8);
}

static void put_names(struct text *out)
{
    AUTO_TEXT struct text markers = {0};
    put(out, SPECIMEN_SYMBOL_COUNT, 8);
    const size_t start = out->length;
    for (int i = 0; i < SPECIMEN_SYMBOL_COUNT; i++) {
        if (i % 256 == 0)
            put(&markers, out->length - start, 4);
        text_printf(out, "%cT%c%d", 2 + snprintf(NULL, 0, "%d", i), PREFIX_TOKEN, i);
    }
    pad(out);
    text_append(out, markers.data, markers.length);
    pad(out);
}

static void put_tokens(struct text *out)
{
    uint16_t index[TOKEN_COUNT];
    const size_t start = out->length;
    for (int i = 0; i < TOKEN_COUNT; i++) {
        index[i] = out->length - start;
        text_puts(out, i == PREFIX_TOKEN ? "function_" : isalnum(i) ? (const char[]){(char)i, '\0'} : "__");
        text_putc(out, '\0');
    }
    pad(out);
    text_append(out, index, sizeof index);
}

static void put_kallsyms(struct text *out, enum kallsyms_layout layout)
{
    if (layout < KALLSYMS_REORDERED)
        put_addresses(out, layout);
    put_names(out);
    for (uint32_t i = 0; layout == KALLSYMS_WITH_SEQUENCE && i < SPECIMEN_SYMBOL_COUNT; i++)
        put(out, __builtin_bswap32(i) >> 8, 3);
    pad(out);
    put_tokens(out);
    if (layout >= KALLSYMS_REORDERED)
        put_addresses(out, layout);
}

/* ---- Kernels ---- */

static void put_types(struct text *out)
{
    struct btf *btf = btf__new_empty();
    const int integer = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
    const int link = btf__add_union(btf, NULL, 8);
    btf__add_field(btf, "next", link + 2, 0, 0);
    const int task = btf__add_struct(btf, "task_struct", 32);
    btf__add_field(btf, "pid", integer, 0, 0);
    btf__add_field(btf, "flag", integer, 35, 2);
    btf__add_field(btf, NULL, link, 64, 0);
    const int pointer = btf__add_ptr(btf, task);
    btf__add_typedef(btf, "tasks_t", btf__add_array(btf, integer, btf__add_const(btf, pointer), 4));
    btf__add_enum(btf, "state", 4);
    btf__add_enum_value(btf, "RUNNING", 3);
    const int prototype = btf__add_func_proto(btf, integer);
    btf__add_func_param(btf, "task", pointer);
    btf__add_func(btf, "function_1", BTF_FUNC_STATIC, prototype);

    uint32_t size;
    const void *raw = btf__raw_data(btf, &size);
    text_append(out, raw, size);
    btf__free(btf);
}

struct elf_writer {
    struct text file, headers, names;
    size_t section_start;
};

static void end_section(struct elf_writer *writer, const char *name)
{
    const Elf64_Shdr header = {
        .sh_name = writer->names.length,
        .sh_type = streq(name, ".shstrtab") ? SHT_STRTAB : SHT_PROGBITS,
        .sh_flags = SHF_ALLOC | (streq(name, ".text") ? SHF_EXECINSTR : 0),
        .sh_addr = SPECIMEN_TEXT + writer->section_start,
        .sh_offset = writer->section_start,
        .sh_size = writer->file.length - writer->section_start,
    };
    text_append(&writer->headers, &header, sizeof header);
    text_append(&writer->names, name, strlen(name) + 1);
    pad(&writer->file);
    writer->section_start = writer->file.length;
}

static void finish_elf(struct elf_writer *writer)
{
    text_append(&writer->file, writer->names.data, writer->names.length);
    text_append(&writer->file, ".shstrtab", sizeof ".shstrtab");
    end_section(writer, ".shstrtab");
    const size_t size = writer->file.length, count = writer->headers.length / sizeof(Elf64_Shdr);
    const struct {
        Elf64_Ehdr file;
        Elf64_Phdr segment;
    } start = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         ET_EXEC,
         EM_X86_64,
         EV_CURRENT,
         SPECIMEN_TEXT,
         sizeof(Elf64_Ehdr),
         size,
         0,
         sizeof(Elf64_Ehdr),
         sizeof(Elf64_Phdr),
         1,
         sizeof(Elf64_Shdr),
         count,
         count - 1},
        {PT_LOAD, PF_R | PF_X, 0, SPECIMEN_TEXT, 16 * MIB, size, size, 4096},
    };
    memcpy(writer->file.data, &start, sizeof start);
    text_append(&writer->file, writer->headers.data, writer->headers.length);
    text_free(&writer->headers);
    text_free(&writer->names);
}

struct text specimen_kernel(enum kallsyms_layout layout)
{
    static const char banner[] = "Linux version " SPECIMEN_RELEASE " (nobody) #1\n";
    static const uint8_t orc_call_from_sp[] = {8, 0, 0, 0, 5, 0};
    struct elf_writer writer = {0};
    struct text *out = &writer.file;
    text_repeat(&writer.headers, '\0', sizeof(Elf64_Shdr));
    text_putc(&writer.names, '\0');

    text_repeat(out, (char)0xc3, SPECIMEN_SYMBOL_COUNT * SPECIMEN_SYMBOL_SIZE);
    end_section(&writer, ".text");
    text_append(out, banner, sizeof banner);
    pad(out);
    put_kallsyms(out, layout);
    end_section(&writer, ".rodata");
    put_types(out);
    end_section(&writer, ".BTF");
    put(out, -out->length, 4);
    end_section(&writer, ".orc_unwind_ip");
    text_append(out, orc_call_from_sp, sizeof orc_call_from_sp);
    end_section(&writer, ".orc_unwind");
    finish_elf(&writer);
    return writer.file;
}

struct text specimen_bzimage(const struct text *kernel, const char *compressor)
{
    const struct memory_path input = memory_path_of(span_of(kernel));
    AUTO_TEXT struct text payload = output_of("%s <%s", compressor, input.path);
    close(input.fd);
    if (!starts_with(compressor, "gzip"))
        put(&payload, kernel->length, 4);

    const struct setup_header header = {
        .setup_sects = 1,
        .boot_flag = 0xaa55,
        .header = load_u32("HdrS"),
        .version = 0x20f,
        .xloadflags = XLF_KERNEL_64,
        .payload_length = payload.length,
    };
    struct text image = {0};
    text_repeat(&image, '\0', (header.setup_sects + 1UL) * SECTOR_SIZE);
    memcpy(image.data + offsetof(struct boot_params, hdr), &header, sizeof header);
    text_append(&image, payload.data, payload.length);
    return image;
}
