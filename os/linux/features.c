/* The facts that each feature needs. The probes of the Guide's providers list theirs in their own tables. */
#include "os/linux/linux.h"

#define NEEDS(...) ((const enum linux_fact[]){__VA_ARGS__, LINUX_NO_FACT})
#define CURRENT LINUX_CURRENT_TASK, LINUX_TASK_SIZE
#define PROCESS_LIST CURRENT, LINUX_TASK_TGID, LINUX_TASK_LEADER, LINUX_TASK_NEXT
#define BLOCKED_STACK LINUX_TASK_SAVED_SP, LINUX_SWITCH_BP, LINUX_SWITCH_RETURN
#define ADDRESS_SPACE                                                                                                  \
    PROCESS_LIST, LINUX_TASK_MM, LINUX_TASK_START_TIME, LINUX_MM_PGD, LINUX_MM_MAPPINGS, LINUX_MM_CONTEXT_ID,          \
        LINUX_MM_MAP_COUNT, LINUX_MM_TOTAL_PAGES, LINUX_MM_TEXT_PAGES, LINUX_MM_CODE_START, LINUX_MM_PROGRAM,          \
        LINUX_VMA_START, LINUX_VMA_END, LINUX_VMA_FLAGS, LINUX_VMA_FILE, LINUX_VMA_PAGE, LINUX_VMA_MM,                 \
        LINUX_VMA_OPERATIONS, LINUX_FILE_INODE, LINUX_FILE_CACHE, LINUX_FILE_DENTRY, LINUX_DENTRY_PARENT,              \
        LINUX_DENTRY_NAME, LINUX_INODE_NUMBER, LINUX_INODE_SIZE, LINUX_INODE_SUPER, LINUX_INODE_GENERATION,            \
        LINUX_INODE_TIME, LINUX_SUPER_MAGIC, LINUX_CACHE_TREE, LINUX_CACHE_PAGES, LINUX_NODE_SHIFT, LINUX_NODE_SLOTS,  \
        LINUX_PAGE_FLAGS, LINUX_PAGE_OWNER, LINUX_PAGE_HEAD, LINUX_PAGE_INDEX, LINUX_PAGE_STRUCT_SIZE,                 \
        LINUX_PAGE_UP_TO_DATE

