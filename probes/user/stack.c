/* User stacks: each frame by its object's .eh_frame, or else by the frame pointer. */
#include "probes/user/process.h"
#include "probes/user/user.h"

#define USER32_CS 0x23

struct unwinder {
    struct firing *firing;
    const struct process *process; /* NULL without the kernel's types */
    size_t word;
    uint64_t registers[CFI_REGISTER_COUNT];
    bool interrupted; /* RIP is not a return address */
};

static bool load_word(void *context, uint64_t address, uint64_t *value)
{
    const struct unwinder *unwinder = context;
    *value = 0;
    return !is_kernel_address(address) &&
           linux_read(&unwinder->firing->view, address, value, unwinder->word) == unwinder->word;
}

static bool pop_return_address(struct unwinder *unwinder)
{
    uint64_t *registers = unwinder->registers;
    registers[CFI_RSP] += unwinder->word;
    return load_word(unwinder, registers[CFI_RSP] - unwinder->word, &registers[CFI_RIP]);
}

static bool follow_frame_pointer(struct unwinder *unwinder)
{
    uint64_t *registers = unwinder->registers;
    const uint64_t frame = registers[CFI_RBP];
    if (frame < registers[CFI_RSP] || frame % unwinder->word)
        return false;
    registers[CFI_RSP] = frame + unwinder->word;
    return load_word(unwinder, frame, &registers[CFI_RBP]) && pop_return_address(unwinder);
}

static bool step(struct unwinder *unwinder, bool at_edge)
{
    const uint64_t address = unwinder->registers[CFI_RIP] - !unwinder->interrupted;
    const struct image *image = unwinder->process ? process_image_at(unwinder->process, address) : NULL;
    struct cfi_row row;
    const bool has_row =
        !at_edge && image && eh_frame_row(object_frames(image->at.object), address - image->at.bias, &row);
    unwinder->interrupted = has_row && row.signal;
    if (has_row)
        return cfi_step(&row, unwinder->registers, load_word, unwinder);
    return at_edge ? pop_return_address(unwinder) : follow_frame_pointer(unwinder);
}

size_t user_stack(struct firing *firing, uint64_t *frames, size_t most)
{
    struct user *user = user_of(firing->probes);
    struct linux_regs r;
    struct mm_view space;
    if (!most || !linux_user_regs(&firing->view, &r))
        return 0;
    struct unwinder unwinder = {
        .firing = firing,
        .process = process_current(user, &firing->view, &space),
        .word = r.cs == USER32_CS ? sizeof(uint32_t) : sizeof(uint64_t),
        .registers = {r.ax, r.dx, r.cx, r.bx, r.si, r.di, r.bp, r.sp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14,
                      r.r15, r.ip},
        .interrupted = !user->tail_jump,
    };

    size_t count = 0;
    if (user->tail_jump)
        frames[count++] = user->tail_jump;
    bool at_edge = firing->probe && firing->probe->provider == PROVIDER_USER && firing->place == FIRING_AT_EDGE;
    while (count < most && unwinder.registers[CFI_RIP] && !is_kernel_address(unwinder.registers[CFI_RIP])) {
        frames[count++] = unwinder.registers[CFI_RIP];
        if (!step(&unwinder, at_edge))
            break;
        at_edge = false;
    }
    return count;
}
