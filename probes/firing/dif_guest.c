/* The guest as clauses see it: dif/guest.h's table. The context of every call is a struct firing. */
#include <signal.h>

#include "dif/guest.h"
#include "probes/firing/stacks.h"
#include "os/linux/user/user.h"
#include "os/linux/watch/watches.h"
#include "vmm/x86.h"

#define MAX_CHILL (500 * NS_PER_MS)
/* The low bits of a lock's owner are flags. */
#define OWNER_FLAGS UINT64_C(7)
#define RWSEM_WRITER UINT64_C(1)
#define RWSEM_WAITERS UINT64_C(2)
#define RWSEM_READER_SHIFT 8
/* What `ipl` is while interrupts are masked, and in a handler that has unmasked them: DTrace's highest and lowest. */
#define IPL_MASKED 15
#define IPL_SOFT 1

/* ---- Variables ---- */

/* Says once what is missing, beside the error that each use then gets. */
static bool lacks_task(struct firing *firing)
{
    struct guest *const guest = &firing->probes->guest;
    if (!guest->is_linux)
        probes_warn(firing->probes, "pid, execname and the like need a Linux guest");
    else if (!guest_types(guest))
        probes_warn(firing->probes, "pid, execname and the like need types: %s", guest->why_no_types.message);
    return false;
}

static bool task_member(struct firing *firing, enum linux_fact member, uint64_t *value)
{
    return linux_current_get(&firing->view, member, value) || lacks_task(firing);
}

static bool task_indirect(struct firing *firing, enum linux_fact pointer, enum linux_fact member, uint64_t *value)
{
    return task_member(firing, pointer, value) &&
           linux_load(&firing->view, *value, linux_field(firing->view.guest, member), value);
}

/* The indexes are those of ptrace's struct user_regs_struct. */
static bool register_at(struct firing *firing, bool user, uint64_t index, uint64_t *value)
{
    static const enum vm_register further[] = {VM_FS_BASE, VM_GS_BASE, VM_DS, VM_ES, VM_FS, VM_GS};
    struct vcpu *const cpu = firing->view.cpu;
    const size_t saved = sizeof(struct guest_regs) / sizeof *value;
    if (index >= saved) {
        if (index - saved >= ARRAY_LEN(further))
            return false;
        const bool swapped = further[index - saved] == VM_GS_BASE && user && vcpu_register(cpu, VM_CPL) == 0;
        *value = vcpu_register(cpu, swapped ? VM_KERNEL_GS_BASE : further[index - saved]);
        return true;
    }

    struct guest_regs regs = guest_regs_of(cpu);
    if (user && !linux_user_regs(&firing->view, &regs))
        return false;
    if (!user && firing->pc)
        regs.ip = firing->pc;
    *value = load_u64((const uint8_t *)&regs + index * sizeof *value);
    return true;
}

static uint64_t interrupt_level(struct firing *firing)
{
    if (!(vcpu_register(firing->view.cpu, VM_RFLAGS) & RFLAGS_IF))
        return IPL_MASKED;
    return linux_in_interrupt(&firing->view) ? IPL_SOFT : 0;
}

static bool variable(void *context, enum dif_builtin which, uint64_t index, uint64_t *value, struct dif_fault *fault)
{
    struct firing *const firing = context;
    struct vm *const vm = firing->probes->vm;
    switch (which) {
    case DIF_VAR_ARG0 ... DIF_VAR_ARG9: return firing_argument(firing, which - DIF_VAR_ARG0, value);
    case DIF_VAR_ARGS: return firing_typed_argument(firing, index, value, fault);
    case DIF_VAR_REGS: return register_at(firing, false, index, value);
    case DIF_VAR_UREGS: return register_at(firing, true, index, value);
    case DIF_VAR_PID: return task_member(firing, LINUX_TASK_TGID, value);
    case DIF_VAR_TID: return task_member(firing, LINUX_TASK_PID, value);
    case DIF_VAR_PPID: return task_indirect(firing, LINUX_TASK_PARENT, LINUX_TASK_TGID, value);
    case DIF_VAR_UID: return task_indirect(firing, LINUX_TASK_CRED, LINUX_CRED_UID, value);
    case DIF_VAR_GID: return task_indirect(firing, LINUX_TASK_CRED, LINUX_CRED_GID, value);
    case DIF_VAR_CURTHREAD: return (*value = linux_current(&firing->view)) || lacks_task(firing);
    case DIF_VAR_TIMESTAMP: *value = vm_time(vm); break;
    case DIF_VAR_WALLTIMESTAMP: *value = vm_boot_walltime(vm) + vm_time(vm); break;
    case DIF_VAR_VTIMESTAMP: *value = run_times_of_current(firing); break;
    case DIF_VAR_ERRNO: *value = (uint64_t)firing->error_number; break;
    case DIF_VAR_IPL: *value = interrupt_level(firing); break;
    case DIF_VAR_CALLER:
    case DIF_VAR_UCALLER: *value = firing_caller(firing, which); break;
    default: return false;
    }
    return true;
}

