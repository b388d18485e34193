/* The current task, and what hangs on it. */
#include <inttypes.h>

#include "os/linux/linux.h"
#include "vmm/emu/decode.h"

#define PF_KTHREAD 0x00200000
#define SIGNAL_COUNT 64
#define MAX_TASK_SIZE (64 * KIB)
/* In the preemption count: serving a softirq, and the counts of hardirqs and NMIs, which move about in the upper half.
 */
#define IN_INTERRUPT_MASK 0x7fff0100
/* Kernels with CONFIG_X86_FRED leave this much free above the saved registers. */
#define FRED_STACK_PADDING 16

/* Both the per-CPU slot and a task_struct are contiguous in RAM, and stay where they are while they are in use. */
static const uint8_t *host_bytes(struct guest_view *view, uint64_t address, uint64_t size)
{
    uint64_t physical;
    if (!vcpu_translate(view->cpu, view_page_table(view), address, &physical))
        return NULL;
    return vm_physical(view->guest->vm, physical, size);
}

uint64_t linux_find_current(struct guest_view *view)
{
    struct guest *const guest = view->guest;
    struct linux_cpu *const cpu = &linux_of(guest)->cpus[view->cpu->index];

    uint64_t area;
    if (!linux_has(guest, LINUX_CURRENT_TASK) || !linux_own_area(view, &area))
        return view->thread = linux_find(guest, LINUX_INIT_TASK)->value;
    if (unlikely(area != cpu->area || !cpu->current_slot)) {
        cpu->current_slot = host_bytes(view, area + linux_offset(guest, LINUX_CURRENT_TASK), sizeof view->thread);
        cpu->area = area;
    }
    return view->thread = cpu->current_slot ? load_u64(cpu->current_slot) : linux_find(guest, LINUX_INIT_TASK)->value;
}

static __attribute__((noinline)) void find_task_bytes(struct guest_view *view, struct linux_cpu *cpu)
{
    cpu->task = view->thread;
    cpu->task_size = MIN(linux_fact(view->guest, LINUX_TASK_SIZE)->value, MAX_TASK_SIZE);
    cpu->task_bytes = cpu->task ? host_bytes(view, cpu->task, cpu->task_size) : NULL;
}

static inline const uint8_t *current_bytes(struct guest_view *view, const struct linux_finding *member)
{
    struct linux_cpu *const cpu = &linux_of(view->guest)->cpus[view->cpu->index];
    if (unlikely(linux_current(view) != cpu->task || !cpu->task_bytes))
        find_task_bytes(view, cpu);
    return cpu->task_bytes && member->found && range_within(member->value, member->size, cpu->task_size)
               ? cpu->task_bytes + member->value
               : NULL;
}

bool linux_current_get(struct guest_view *view, enum linux_fact member, uint64_t *value)
{
    const struct linux_finding *const field = linux_fact(view->guest, member);
    const uint8_t *const bytes = current_bytes(view, field);
    if (likely(bytes && (field->size == sizeof(uint32_t) || field->size == sizeof(uint64_t)))) {
        *value = field->size == sizeof(uint32_t) ? load_u32(bytes) : load_u64(bytes);
        return true;
    }
    return linux_load(view, linux_current(view), member, value);
}

const char *linux_current_name(struct guest_view *view)
{
    const struct linux_finding *const field = linux_fact(view->guest, LINUX_TASK_COMM);
    return field->size < LINUX_COMM_SIZE ? NULL : (const char *)current_bytes(view, field);
}

void linux_describe_current(struct guest_view *view, struct text *out)
{
    const char *const name = linux_supports(view->guest, LINUX_IDENTITY) ? linux_current_name(view) : NULL;
    uint64_t pid;
    if (!name || !linux_current_get(view, LINUX_TASK_PID, &pid))
        return;
    for (const char *at = name; at < name + LINUX_COMM_SIZE - 1 && *at; at++)
        text_putc(out, *at >= ' ' && *at <= '~' ? *at : '?');
    text_printf(out, " (pid %" PRIu64 ")", pid);
}

