/*
 * A live Linux, read from outside. Offsets come from the kernel's own types and addresses from its symbols, so nothing
 * here knows a version. Memory is the guest's and may hold anything: every read can fail, and every walk is bounded.
 * With no types, or with a kernel that is not Linux, whatever needs a member fails and the rest works.
 */
#pragma once

#include "symbols/kernel.h"
#include "vmm/vm.h"

#define LINUX_COMM_SIZE 16
#define LINUX_MAX_ERRNO 4095
#define LINUX_MAX_PIDS (UINT32_C(1) << 22)

/* X(ID, struct, member): those that this folder and the kernel's providers use. Some kernels lack some. */
/* clang-format off */
#define LINUX_MEMBERS(X) \
    X(TASK_PID, task_struct, pid) X(TASK_TGID, task_struct, tgid) X(TASK_COMM, task_struct, comm) \
    X(TASK_PARENT, task_struct, real_parent) X(TASK_LEADER, task_struct, group_leader) X(TASK_CRED, task_struct, cred) \
    X(TASK_MM, task_struct, mm) X(TASK_FS, task_struct, fs) X(TASK_FILES, task_struct, files) \
    X(TASK_STACK, task_struct, stack) X(TASK_FLAGS, task_struct, flags) X(TASK_STATE, task_struct, __state) \
    X(TASK_START_TIME, task_struct, start_time) X(TASK_RUNTIME, task_struct, se.sum_exec_runtime) \
    X(TASK_SIGNAL, task_struct, signal) X(TASK_PENDING, task_struct, pending.signal) \
    X(TASK_THREAD_FLAGS, task_struct, thread_info.flags) X(TASK_NEXT, task_struct, tasks.next) \
    X(TASK_EXIT_CODE, task_struct, exit_code) X(SIGNAL_LIVE, signal_struct, live) \
    X(SIGNAL_EXIT_CODE, signal_struct, group_exit_code) X(SIGACTION_HANDLER, k_sigaction, sa.sa_handler) \
    X(TASK_THREAD_STATUS, task_struct, thread_info.status) X(TASK_VOLUNTARY_SWITCHES, task_struct, nvcsw) \
    X(TASK_SYSCALL_WORK, task_struct, thread_info.syscall_work) X(MM_STACK_START, mm_struct, start_stack) \
    X(FILENAME_NAME, filename, name) X(CRED_UID, cred, uid) X(CRED_GID, cred, gid) \
    X(MM_PGD, mm_struct, pgd) X(MM_ARG_START, mm_struct, arg_start) X(MM_ARG_END, mm_struct, arg_end) \
    X(FS_ROOT, fs_struct, root) X(FS_PWD, fs_struct, pwd) \
    X(FILES_TABLE, files_struct, fdt) X(FDTABLE_SIZE, fdtable, max_fds) X(FDTABLE_FILES, fdtable, fd) \
    X(FILE_PATH, file, f_path) X(PATH_MOUNT, path, mnt) X(PATH_DENTRY, path, dentry) \
    X(DENTRY_PARENT, dentry, d_parent) X(DENTRY_NAME, dentry, d_name.name) X(DENTRY_INODE, dentry, d_inode) \
    X(DENTRY_SUPER, dentry, d_sb) X(SUPER_MAGIC, super_block, s_magic) X(INODE_NUMBER, inode, i_ino) \
    X(DENTRY_HASHED, dentry, d_hash.pprev) X(DENTRY_OPERATIONS, dentry, d_op) X(DENTRY_DATA, dentry, d_fsdata) \
    X(OPERATIONS_NAMER, dentry_operations, d_dname) X(INODE_DATA, inode, i_private) \
    X(NAMESPACE_OPERATIONS, ns_common, ops) X(NAMESPACE_KIND, proc_ns_operations, name) \
    X(MOUNT_PUBLIC, mount, mnt) X(MOUNT_ROOT, mount, mnt.mnt_root) X(MOUNT_PARENT, mount, mnt_parent) \
    X(MOUNT_POINT, mount, mnt_mountpoint) X(MOUNT_INSTANCE, mount, mnt_instance) \
    X(MOUNT_NEXT_INSTANCE, mount, mnt_instance.next) X(SUPER_MOUNTS, super_block, s_mounts.next) \
    X(MUTEX_OWNER, mutex, owner) X(RT_MUTEX_OWNER, mutex, rtmutex.owner) X(RWSEM_COUNT, rw_semaphore, count) \
    X(RWSEM_OWNER, rw_semaphore, owner) \
    X(HOT_TASK, pcpu_hot, current_task) X(HOT_PREEMPT_COUNT, pcpu_hot, preempt_count) \
    X(BIO_OPERATION, bio, bi_opf) X(BIO_SIZE, bio, bi_iter.bi_size) X(BIO_ITERATOR, bio, bi_iter) \
    X(READAHEAD_PAGES, readahead_control, _nr_pages) X(KPROBE_ADDRESS, kprobe, addr) \
    X(TRACEPOINT_KEY, tracepoint, key) X(TRACEPOINT_FUNCS, tracepoint, funcs) \
    X(TRACEPOINT_SETUP, tracepoint, regfunc) X(TRACEPOINT_EXTRA, tracepoint, ext) \
    X(EXTRA_SETUP, tracepoint_ext, regfunc) \
    X(EVENT_CLASS, trace_event_call, class) X(EVENT_CLASS_SYSTEM, trace_event_class, system) \
    X(TASK_HOOKS, task_struct, rethooks.first) X(HOOK_NEXT, rethook_node, llist.next) \
    X(HOOK_SLOT, rethook_node, frame) X(HOOK_RETURN, rethook_node, ret_addr) \
    X(TASK_GRAPH, task_struct, ret_stack) X(TASK_GRAPH_TOP, task_struct, curr_ret_stack) \
    X(GRAPH_SLOT, ftrace_ret_stack, retp) X(GRAPH_RETURN, ftrace_ret_stack, ret) \
    X(FTRACE_NEXT, ftrace_ops, next) X(FTRACE_FLAGS, ftrace_ops, flags) X(FTRACE_COPY, ftrace_ops, trampoline) \
    X(FTRACE_COPY_SIZE, ftrace_ops, trampoline_size) X(TASK_UPROBES, task_struct, utask) \
    X(MM_UPROBES_AREA, mm_struct, uprobes_state.xol_area) X(UPROBES_AREA_ADDRESS, xol_area, vaddr) \
    X(UPROBES_STEP_COPY, uprobe_task, xol_vaddr) X(UPROBES_STEP_ORIGINAL, uprobe_task, vaddr) \
    X(UPROBES_CALLS, uprobe_task, return_instances) X(UPROBES_CALL_NEXT, return_instance, next) \
    X(UPROBES_CALL_SLOT, return_instance, stack) X(UPROBES_CALL_RETURN, return_instance, orig_ret_vaddr) \
    X(MODULE_NAME, module, name) X(MODULE_NEXT, module, list.next) X(MODULE_STATE, module, state) \
    X(MODULE_SYMBOLS, module, kallsyms) X(MODULE_MEMORY, module, mem) \
    X(MODULE_CORE_BASE, module, core_layout.base) X(MODULE_CORE_SIZE, module, core_layout.size) \
    X(MODULE_INIT_BASE, module, init_layout.base) X(MODULE_INIT_SIZE, module, init_layout.size) \
    X(MEMORY_BASE, module_memory, base) X(MEMORY_SIZE, module_memory, size) \
    X(MODULE_JUMPS, module, jump_entries) X(MODULE_JUMP_COUNT, module, num_jump_entries) \
    X(MODULE_FTRACE_SITES, module, ftrace_callsites) X(MODULE_FTRACE_COUNT, module, num_ftrace_callsites) \
    X(MODULE_ORC_COUNT, module, arch.num_orcs) X(MODULE_ORC_IPS, module, arch.orc_unwind_ip) \
    X(MODULE_ORC_ENTRIES, module, arch.orc_unwind) \
    X(SYMBOLS_TABLE, mod_kallsyms, symtab) X(SYMBOLS_COUNT, mod_kallsyms, num_symtab) \
    X(SYMBOLS_STRINGS, mod_kallsyms, strtab) X(SYMBOLS_KINDS, mod_kallsyms, typetab)