/* clang-format off */
static const struct {
    const char *refusal;
    const enum linux_fact *facts;
} features[LINUX_FEATURE_COUNT] = {
    [LINUX_IDENTITY] = {"pid, execname and the like cannot be read",
        NEEDS(CURRENT, LINUX_TASK_PID, LINUX_TASK_TGID, LINUX_TASK_COMM, LINUX_TASK_LEADER, LINUX_TASK_PARENT,
              LINUX_TASK_CRED, LINUX_CRED_UID, LINUX_CRED_GID)},
    [LINUX_ARGUMENTS] = {"a process's arguments cannot be read",
        NEEDS(CURRENT, LINUX_TASK_COMM, LINUX_TASK_MM, LINUX_MM_PGD, LINUX_MM_ARG_START, LINUX_MM_ARG_END,
              LINUX_MM_STACK_START)},
    [LINUX_PATHS] = {"paths cannot be named",
        NEEDS(PROCESS_LIST, LINUX_TASK_FS, LINUX_FS_ROOT, LINUX_FS_PWD, LINUX_PATH_MOUNT, LINUX_PATH_DENTRY,
              LINUX_DENTRY_PARENT, LINUX_DENTRY_NAME, LINUX_DENTRY_INODE, LINUX_DENTRY_SUPER, LINUX_DENTRY_HASHED,
              LINUX_DENTRY_OPERATIONS, LINUX_OPERATIONS_NAMER, LINUX_INODE_NUMBER, LINUX_SUPER_MAGIC, LINUX_MOUNT_PUBLIC,
              LINUX_MOUNT_ROOT, LINUX_MOUNT_PARENT, LINUX_MOUNT_POINT, LINUX_SUPER_MOUNTS, LINUX_MOUNT_NEXT_INSTANCE)},
    [LINUX_DESCRIPTORS] = {"file descriptors cannot be followed",
        NEEDS(CURRENT, LINUX_TASK_FILES, LINUX_FILES_TABLE, LINUX_FDTABLE_SIZE, LINUX_FDTABLE_FILES)},
    [LINUX_PER_CPU_VARIABLES] = {"another CPU's variables cannot be found", NEEDS(LINUX_CPU_AREAS)},
    [LINUX_MUTEXES] = {"a mutex's state cannot be read", NEEDS(LINUX_MUTEX_OWNER)},
    [LINUX_SEMAPHORES] = {"a semaphore's state cannot be read", NEEDS(LINUX_RWSEM_COUNT)},
    [LINUX_THREAD_VARIABLES] = {"threads cannot be told apart", NEEDS(LINUX_CURRENT_TASK, LINUX_FN_TASK_BORN)},
    [LINUX_ANCESTRY] = {"progenyof() cannot be answered", NEEDS(PROCESS_LIST, LINUX_TASK_PARENT, LINUX_FN_TASK_BORN)},
    [LINUX_RUN_TIMES] = {"vtimestamp and vinstrs cannot be read", NEEDS(LINUX_CURRENT_TASK, LINUX_FN_SWITCH)},
    [LINUX_USER_REGISTERS] = {"a thread's user registers cannot be read",
        NEEDS(CURRENT, LINUX_TASK_FLAGS, LINUX_TASK_PID, LINUX_TASK_STACK)},
    [LINUX_SIGNALS] = {"no signal can be raised",
        NEEDS(CURRENT, LINUX_TASK_FLAGS, LINUX_TASK_PID, LINUX_TASK_PENDING, LINUX_TASK_THREAD_FLAGS,
              LINUX_FN_SIGNAL_FLAGGER)},
    [LINUX_PROCESS_ENDS] = {"the end of a process cannot be seen",
        NEEDS(PROCESS_LIST, LINUX_TASK_SIGNAL, LINUX_SIGNAL_LIVE, LINUX_FN_TASK_LEAVES_MEMORY)},
    [LINUX_SYSTEM_CALL_PROBES] = {"system calls are not traced", NEEDS(LINUX_FN_NATIVE_GATE)},
    [LINUX_TRACEPOINT_PROBES] = {"tracepoints do not fire",
        NEEDS(LINUX_TRACEPOINT_KEY, LINUX_TRACEPOINT_FUNCS, LINUX_JUMP_TABLE_START, LINUX_JUMP_TABLE_END)},
    [LINUX_MODULES] = {"modules are not traced",
        NEEDS(LINUX_MODULE_NAME, LINUX_MODULE_NEXT, LINUX_MODULE_STATE, LINUX_MODULE_SYMBOLS, LINUX_MODULE_MEMORY,
              LINUX_MEMORY_BASE, LINUX_MEMORY_SIZE, LINUX_SYMBOLS_TABLE, LINUX_SYMBOLS_COUNT, LINUX_SYMBOLS_STRINGS,
              LINUX_FN_MODULE_FREE_INIT, LINUX_FN_MODULE_FREE)},
    [LINUX_ADDRESS_SPACES] = {"user addresses cannot be named, nor untouched pages read", NEEDS(ADDRESS_SPACE)},
    [LINUX_USER_PROBES] = {"user programs cannot be probed",
        NEEDS(ADDRESS_SPACE, LINUX_FN_PAGE_FAULT, LINUX_FN_ADDRESS_SPACE_END)},
    [LINUX_BLOCKED_STACKS] = {"a blocked task's stack cannot be read", NEEDS(BLOCKED_STACK)},
    [LINUX_HANGS] = {"a hang cannot be told from a wait",
        NEEDS(PROCESS_LIST, BLOCKED_STACK, LINUX_TASK_PID, LINUX_TASK_STATE, LINUX_TASK_EXIT_STATE, LINUX_TASK_FLAGS,
              LINUX_TASK_STACK, LINUX_TASK_VOLUNTARY_SWITCHES, LINUX_TASK_SIGNAL, LINUX_TASK_NEXT_THREAD,
              LINUX_SIGNAL_THREADS, LINUX_WHEELS, LINUX_WHEEL_SIZE, LINUX_WHEEL_SLOTS, LINUX_TIMER_NEXT,
              LINUX_TIMER_FUNCTION, LINUX_TIMER_FLAGS, LINUX_HRTIMER_BASES, LINUX_CLOCKS, LINUX_CLOCK_SIZE,
              LINUX_CLOCK_TREE, LINUX_HRTIMER_FUNCTION, LINUX_TREE_LEFT, LINUX_TREE_RIGHT)},
    [LINUX_MESSAGES] = {"messages that the console has not printed cannot be read",
        NEEDS(LINUX_LOG, LINUX_LOG_COUNT_BITS, LINUX_LOG_DESCRIPTORS, LINUX_LOG_INFOS, LINUX_LOG_TEXT_BITS,
              LINUX_LOG_TEXT, LINUX_RECORD_DESCRIPTOR_SIZE, LINUX_RECORD_BEGIN, LINUX_RECORD_NEXT,
              LINUX_RECORD_INFO_SIZE, LINUX_RECORD_NUMBER, LINUX_RECORD_TIME, LINUX_RECORD_LENGTH,
              LINUX_RECORD_FACILITY, LINUX_CONSOLE_LEVELS, LINUX_SERIAL_CONSOLE, LINUX_CONSOLE_FLAGS)},
    [LINUX_PACKETS] = {"packets cannot be read",
        NEEDS(LINUX_FN_IP_OUTPUT, LINUX_SKB_HEAD, LINUX_SKB_DATA, LINUX_SKB_END, LINUX_SKB_LENGTH, LINUX_SKB_NETWORK,
              LINUX_SKB_TYPE, LINUX_SKB_SOCKET, LINUX_SKB_DEVICE, LINUX_SKB_INPUT_DEVICE, LINUX_SKB_ROUTE,
              LINUX_SKB_SEGMENT_SIZE, LINUX_ROUTE_DEVICE, LINUX_SOCK_STATE, LINUX_SOCK_PROTOCOL, LINUX_SOCK_TYPE,
              LINUX_TCP_NEXT_SENT, LINUX_TCP_UNACKNOWLEDGED, LINUX_TCP_NEXT_RECEIVED, LINUX_TCP_RETRANSMITTED)},
    /* Without namespaces, or with one CPU only, the compiler makes other code of an increment. */
    [LINUX_NETWORK_COUNTERS] = {"the network's counters cannot be followed",
        NEEDS(LINUX_NET_LIST, LINUX_NET_NEXT, LINUX_NET_OF_DEVICE, LINUX_CPU_AREAS)},
    [LINUX_SOCKETS] = {"sockets cannot be read",
        NEEDS(PROCESS_LIST, LINUX_FILE_DATA, LINUX_SOCKET_INNER, LINUX_SOCKET_FILE, LINUX_SOCK_OUTER, LINUX_SOCK_FAMILY,
              LINUX_SOCK_PROTOCOL, LINUX_SOCK_LOCAL, LINUX_SOCK_REMOTE, LINUX_SOCK_LOCAL_PORT, LINUX_SOCK_REMOTE_PORT,
              LINUX_FILE_INODE, LINUX_INODE_SUPER, LINUX_SUPER_MAGIC)},
    [LINUX_IO_WAITS] = {"waits for I/O cannot be followed",
        NEEDS(LINUX_FN_BIO_QUEUE, LINUX_FN_BIO_END, LINUX_FN_IO_SLEEP, LINUX_FN_PAGE_WAIT, LINUX_BIO_ITERATOR,
              LINUX_BIO_VECTORS, LINUX_BIO_VECTOR_COUNT, LINUX_BIO_STRUCT_SIZE, LINUX_VECTOR_PAGE, LINUX_VECTOR_OFFSET,
              LINUX_VECTOR_LENGTH, LINUX_VECTOR_STRUCT_SIZE, LINUX_PAGE_STRUCT_SIZE)},
    [LINUX_LOOK_UPS] = {"a file of the guest's cannot be found by its name",
        NEEDS(ADDRESS_SPACE, LINUX_TASK_FS, LINUX_FS_ROOT, LINUX_PATH_MOUNT, LINUX_PATH_DENTRY, LINUX_DENTRY_INODE,
              LINUX_DENTRY_HASHED, LINUX_DENTRY_CHILDREN, LINUX_DENTRY_SIBLING, LINUX_MOUNT_PUBLIC, LINUX_MOUNT_ROOT,
              LINUX_MOUNT_POINT, LINUX_MOUNT_CHILDREN, LINUX_MOUNT_SIBLING, LINUX_INODE_CACHE, LINUX_INODE_STRUCT_SIZE)},
    [LINUX_BPF_NAMES] = {"BPF's programs cannot be named",
        NEEDS(LINUX_BPF_LIST, LINUX_BPF_NEXT, LINUX_BPF_START, LINUX_BPF_END, LINUX_BPF_NAME)},
};
/* clang-format on */

enum linux_fact linux_first_lack(struct guest *guest, const enum linux_fact *facts)
{
    while (*facts != LINUX_NO_FACT && linux_has(guest, *facts))
        facts++;
    return *facts;
}

enum linux_fact linux_lack_of(struct guest *guest, enum linux_feature feature)
{
    return feature ? linux_first_lack(guest, features[feature].facts) : LINUX_NO_FACT;
}

bool linux_supports(struct guest *guest, enum linux_feature feature)
{
    bool *const supported = &linux_of(guest)->supported[feature];
    if (unlikely(!*supported))
        *supported = linux_lack_of(guest, feature) == LINUX_NO_FACT;
    return *supported;
}

bool linux_insist_on(struct guest *guest, enum linux_feature feature)
{
    if (linux_supports(guest, feature))
        return true;
    AUTO_TEXT struct text cause = {0};
    linux_explain_lack(guest, linux_lack_of(guest, feature), &cause);
    probes_warn(linux_of(guest)->probes, "%s: %s", features[feature].refusal, text_string(&cause));
    return false;
}