uint64_t linux_next_process(struct guest_view *view, uint64_t leader)
{
    const uint64_t first =
        linux_find(view->guest, LINUX_INIT_TASK)->value ?: linux_get(view, linux_current(view), LINUX_TASK_LEADER);
    if (!leader)
        return first;
    const uint64_t link = linux_get(view, leader, LINUX_TASK_NEXT);
    const uint64_t next = link - linux_offset(view->guest, LINUX_TASK_NEXT);
    return link && next != first ? next : 0;
}

uint64_t linux_find_process(struct guest_view *view, uint32_t pid)
{
    uint64_t task = 0, found;
    for (uint32_t i = 0; i < LINUX_MAX_PIDS && (task = linux_next_process(view, task)); i++)
        if (linux_load(view, task, LINUX_TASK_TGID, &found) && found == pid)
            return task;
    return 0;
}

bool linux_task_arguments(struct guest_view *view, uint64_t task, char *out, size_t size)
{
    const uint64_t mm = linux_get(view, task, LINUX_TASK_MM);
    const uint64_t start = linux_get(view, mm, LINUX_MM_ARG_START), end = linux_get(view, mm, LINUX_MM_ARG_END);
    struct guest_view own = linux_view_as(view, task);
    const size_t length = start && end > start ? MIN(end - start - 1, size - 1) : 0;
    if (view_read(&own, start, out, length) < length)
        return false;
    if (length == 0)
        return view_read_string(view, task + linux_offset(view->guest, LINUX_TASK_COMM), out,
                                MIN(size, LINUX_COMM_SIZE));
    for (size_t i = 0; i < length; i++)
        if (out[i] == '\0')
            out[i] = ' ';
    out[length] = '\0';
    return true;
}

bool linux_task_argument_count(struct guest_view *view, uint64_t task, uint64_t *count)
{
    uint64_t mm;
    if (!linux_load(view, task, LINUX_TASK_MM, &mm))
        return false;
    const uint64_t stack = linux_get(view, mm, LINUX_MM_STACK_START);
    struct guest_view own = linux_view_as(view, task);
    *count = 0;
    return !stack || view_read(&own, stack, count, sizeof(uint32_t)) == sizeof(uint32_t);
}

bool linux_in_interrupt(struct guest_view *view)
{
    uint64_t area;
    uint32_t count;
    return linux_has(view->guest, LINUX_PREEMPT_COUNT) && linux_own_area(view, &area) &&
           view_read(view, area + linux_offset(view->guest, LINUX_PREEMPT_COUNT), &count, sizeof count) ==
               sizeof count &&
           (count & IN_INTERRUPT_MASK);
}

bool linux_is_kernel_thread(struct guest_view *view, uint64_t task)
{
    return linux_get(view, task, LINUX_TASK_FLAGS) & PF_KTHREAD;
}

static bool is_user_task(struct guest_view *view)
{
    uint64_t flags, pid;
    return linux_current_get(view, LINUX_TASK_FLAGS, &flags) && !(flags & PF_KTHREAD) &&
           linux_current_get(view, LINUX_TASK_PID, &pid) && pid != 0;
}

static bool set_task_bit(struct guest_view *view, enum linux_fact member, uint32_t bit)
{
    const struct linux_finding *const field = linux_fact(view->guest, member);
    const uint64_t address = linux_current(view) + field->value + bit / 8;
    uint8_t byte;
    if (bit / 8 >= field->size || !view_read(view, address, &byte, 1))
        return false;
    byte |= 1u << bit % 8;
    return vcpu_write(view->cpu, view_page_table(view), address, &byte, 1) == 1;
}