static bool copy_string(char *buffer, size_t size, const char *string)
{
    const size_t length = strnlen(string, size - 1);
    memcpy(buffer, string, length);
    buffer[length] = '\0';
    return true;
}

/* A thread may rename itself; its process keeps the leader's name. */
static bool process_name(struct firing *firing, char name[LINUX_COMM_SIZE])
{
    struct guest_view *const view = &firing->view;
    uint64_t leader;
    if (!task_member(firing, LINUX_TASK_LEADER, &leader))
        return false;
    if (likely(leader == linux_current(view)))
        return linux_current_name(view, name);
    return view_read_string(view, leader + linux_field(view->guest, LINUX_TASK_COMM).offset, name, LINUX_COMM_SIZE);
}

static bool directory_name(struct firing *firing, enum linux_fact which, char *buffer, size_t size)
{
    uint64_t fs;
    if (!task_member(firing, LINUX_TASK_FS, &fs))
        return false;
    if (!fs)
        return copy_string(buffer, size, "<none>");
    AUTO_TEXT struct text name = {0};
    return linux_path_name(&firing->view, fs + linux_field(firing->view.guest, which).offset, &name) &&
           copy_string(buffer, size, text_string(&name));
}

static bool string_variable(void *context, enum dif_builtin which, char *buffer, size_t size,
                            __attribute__((unused)) struct dif_fault *fault)
{
    struct firing *const firing = context;
    struct guest_view *const view = &firing->view;
    char name[LINUX_COMM_SIZE];
    switch (which) {
    case DIF_VAR_EXECNAME: return process_name(firing, name) && copy_string(buffer, size, name);
    case DIF_VAR_THREADNAME:
        return linux_current_name(view, name) ? copy_string(buffer, size, name) : lacks_task(firing);
    case DIF_VAR_EXECARGS: return linux_task_arguments(view, linux_current(view), buffer, size) || lacks_task(firing);
    case DIF_VAR_ZONENAME: return copy_string(buffer, size, "global");
    case DIF_VAR_CWD: return directory_name(firing, LINUX_FS_PWD, buffer, size);
    case DIF_VAR_ROOT: return directory_name(firing, LINUX_FS_ROOT, buffer, size);
    default: return false;
    }
}

static uint64_t process_space(void *context)
{
    return user_space(context);
}

static uint64_t thread_key(void *context)
{
    return lives_thread_key(context);
}

/* ---- Subroutines ---- */

static bool bad_address(struct dif_fault *fault, uint64_t address)
{
    *fault = (struct dif_fault){DIF_FAULT_BADADDR, address};
    return false;
}

static bool lock_word(struct firing *firing, uint64_t lock, enum linux_fact member, uint64_t *word,
                      struct dif_fault *fault)
{
    const struct linux_field field = linux_field(firing->view.guest, member);
    return field.size && (linux_load(&firing->view, lock, field, word) || bad_address(fault, lock));
}

static bool ask_mutex(struct firing *firing, enum dif_subroutine question, uint64_t lock, uint64_t *value,
                      struct dif_fault *fault)
{
    const bool real_time = linux_field(firing->view.guest, LINUX_RT_MUTEX_OWNER).size;
    uint64_t owner;
    if (!lock_word(firing, lock, real_time ? LINUX_RT_MUTEX_OWNER : LINUX_MUTEX_OWNER, &owner, fault))
        return false;
    owner &= ~OWNER_FLAGS;
    *value = question == DIF_SUBR_MUTEX_OWNER   ? owner
             : question == DIF_SUBR_MUTEX_OWNED ? owner != 0
                                                : question == DIF_SUBR_MUTEX_TYPE_ADAPTIVE;
    return true;
}

static bool ask_rwsem(struct firing *firing, enum dif_subroutine question, uint64_t lock, uint64_t *value,
                      struct dif_fault *fault)
{
    uint64_t count;
    if (!lock_word(firing, lock, LINUX_RWSEM_COUNT, &count, fault))
        return false;
    const bool written = count & RWSEM_WRITER, read = count >> RWSEM_READER_SHIFT && !written;
    /* Whoever waits for a semaphore that readers hold is a writer, or is queued behind one. */
    *value = question == DIF_SUBR_RW_READ_HELD    ? read
             : question == DIF_SUBR_RW_WRITE_HELD ? written
                                                  : written || (read && (count & RWSEM_WAITERS));
    return true;
}

/*
 * The kernel's own per-CPU pointers are offsets. But &`symbol is the copy of the CPU that evaluated it, so the offset
 * is worked out again. False for a symbol that is not per-CPU.
 */
