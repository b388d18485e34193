#include "probes/guest/scratch.h"

#include "base/alloc.h"
#include "vmm/x86.h"

struct scratch {
    struct guest *guest;
    struct guest_view *view; /* NULL on the image */
    struct stepper *stepper; /* made at the first step */
    struct step_regs regs;
    size_t count;
    uint64_t addresses[SCRATCH_PAGES];
    _Alignas(16) uint8_t pages[SCRATCH_PAGES][VM_PAGE_SIZE];
};

struct scratch *scratch_create(void)
{
    struct scratch *const scratch = must_malloc(sizeof *scratch);
    scratch->stepper = NULL;
    return scratch;
}

void scratch_destroy(struct scratch *scratch)
{
    if (scratch->stepper)
        stepper_destroy(scratch->stepper);
    free(scratch);
}

void scratch_begin_on_image(struct scratch *scratch, struct guest *guest)
{
    scratch->guest = guest;
    scratch->view = NULL;
    scratch->count = 0;
    scratch->regs = (struct step_regs){.rflags = RFLAGS_FIXED};
}

void scratch_begin(struct scratch *scratch, struct guest_view *view)
{
    scratch_begin_on_image(scratch, view->guest);
    scratch->view = view;
    memcpy(scratch->regs.gpr, view->cpu->gpr, sizeof scratch->regs.gpr);
    scratch->regs.rip = vcpu_register(view->cpu, VM_RIP);
    scratch->regs.rflags = vcpu_register(view->cpu, VM_RFLAGS) & ~RFLAGS_TF;
    scratch->regs.gs_base = vcpu_register(view->cpu, VM_GS_BASE);
}

struct step_regs *scratch_regs(struct scratch *scratch)
{
    return &scratch->regs;
}

/* ---- Memory ---- */

static const uint8_t *own_page(const struct scratch *scratch, uint64_t page)
{
    for (size_t i = 0; i < scratch->count; i++)
        if (scratch->addresses[i] == page)
            return scratch->pages[i];
    return NULL;
}

static const uint8_t *guest_page(const struct scratch *scratch, uint64_t page)
{
    if (!scratch->view) {
        const struct span bytes = elf_bytes_at(kernel_elf(scratch->guest->kernel), page);
        return bytes.size >= VM_PAGE_SIZE ? bytes.data : NULL;
    }
    uint64_t physical;
    if (!vcpu_translate(scratch->view->cpu, view_page_table(scratch->view), page, &physical))
        return NULL;
    return vm_physical(scratch->guest->vm, physical, VM_PAGE_SIZE);
}

static uint8_t *add_page(struct scratch *scratch, uint64_t page)
{
    scratch->addresses[scratch->count] = page;
    return scratch->pages[scratch->count++];
}

static uint8_t *map_byte(void *context, uint64_t address, bool write)
{
    struct scratch *const scratch = context;
    const uint64_t page = align_down(address, VM_PAGE_SIZE);
    const uint8_t *bytes = own_page(scratch, page);
    if (!bytes) {
        bytes = guest_page(scratch, page);
        if (!bytes || (write && scratch->count == SCRATCH_PAGES))
            return NULL;
        if (write)
            bytes = memcpy(add_page(scratch, page), bytes, VM_PAGE_SIZE);
    }
    return (uint8_t *)bytes + (address - page);
}

static size_t left_in_page(uint64_t address, size_t size)
{
    const size_t left = VM_PAGE_SIZE - address % VM_PAGE_SIZE;
    return MIN(left, size);
}

size_t scratch_read(const struct scratch *scratch, uint64_t address, void *out, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const uint64_t at = address + done;
        const size_t part = left_in_page(at, size - done);
        const uint8_t *const own = own_page(scratch, align_down(at, VM_PAGE_SIZE));
        uint8_t *const to = (uint8_t *)out + done;
        if (own)
            memcpy(to, own + at % VM_PAGE_SIZE, part);
        else if (scratch->view ? view_read(scratch->view, at, to, part) != part
                               : !guest_image_read(scratch->guest, at, to, part))
            break;
        done += part;
    }
    return done;
}

