/*
 * An ELF core of the machine. The file holds RAM once, at an offset from its physical address, with holes for pages of
 * zeros. Its segments are the guest's virtual mappings, which is what gdb wants, so they may overlap in the file.
 */
#include <elf.h>
#include <fcntl.h>
#include <sys/procfs.h>
#include <sys/user.h>
#include <unistd.h>

#include "base/file.h"
#include "vmm/memory/virtual.h"
#include "vmm/vm/internal.h"
#include "vmm/x86.h"

#define MAX_SEGMENTS (PN_XNUM - 1)

struct core_segments {
    const struct ram *ram;
    VEC(Elf64_Phdr) list;
};

/* Returns whether there is room for more segments. */
static bool add_mapping(void *context, uint64_t address, uint64_t physical, uint64_t size)
{
    struct core_segments *const segments = context;
    const uint64_t limit = physical < RAM_HOLE_END ? segments->ram->low_size : ram_end(segments->ram);
    if (physical >= limit)
        return true;
    size = MIN(size, limit - physical);
    Elf64_Phdr *const last = &VEC_LAST(&segments->list);
    if (last->p_type == PT_LOAD && last->p_vaddr + last->p_memsz == address &&
        last->p_paddr + last->p_memsz == physical)
        last->p_memsz += size;
    else
        VEC_PUSH(&segments->list, (Elf64_Phdr){.p_type = PT_LOAD,
                                               .p_flags = PF_R | PF_W | PF_X,
                                               .p_vaddr = address,
                                               .p_paddr = physical,
                                               .p_memsz = size});
    return segments->list.count < MAX_SEGMENTS;
}

/* The kernel's half is visited first, so it is whole even if there are too many mappings. */
static void find_mappings(struct core_segments *segments, struct vcpu *cpu, uint64_t cr3)
{
    const struct paging paging = vcpu_paging(cpu, cr3);
    if (paging.long_mode)
        paging_visit(&paging, add_mapping, segments);
    else
        add_mapping(segments, 0, 0, segments->ram->low_size);
}

static struct user_regs_struct registers_of(struct vcpu *cpu)
{
    const uint64_t *const gpr = cpu->gpr;
    return (struct user_regs_struct){
        .rax = gpr[VM_RAX],
        .rcx = gpr[VM_RCX],
        .rdx = gpr[VM_RDX],
        .rbx = gpr[VM_RBX],
        .rsp = gpr[VM_RSP],
        .rbp = gpr[VM_RBP],
        .rsi = gpr[VM_RSI],
        .rdi = gpr[VM_RDI],
        .r8 = gpr[VM_R8],
        .r9 = gpr[VM_R9],
        .r10 = gpr[VM_R10],
        .r11 = gpr[VM_R11],
        .r12 = gpr[VM_R12],
        .r13 = gpr[VM_R13],
        .r14 = gpr[VM_R14],
        .r15 = gpr[VM_R15],
        .orig_rax = UINT64_MAX,
        .rip = vcpu_register(cpu, VM_RIP),
        .eflags = vcpu_register(cpu, VM_RFLAGS),
        .cs = vcpu_register(cpu, VM_CS),
        .ss = vcpu_register(cpu, VM_SS),
        .ds = vcpu_register(cpu, VM_DS),
        .es = vcpu_register(cpu, VM_ES),
        .fs = vcpu_register(cpu, VM_FS),
        .gs = vcpu_register(cpu, VM_GS),
        .fs_base = vcpu_register(cpu, VM_FS_BASE),
        .gs_base = vcpu_register(cpu, VM_GS_BASE),
    };
}

static void add_thread_note(struct text *notes, struct vcpu *cpu, uint32_t id, struct span replaced)
{
    static const char owner[8] = "CORE";
    const Elf64_Nhdr header = {.n_namesz = strlen(owner) + 1, .n_descsz = sizeof(prstatus_t), .n_type = NT_PRSTATUS};
    const struct user_regs_struct registers = registers_of(cpu);
    prstatus_t status;
    memset(&status, 0, sizeof status);
    status.pr_pid = (pid_t)id;
    memcpy(status.pr_reg, &registers, sizeof status.pr_reg);
    if (replaced.size)
        memcpy(status.pr_reg, replaced.data, replaced.size);
    text_append(notes, &header, sizeof header);
    text_append(notes, owner, sizeof owner);
    text_append(notes, &status, sizeof status);
}

/* Builds all that comes before RAM in the file, padded to a page. crash and drgn take the nth thread for CPU n. */
static void build_head(struct vm *vm, const struct vm_core *core, struct text *head)
{
    AUTO_TEXT struct text notes = {0};
    for (uint32_t i = 0; i < vm->config.cpus; i++)
        add_thread_note(&notes, vm_cpu(vm, i), core->has_thread_ids ? core->thread_ids[i] : i + 1, core->registers[i]);
    if (core->note.size)
        text_append(&notes, core->note.data, core->note.size);

    struct core_segments segments = {.ram = &vm->ram};
    VEC_PUSH(&segments.list, (Elf64_Phdr){.p_type = PT_NOTE, .p_memsz = notes.length});
    find_mappings(&segments, vm_stop_cpu(vm), core->cr3);

    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof header,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = segments.list.count,
    };
    const uint64_t notes_offset = sizeof header + segments.list.count * sizeof(Elf64_Phdr);
    const uint64_t ram_offset = align_up(notes_offset + notes.length, VM_PAGE_SIZE);
    text_append(head, &header, sizeof header);
    VEC_FOREACH (segment, &segments.list) {
        segment->p_offset = segment->p_type == PT_NOTE ? notes_offset : ram_offset + segment->p_paddr;
        segment->p_filesz = segment->p_memsz;
        text_append(head, segment, sizeof *segment);
    }
    text_append(head, notes.data, notes.length);
    text_repeat(head, '\0', ram_offset - head->length);
    VEC_FREE(&segments.list);
}

static bool write_ram(struct vm *vm, const struct vm_core *core, int fd, uint64_t offset)
{
    for (uint64_t page = 0; vm_next_used_page(vm, &page); page += VM_PAGE_SIZE) {
        uint8_t copy[VM_PAGE_SIZE];
        vmm_read_page(vm, page, copy, sizeof copy);
        if (lseek(fd, (off_t)(offset + page), SEEK_SET) < 0 || !file_write_all(fd, copy, sizeof copy))
            return false;
    }
    for (size_t i = 0; i < ARRAY_LEN(core->patched); i++)
        if (core->patched[i] && pwrite(fd, &core->patch, sizeof core->patch, (off_t)(offset + core->patched[i])) < 0)
            return false;
    return ftruncate(fd, (off_t)(offset + ram_end(&vm->ram))) == 0;
}

bool vm_write_core(struct vm *vm, const struct vm_core *core, const char *path, struct error *err)
{
    AUTO_TEXT struct text head = {0};
    build_head(vm, core, &head);
    AUTO_CLOSE const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || !file_write_all(fd, head.data, head.length) || !write_ram(vm, core, fd, head.length))
        return error_errno(err, "cannot write the core to %s", path);
    return true;
}