/* clang-format on */

enum linux_fact {
#define X(ID, ...) LINUX_##ID,
    LINUX_MEMBERS(X)
#undef X
    LINUX_MEMBER_COUNT,
};

/* Where a member is. Its size is 0 if the kernel lacks it. */
struct linux_field {
    uint32_t offset, size;
};

/* What the hit path remembers of a vCPU. The host pointers stay right for as long as the addresses beside them. */
struct linux_cpu {
    uint64_t area; /* its per-CPU base */
    const uint8_t *current_slot;
    uint64_t task;
    const uint8_t *task_bytes;
};

struct guest {
    struct kernel_image *kernel;
    const struct symtab *symbols;
    bool is_linux;
    struct vm *vm; /* NULL until attached */
    uint32_t cpu_count;

    /* Types are read at the first need: a script without them starts sooner. */
    bool types_tried;
    struct types *types;
    struct error why_no_types;
    struct linux_field fields[LINUX_MEMBER_COUNT];
    uint32_t task_size;

    bool layout_known;
    bool has_current;
    uint64_t current_offset; /* of the current task's pointer in a per-CPU area */
    uint64_t init_task, cpu_areas, preempt_count_offset, stack_size;
    uint64_t per_cpu_start, per_cpu_size; /* of the static per-CPU variables, as offsets */
    uint64_t image_start, image_size;
    struct linux_cpu cpus[VM_MAX_CPUS];
};