static bool per_cpu_offset(struct guest_view *view, uint64_t address, uint64_t *offset)
{
    const struct guest *const guest = view->guest;
    *offset = address;
    if (address - guest->per_cpu_start < guest->per_cpu_size || !is_kernel_address(address))
        return true;
    for (uint32_t cpu = 0; cpu < guest->cpu_count; cpu++) {
        uint64_t area;
        if (linux_cpu_area(view, cpu, &area) && address - area - guest->per_cpu_start < guest->per_cpu_size) {
            *offset = address - area;
            return true;
        }
    }
    return address - guest->image_start >= guest->image_size;
}

static bool per_cpu(struct firing *firing, const uint64_t *arguments, size_t count, uint64_t *value,
                    struct dif_fault *fault)
{
    const uint64_t cpu = count > 1 ? arguments[1] : firing->view.cpu->index;
    uint64_t offset;
    if (cpu >= VM_MAX_CPUS || !linux_cpu_area(&firing->view, (uint32_t)cpu, value))
        return false;
    if (!per_cpu_offset(&firing->view, arguments[0], &offset))
        return bad_address(fault, arguments[0]);
    *value += offset;
    return true;
}

static bool call(void *context, enum dif_subroutine which, const uint64_t *arguments, size_t count, uint64_t *value,
                 struct dif_fault *fault)
{
    struct firing *const firing = context;
    switch (which) {
    case DIF_SUBR_PROGENYOF:
        if (!task_member(firing, LINUX_TASK_TGID, value))
            return false;
        *value = lives_descends_from(firing, (uint32_t)arguments[0]);
        return true;
    case DIF_SUBR_GETF: *value = linux_file_of_descriptor(&firing->view, (uint32_t)arguments[0]); return true;
    case DIF_SUBR_PSARGC:
        return linux_task_argument_count(&firing->view, arguments[0], value) || bad_address(fault, arguments[0]);
    case DIF_SUBR_PERCPU: return per_cpu(firing, arguments, count, value, fault);
    case DIF_SUBR_MUTEX_OWNED ... DIF_SUBR_MUTEX_TYPE_SPIN: return ask_mutex(firing, which, arguments[0], value, fault);
    case DIF_SUBR_RW_READ_HELD ... DIF_SUBR_RW_ISWRITER: return ask_rwsem(firing, which, arguments[0], value, fault);
    default: return false;
    }
}

static bool string_call(void *context, enum dif_subroutine which, const uint64_t *arguments, size_t count, char *buffer,
                        size_t size, struct dif_fault *fault)
{
    struct guest_view *const view = &((struct firing *)context)->view;
    if (which != DIF_SUBR_D_PATH && which != DIF_SUBR_DENTRY_PATH)
        return linux_task_arguments(view, arguments[0], buffer, size) || bad_address(fault, arguments[0]);
    AUTO_TEXT struct text name = {0};
    const bool named = which == DIF_SUBR_D_PATH
                           ? linux_path_name(view, arguments[0], &name)
                           : linux_dentry_name(view, arguments[0], count > 1 ? arguments[1] : 0, &name);
    return named ? copy_string(buffer, size, text_string(&name)) : bad_address(fault, arguments[0]);
}

/* ---- Destructive actions ---- */

static bool act(void *context, enum dif_action_kind action, uint64_t argument,
                __attribute__((unused)) struct dif_fault *fault)
{
    struct firing *const firing = context;
    struct probes *const probes = firing->probes;
    if (!probes->config.destructive)
        return false;
    switch (action) {
    case DIF_ACT_STOP: return linux_raise(&firing->view, SIGSTOP);
    case DIF_ACT_RAISE: return argument <= UINT32_MAX && linux_raise(&firing->view, (uint32_t)argument);
    case DIF_ACT_CHILL:
        if (argument > MAX_CHILL)
            return false;
        vcpu_stall(firing->view.cpu, argument);
        return true;
    case DIF_ACT_PANIC: probes->panic_requested = true; return true;
    case DIF_ACT_BREAKPOINT: {
        const struct probe_info *const at = &firing->probe->info;
        AUTO_FREE char *message =
            must_asprintf("breakpoint action at probe %s:%s:%s:%s", at->provider, at->module, at->function, at->name);
        probes_tell(probes, PROBES_BREAKPOINT, message);
        return true;
    }
    default: return false;
    }
}

const struct dif_guest *probes_guest(__attribute__((unused)) struct probes *probes)
{
    static const struct dif_guest callbacks = {
        .read = firing_read,
        .write = firing_write,
        .variable = variable,
        .string_variable = string_variable,
        .call = call,
        .string_call = string_call,
        .thread_key = thread_key,
        .stack = firing_kernel_stack,
        .user_stack = firing_user_stack,
        .user_space = process_space,
        .act = act,
    };
    return &callbacks;
}