bool scratch_write(struct scratch *scratch, uint64_t address, const void *data, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        uint8_t *const to = map_byte(scratch, address + done, true);
        if (!to)
            return false;
        part = left_in_page(address + done, size - done);
        memcpy(to, (const uint8_t *)data + done, part);
    }
    return true;
}

void scratch_put_text(struct scratch *scratch, const char *text)
{
    if (scratch->count < SCRATCH_PAGES) {
        uint8_t *const page = memset(add_page(scratch, SCRATCH_TEXT_ADDRESS), 0, VM_PAGE_SIZE);
        memcpy(page, text, strnlen(text, VM_PAGE_SIZE - 1));
    }
}

/* ---- Code ---- */

/* The stepper refuses these. Nothing can interrupt a scratch run or race with it, so they are easily done here. */
static bool is_done_here(const struct insn *insn)
{
    switch (insn->op) {
    case OP_CLI:
    case OP_STI:
    case OP_FENCE:
    case OP_PAUSE: return true;
    case OP_PUSHF: return insn->size == sizeof(uint64_t);
    case OP_MOVS:
    case OP_STOS: return insn->address_size == sizeof(uint64_t);
    default: return false;
    }
}

bool scratch_fetch(struct scratch *scratch, struct insn *insn)
{
    enum {
        REPEAT = 0xf3,
        IGNORED_SEGMENT = 0x3e
    };
    uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH];
    const uint64_t rip = scratch->regs.rip;
    insn->op = OP_INVALID;
    const size_t size = scratch_read(scratch, rip, bytes, sizeof bytes);
    if (step_decode(bytes, size, rip, insn))
        return true;
    if (!insn_decode(bytes, size, rip, sizeof rip, insn))
        return false;
    /* The kernel uses tzcnt only where bsf does as well. */
    if (insn->op == OP_BSF && bytes[0] == REPEAT) {
        bytes[0] = IGNORED_SEGMENT;
        return step_decode(bytes, size, rip, insn);
    }
    return is_done_here(insn);
}

static bool run_string(struct scratch *scratch, const struct insn *insn)
{
    uint64_t *const gpr = scratch->regs.gpr;
    const bool repeats = insn->prefix == PREFIX_F3;
    const uint64_t stride = scratch->regs.rflags & RFLAGS_DF ? -(uint64_t)insn->size : insn->size;
    /* A long one runs out of pages. */
    for (uint64_t left = repeats ? gpr[VM_RCX] : 1; left > 0; left--) {
        uint64_t value = gpr[VM_RAX];
        if ((insn->op == OP_MOVS && scratch_read(scratch, gpr[VM_RSI], &value, insn->size) != insn->size) ||
            !scratch_write(scratch, gpr[VM_RDI], &value, insn->size))
            return false;
        gpr[VM_RSI] += insn->op == OP_MOVS ? stride : 0;
        gpr[VM_RDI] += stride;
    }
    gpr[VM_RCX] = repeats ? 0 : gpr[VM_RCX];
    return true;
}

bool scratch_push(struct scratch *scratch, uint64_t value)
{
    scratch->regs.gpr[VM_RSP] -= sizeof value;
    return scratch_write(scratch, scratch->regs.gpr[VM_RSP], &value, sizeof value);
}

bool scratch_execute(struct scratch *scratch, const struct insn *insn)
{
    struct step_regs *const regs = &scratch->regs;
    if (is_done_here(insn)) {
        regs->rip += insn->length;
        if (insn->op == OP_MOVS || insn->op == OP_STOS)
            return run_string(scratch, insn);
        return insn->op != OP_PUSHF || scratch_push(scratch, regs->rflags);
    }
    if (!scratch->stepper)
        scratch->stepper = stepper_create();
    return step_execute(scratch->stepper, insn, regs, &(struct step_memory){scratch, map_byte});
}
