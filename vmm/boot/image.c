/* The program headers of a kernel's ELF file. */
#include <elf.h>
#include <inttypes.h>

#include "vmm/boot/loader.h"

static bool read_header(struct span elf, Elf64_Ehdr *header)
{
    if (elf.size < sizeof *header || memcmp(elf.data, ELFMAG, SELFMAG) != 0)
        return false;
    memcpy(header, elf.data, sizeof *header);
    size_t entry_size = sizeof(Elf64_Phdr);
    if (header->e_ident[EI_CLASS] == ELFCLASS32) {
        Elf32_Ehdr narrow;
        memcpy(&narrow, elf.data, sizeof narrow);
        header->e_entry = narrow.e_entry;
        header->e_phoff = narrow.e_phoff;
        header->e_phnum = narrow.e_phnum;
        header->e_phentsize = narrow.e_phentsize;
        entry_size = sizeof(Elf32_Phdr);
    }
    return (header->e_machine == EM_X86_64 || header->e_machine == EM_386) && header->e_phentsize == entry_size &&
           range_within(header->e_phoff, header->e_phnum * entry_size, elf.size);
}

static Elf64_Phdr read_segment(struct span elf, const Elf64_Ehdr *header, uint32_t index)
{
    union {
        Elf64_Phdr wide;
        Elf32_Phdr narrow;
    } entry = {0};
    memcpy(&entry, elf.data + header->e_phoff + (size_t)index * header->e_phentsize, header->e_phentsize);
    if (header->e_ident[EI_CLASS] != ELFCLASS32)
        return entry.wide;
    return (Elf64_Phdr){
        .p_type = entry.narrow.p_type,
        .p_flags = entry.narrow.p_flags,
        .p_offset = entry.narrow.p_offset,
        .p_vaddr = entry.narrow.p_vaddr,
        .p_paddr = entry.narrow.p_paddr,
        .p_filesz = entry.narrow.p_filesz,
        .p_memsz = entry.narrow.p_memsz,
    };
}

uint64_t image_end(struct span elf)
{
    Elf64_Ehdr header;
    if (!read_header(elf, &header))
        return 0;
    uint64_t end = 0;
    for (uint32_t i = 0; i < header.e_phnum; i++) {
        const Elf64_Phdr segment = read_segment(elf, &header, i);
        if (segment.p_type == PT_LOAD && segment.p_memsz)
            end = MAX(end, segment.p_paddr + segment.p_memsz);
    }
    return end;
}

static bool load_segment(const struct loader *loader, const Elf64_Phdr *segment, struct error *err)
{
    const struct span elf = loader->config->kernel.elf;
    if (segment->p_filesz > segment->p_memsz || !range_within(segment->p_offset, segment->p_filesz, elf.size))
        return error_set(err, "its ELF file is truncated");
    if (segment->p_paddr < HIGH_MEMORY_START || !range_within(segment->p_paddr, segment->p_memsz, RAM_HOLE_START))
        return error_set(err, "it has a segment at physical address %#" PRIx64 ", and a kernel lies between 1M and 3G",
                         segment->p_paddr);
    uint8_t *const place = ram_at(loader->ram, segment->p_paddr, segment->p_memsz);
    if (!place)
        return error_set(err, "its image alone needs %" PRIu64 "M: raise --memory", loader->kernel_end / MIB + 1);
    memcpy(place, elf.data + segment->p_offset, segment->p_filesz);
    return true;
}

bool image_load(struct loader *loader, struct error *err)
{
    const struct span elf = loader->config->kernel.elf;
    Elf64_Ehdr header;
    loader->kernel_end = image_end(elf);
    if (!read_header(elf, &header) || !loader->kernel_end)
        return error_set(err, "it is not an x86 ELF executable");

    loader->entry = header.e_entry;
    for (uint32_t i = 0; i < header.e_phnum; i++) {
        const Elf64_Phdr segment = read_segment(elf, &header, i);
        if (segment.p_type != PT_LOAD || !segment.p_memsz)
            continue;
        if (!load_segment(loader, &segment, err))
            return false;
        if (segment.p_flags & PF_X && header.e_entry - segment.p_vaddr < segment.p_memsz)
            loader->entry = header.e_entry - segment.p_vaddr + segment.p_paddr;
    }
    return true;
}

static bool search_notes(struct span notes, const char *owner, uint32_t type, struct span *descriptor)
{
    Elf64_Nhdr note;
    for (uint64_t offset = 0; range_within(offset, sizeof note, notes.size);) {
        memcpy(&note, notes.data + offset, sizeof note);
        const uint64_t name = offset + sizeof note, contents = name + align_up(note.n_namesz, 4);
        if (!range_within(contents, note.n_descsz, notes.size))
            return false;
        *descriptor = (struct span){notes.data + contents, note.n_descsz};
        if (note.n_type == type && note.n_namesz == strlen(owner) + 1 &&
            memcmp(notes.data + name, owner, note.n_namesz) == 0)
            return true;
        offset = contents + align_up(note.n_descsz, 4);
    }
    return false;
}

bool image_find_note(struct span elf, const char *owner, uint32_t type, struct span *descriptor)
{
    Elf64_Ehdr header;
    if (!read_header(elf, &header))
        return false;
    for (uint32_t i = 0; i < header.e_phnum; i++) {
        const Elf64_Phdr segment = read_segment(elf, &header, i);
        if (segment.p_type == PT_NOTE && range_within(segment.p_offset, segment.p_filesz, elf.size) &&
            search_notes((struct span){elf.data + segment.p_offset, segment.p_filesz}, owner, type, descriptor))
            return true;
    }
    return false;
}