/* The number of the thread flag TIF_SIGPENDING is in no type, and has changed. So this finds the code that sets it. */
static bool find_pending_flag(struct guest *guest, uint32_t *bit)
{
    const struct linux_finding *const setter = linux_fact(guest, LINUX_FN_SIGNAL_FLAGGER);
    struct insn insn;
    uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH];
    for (uint64_t at = setter->value; at < setter->value + setter->size; at += insn.length) {
        if (!guest_image_read(guest, at, bytes, sizeof bytes) ||
            !insn_decode(bytes, sizeof bytes, at, sizeof at, &insn))
            break;
        if (insn.op == OP_OR && insn.dst == OPERAND_MEMORY && insn.src == OPERAND_IMMEDIATE &&
            __builtin_popcountll(insn.imm) == 1) {
            *bit = __builtin_ctzll(insn.imm);
            return true;
        }
    }
    probes_warn(linux_of(guest)->probes, "no signal can be raised: the kernel's flag for a pending one was not found");
    return false;
}

/* The kernel allows for a pending signal with no queued siginfo: that is what it does when it is out of memory. */
bool linux_raise(struct guest_view *view, uint32_t signal)
{
    uint32_t flag;
    return linux_require(view->guest, LINUX_SIGNALS) && signal >= 1 && signal <= SIGNAL_COUNT && is_user_task(view) &&
           find_pending_flag(view->guest, &flag) && set_task_bit(view, LINUX_TASK_PENDING, signal - 1) &&
           set_task_bit(view, LINUX_TASK_THREAD_FLAGS, flag);
}

/* ---- Registers ---- */

static uint64_t stack_size(struct guest *guest)
{
    return linux_has(guest, LINUX_KASAN) ? 32 * KIB : 16 * KIB;
}

bool linux_is_on_stack_of(struct guest_view *view, uint64_t task, uint64_t address)
{
    return address - linux_get(view, task, LINUX_TASK_STACK) < stack_size(view->guest);
}

static bool read_user_frame(struct guest_view *view, uint64_t address, struct guest_regs *regs)
{
    const uint16_t user_code_32 = 0x23, user_code_64 = 0x33;
    return view_read(view, address, regs, sizeof *regs) == sizeof *regs &&
           ((uint16_t)regs->cs == user_code_64 || (uint16_t)regs->cs == user_code_32) && (regs->ss & 3) == 3;
}

static uint64_t find_user_frame(struct guest_view *view, uint64_t stack, struct guest_regs *regs)
{
    const uint64_t address = stack + stack_size(view->guest) - sizeof *regs;
    if (read_user_frame(view, address, regs))
        return address;
    return read_user_frame(view, address - FRED_STACK_PADDING, regs) ? address - FRED_STACK_PADDING : 0;
}

static uint64_t saved_frame(struct guest_view *view, struct guest_regs *regs)
{
    uint64_t stack;
    return linux_require(view->guest, LINUX_USER_REGISTERS) && is_user_task(view) &&
                   linux_current_get(view, LINUX_TASK_STACK, &stack)
               ? find_user_frame(view, stack, regs)
               : 0;
}

bool linux_user_regs(struct guest_view *view, struct guest_regs *regs)
{
    if (!view->borrowed && vcpu_register(view->cpu, VM_CPL) == 3) {
        *regs = guest_regs_of(view->cpu);
        return true;
    }
    return saved_frame(view, regs);
}

bool linux_set_user_register(struct guest_view *view, uint64_t index, uint64_t value)
{
    struct guest_regs regs;
    const uint64_t frame = saved_frame(view, &regs);
    return frame && vcpu_write(view->cpu, view_page_table(view), frame + index * sizeof value, &value, sizeof value);
}

/* A task's stack is aligned to its size. */
uint64_t linux_user_frame(struct guest_view *view, struct guest_regs *regs)
{
    return find_user_frame(view, align_down(view->cpu->gpr[VM_RSP], stack_size(view->guest)), regs);
}