bool linux_guest_init(struct guest *guest, struct kernel_image *kernel, struct error *err);
/* Fills in the members from `layout_known` on. */
void linux_need_layout(struct guest *guest);
/* NULL if it has none; `why_no_types` then says what is missing. */
struct types *guest_types(struct guest *guest);
/* Any member, by a search: keep the result. `path` may have dots. */
struct linux_field linux_find_field(struct guest *guest, const char *structure, const char *path);

static inline struct linux_field linux_field(struct guest *guest, enum linux_fact member)
{
    if (unlikely(!guest->types_tried))
        guest_types(guest);
    return guest->fields[member];
}

static inline bool is_kernel_address(uint64_t address)
{
    return (int64_t)address < 0;
}

/* ---- Memory ---- */

/* The guest as one standing vCPU sees it. It lasts until that vCPU runs again. */
struct guest_view {
    struct guest *guest;
    struct vcpu *cpu;
    uint64_t task;       /* 0 until linux_current has looked */
    uint64_t page_table; /* 0 until view_page_table has looked */
    bool borrowed;       /* it shows a task that is not running on this vCPU */
};

static inline struct guest_view view_of(struct guest *guest, struct vcpu *cpu)
{
    return (struct guest_view){.guest = guest, .cpu = cpu};
}

/* The view from another task: it is current, and user addresses are its own. */
struct guest_view linux_view_as(struct guest_view *view, uint64_t task);
/* Page tables that map both the kernel and the current process, even in user mode under KPTI. */
uint64_t view_page_table(struct guest_view *view);

/* Kernel or user memory that is mapped now. Returns how many bytes it read before the first that is not. */
size_t view_read(struct guest_view *view, uint64_t address, void *out, size_t size);
bool view_read_u64(struct guest_view *view, uint64_t address, uint64_t *value);
/* Cuts it to `size` bytes with its terminator. */
bool view_read_string(struct guest_view *view, uint64_t address, char *out, size_t size);

