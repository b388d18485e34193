/* User stacks: each frame by its object's .eh_frame, by Go's table, by its code, or else by the frame pointer. */
#include "os/linux/read/own_tracers.h"
#include "os/linux/user/process.h"
#include "os/linux/user/user.h"
#include "probes/code/epilogue.h"

#define USER32_CS 0x23
#define SYSCALL_INSTRUCTION 0x050f
#define INT80_INSTRUCTION 0x80cd

struct user_unwinder {
    struct firing *firing;
    const struct process *process; /* NULL without the kernel's types */
    size_t word;
    uint64_t registers[CFI_REGISTER_COUNT];
    bool interrupted; /* RIP is not a return address */
};

static bool load_word(void *context, uint64_t address, uint64_t *value)
{
    const struct user_unwinder *unwinder = context;
    *value = 0;
    return !is_kernel_address(address) &&
           view_read(&unwinder->firing->view, address, value, unwinder->word) == unwinder->word;
}

static bool pop_return_address(struct user_unwinder *unwinder)
{
    uint64_t *registers = unwinder->registers;
    registers[CFI_RSP] += unwinder->word;
    return load_word(unwinder, registers[CFI_RSP] - unwinder->word, &registers[CFI_RIP]);
}

static bool follow_frame_pointer(struct user_unwinder *unwinder)
{
    uint64_t *registers = unwinder->registers;
    const uint64_t frame = registers[CFI_RBP];
    if (frame < registers[CFI_RSP] || frame % unwinder->word)
        return false;
    registers[CFI_RSP] = frame + unwinder->word;
    return load_word(unwinder, frame, &registers[CFI_RBP]) && pop_return_address(unwinder);
}

static bool find_row(const struct user_unwinder *unwinder, struct cfi_row *row)
{
    const uint64_t address = unwinder->registers[CFI_RIP] - !unwinder->interrupted;
    const struct image *image = unwinder->process ? process_image_at(unwinder->process, address) : NULL;
    return image && eh_frame_row(object_frames(image->at.object), address - image->at.bias, row);
}

/* Go keeps the frame pointer just below the return address. A signal handler returns to code that is no caller. */
static bool step_in_go(struct user_unwinder *unwinder, const struct go_table *table, const struct go_function *function,
                       uint64_t address)
{
    uint64_t *const registers = unwinder->registers, size;
    if (function->is_outermost || starts_with(function->name, "runtime.sigreturn") ||
        streq(function->name, "runtime.morestack") || streq(function->name, "runtime.mcall"))
        return false;
    if (function->switches_stacks || !go_frame_size(table, function, address, &size))
        return follow_frame_pointer(unwinder) && process_image_at(unwinder->process, registers[CFI_RIP]);
    registers[CFI_RSP] += size;
    if (size >= unwinder->word && !unwinder->interrupted)
        load_word(unwinder, registers[CFI_RSP] - unwinder->word, &registers[CFI_RBP]);
    return pop_return_address(unwinder) && process_image_at(unwinder->process, registers[CFI_RIP]);
}

static size_t read_memory(void *context, uint64_t address, void *out, size_t size)
{
    return is_kernel_address(address) ? 0 : view_read(context, address, out, size);
}

static bool step_without_row(struct user_unwinder *unwinder)
{
    uint64_t *const registers = unwinder->registers;
    const uint64_t address = registers[CFI_RIP] - !unwinder->interrupted;
    const struct image *const image = unwinder->process ? process_image_at(unwinder->process, address) : NULL;
    struct go_function function;
    if (image && go_function_at(&image->at.object->go, address - image->at.bias, &function))
        return step_in_go(unwinder, &image->at.object->go, &function, address - image->at.bias);
    struct bare_frame frame = {registers[CFI_RIP], registers[CFI_RSP], registers[CFI_RBP]};
    if (unwinder->word != sizeof(uint64_t) || !epilogue_step(&frame, read_memory, &unwinder->firing->view))
        return follow_frame_pointer(unwinder);
    registers[CFI_RIP] = frame.ip;
    registers[CFI_RSP] = frame.sp;
    registers[CFI_RBP] = frame.bp;
    return true;
}

/* A system call is a call too, and may be its function's last instruction. */
static bool is_in_system_call(struct guest_view *view, const struct guest_regs *regs)
{
    uint16_t before;
    return vcpu_register(view->cpu, VM_CPL) == 0 && (int64_t)regs->orig_ax >= 0 &&
           view_read(view, regs->ip - sizeof before, &before, sizeof before) == sizeof before &&
           (before == SYSCALL_INSTRUCTION || before == INT80_INSTRUCTION);
}

static void walk(struct user_unwinder *unwinder, bool at_edge, struct frames *found)
{
    struct guest_view *view = &unwinder->firing->view;
    uint64_t *ip = &unwinder->registers[CFI_RIP], *sp = &unwinder->registers[CFI_RSP];
    const uint64_t page = own_tracers_uprobes_page(view);
    for (bool goes_on = true; goes_on && *ip && !is_kernel_address(*ip); at_edge = false) {
        const enum uprobes_place place =
            page ? own_tracers_leave_uprobes_page(view, page, unwinder->word, ip, sp) : UPROBES_ELSEWHERE;
        if (place != UPROBES_ELSEWHERE)
            unwinder->interrupted = place == UPROBES_STEP;
        struct cfi_row row;
        const bool has_row = !at_edge && find_row(unwinder, &row), is_signal = has_row && row.signal;
        /* A signal handler returns to the start of a trampoline, which has not called it. */
        if (!frames_add(found, *ip, *sp, !unwinder->interrupted && !(is_signal && found->count)))
            return;
        goes_on = has_row   ? cfi_step(&row, unwinder->registers, load_word, unwinder)
                  : at_edge ? pop_return_address(unwinder)
                            : step_without_row(unwinder);
        unwinder->interrupted = is_signal;
    }
}

size_t user_stack(struct firing *firing, uint64_t *frames, size_t most)
{
    struct user *user = user_of(firing->probes);
    struct guest_regs r;
    struct mm_view space;
    if (!most || !linux_user_regs(&firing->view, &r))
        return 0;
    struct user_unwinder unwinder = {
        .firing = firing,
        .process = process_current(user, &firing->view, &space),
        .word = r.cs == USER32_CS ? sizeof(uint32_t) : sizeof(uint64_t),
        .registers = {r.ax, r.dx, r.cx, r.bx, r.si, r.di, r.bp, r.sp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14,
                      r.r15, r.ip},
        .interrupted = !user->tail_jump && !is_in_system_call(&firing->view, &r),
    };

    struct frames found = frames_in(frames, most, 0);
    if (user->tail_jump)
        frames_add(&found, user->tail_jump, 0, false);
    walk(&unwinder, firing->probe && firing->probe->provider == &user_provider && firing->place == FIRING_AT_EDGE,
         &found);
    return found.count;
}