/* A member of up to 8 bytes in the struct at `base`, zero-extended. */
bool linux_load(struct guest_view *view, uint64_t base, struct linux_field field, uint64_t *value);
/* The same, with 0 for a failure, which ends a chain of pointers safely. */
uint64_t linux_get(struct guest_view *view, uint64_t base, enum linux_fact member);

/* Bytes of the kernel's image, as they are before it runs. */
bool guest_image_read(const struct guest *guest, uint64_t address, void *out, size_t size);
/* 0, or NULL, if it is not in the image. */
uint64_t guest_image_u64(const struct guest *guest, uint64_t address);
const char *guest_image_string(const struct guest *guest, uint64_t address);
/* A pointer that is stored there, moved by the slide. */
uint64_t guest_image_pointer(const struct guest *guest, uint64_t address);

/* The per-CPU base of this vCPU, or of the kernel's CPU number `cpu`. False before there is one. */
bool linux_own_area(struct guest_view *view, uint64_t *area);
bool linux_cpu_area(struct guest_view *view, uint32_t cpu, uint64_t *area);

/* ---- Tasks ---- */

/* The current task_struct; init_task before there is a per-CPU area; 0 if this is not Linux. */
uint64_t linux_current(struct guest_view *view);
/* A member of the current task, without a page walk. */
bool linux_current_get(struct guest_view *view, enum linux_fact member, uint64_t *value);
bool linux_current_name(struct guest_view *view, char name[LINUX_COMM_SIZE]);
/* The leader of that process, or 0. */
uint64_t linux_find_process(struct guest_view *view, uint32_t pid);
/* The leader after this one in the list of processes, or the first after 0. It is 0 at the end; bound the walk. */
uint64_t linux_next_process(struct guest_view *view, uint64_t leader);
/* Its arguments joined by spaces; for a kernel thread, its name. False if they are not all in memory. */
bool linux_task_arguments(struct guest_view *view, uint64_t task, char *out, size_t size);
/* How many its program was started with; 0 if it has none. */
bool linux_task_argument_count(struct guest_view *view, uint64_t task, uint64_t *count);
/* Whether this vCPU is in a hard or soft interrupt. */
bool linux_in_interrupt(struct guest_view *view);
/* Destructive: makes the signal pending for the current task. False for a kernel thread. */
bool linux_raise(struct guest_view *view, uint32_t signal);

/* struct pt_regs, whose layout is ptrace's ABI. */
struct guest_regs {
    uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
    uint64_t ip, cs, flags, sp, ss;
};

/* The vCPU's registers as they are. */
struct guest_regs guest_regs_of(struct vcpu *cpu);
/* The current task's in user mode: the vCPU's own, or those saved on entry to the kernel. False for a kernel thread. */
bool linux_user_regs(struct guest_view *view, struct guest_regs *regs);
/* For a vCPU on its task's kernel stack: reads the saved ones, and returns their address or 0. It needs no types. */
uint64_t linux_user_frame(struct guest_view *view, struct guest_regs *regs);

/* Argument `index` of the C function at whose entry the vCPU stands. */
bool view_call_argument(struct guest_view *view, uint64_t index, uint64_t *value);
/* At the entry of a function like printk, whose first argument is the format: its message, as one printable line. */
void linux_format_message(struct guest_view *view, struct text *out);

/* ---- Files ---- */

/* The current process's struct file, or 0. */
uint64_t linux_file_of_descriptor(struct guest_view *view, uint64_t descriptor);
/*
 * Appends the name of the struct path at `path`, as the guest's init would read it in /proc/PID/fd: a deleted file's
 * ends in " (deleted)". One that no path from init's root leads to begins with "(unreachable)".
 */
bool linux_path_name(struct guest_view *view, uint64_t path, struct text *out);
/* The same of a dentry under a vfsmount, or if that is 0, under the oldest mount that shows it. */
bool linux_dentry_name(struct guest_view *view, uint64_t dentry, uint64_t vfsmount, struct text *out);
