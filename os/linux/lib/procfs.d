/* Processes and threads as the Dynamic Tracing Guide describes them. */

/* pr_state */
inline char SSLEEP = 1;
inline char SRUN = 2;
inline char SZOMB = 3;
inline char SSTOP = 4;
inline char SIDL = 5;
inline char SONPROC = 6;
inline char SWAIT = 7;

/* pr_flag */
inline int PR_STOPPED = 0x1;
inline int PR_ASLEEP = 0x10;
inline int PR_IDLE = 0x2000;
inline int PR_ISSYS = 0x1000;

/* pr_dmodel */
inline char PR_MODEL_ILP32 = 1;
inline char PR_MODEL_LP64 = 2;

/* pr_stype. Linux does not record what a thread sleeps on, so it is always SOBJ_NONE. */
inline char SOBJ_NONE = 0;
inline char SOBJ_MUTEX = 1;
inline char SOBJ_RWLOCK = 2;
inline char SOBJ_CV = 3;
inline char SOBJ_SEMA = 4;
inline char SOBJ_USER = 5;
inline char SOBJ_USER_PI = 6;
inline char SOBJ_SHUTTLE = 7;

typedef struct timestruc {
    long tv_sec;
    long tv_nsec;
} timestruc_t;

/* As in DTrace, pr_size, pr_rssize, pr_nice and pr_cpu are members that no translator fills. */
typedef struct psinfo {
    int pr_flag;
    int pr_nlwp;
    pid_t pr_pid;
    pid_t pr_ppid;
    pid_t pr_pgid;
    pid_t pr_sid;
    uid_t pr_uid;
    uid_t pr_euid;
    gid_t pr_gid;
    gid_t pr_egid;
    uintptr_t pr_addr; /* the leader's task_struct */
    size_t pr_size;
    size_t pr_rssize;
    uint64_t pr_ttydev;
    timestruc_t pr_start; /* since the boot */
    char pr_fname[16];
    char pr_psargs[80];
    int pr_argc;
    uintptr_t pr_argv;
    uintptr_t pr_envp;
    char pr_dmodel;
    id_t pr_taskid; /* always 0, as are the next two */
    id_t pr_projid;
    id_t pr_zoneid;
} psinfo_t;

typedef struct lwpsinfo {
    int pr_flag;
    id_t pr_lwpid;
    uintptr_t pr_addr; /* the task_struct */
    uintptr_t pr_wchan; /* always 0 */
    char pr_stype;
    char pr_state;
    char pr_sname;
    char pr_nice;
    short pr_syscall; /* of the current thread, and -1 outside a call */
    char pr_cpu;
    int pr_pri;       /* high is urgent */
    char pr_clname[8];
    char pr_name[16];
    processorid_t pr_onpro;
    processorid_t pr_bindpro;
    int pr_bindpset;
} lwpsinfo_t;

inline int __is_kernel_thread[struct task_struct *T] = (T->flags & 0x00200000) != 0;
inline pid_t __pid_number[struct pid *P] = P == NULL ? 0 : P->numbers[0].nr;
/* The stack starts with the count of arguments, and the two lists follow. */
inline uintptr_t __first_frame[struct task_struct *T] = T->mm == NULL ? 0 : T->mm->start_stack;
/* The saved auxiliary vector starts with a 64-bit tag, below 256, or with a 32-bit tag and its value. */
inline int __word_size[struct task_struct *T] = T->mm != NULL && T->mm->saved_auxv[0] >> 32 ? 4 : 8;

translator timestruc_t < uint64_t NS > {
    tv_sec = NS / 1000000000;
    tv_nsec = NS % 1000000000;
};

translator psinfo_t < struct task_struct *T > {
    pr_flag = __is_kernel_thread[T] ? PR_ISSYS : 0;
    pr_nlwp = T->signal->nr_threads;
    pr_pid = T->tgid;
    pr_ppid = T->real_parent->tgid;
    pr_pgid = __pid_number[T->signal->pids[PIDTYPE_PGID]];
    pr_sid = __pid_number[T->signal->pids[PIDTYPE_SID]];
    pr_uid = T->real_cred->uid.val;
    pr_euid = T->real_cred->euid.val;
    pr_gid = T->real_cred->gid.val;
    pr_egid = T->real_cred->egid.val;
    pr_addr = (uintptr_t)T->group_leader;
    pr_ttydev = T->signal->tty == NULL ? -1 :
        (T->signal->tty->driver->major << 20 | T->signal->tty->driver->minor_start) + T->signal->tty->index;
    pr_start = xlate <timestruc_t> ((uint64_t)T->group_leader->start_time);
    pr_fname = T->group_leader->comm;
    pr_psargs = psargs(T);
    pr_argc = psargc(T);
    pr_argv = __first_frame[T] == 0 ? 0 : __first_frame[T] + __word_size[T];
    pr_envp = psargc(T) == 0 ? 0 : __first_frame[T] + __word_size[T] * (psargc(T) + 2);
    pr_dmodel = __word_size[T] == 4 ? PR_MODEL_ILP32 : PR_MODEL_LP64;
    pr_taskid = 0;
    pr_projid = 0;
    pr_zoneid = 0;
};

/* Linux 5.14 renamed the state, and 5.16 moved the CPU's number. */
inline long __state_bits[struct task_struct *T] = __has_member(struct task_struct, __state) ? T->__state : T->state;
inline unsigned int __thread_cpu[struct task_struct *T] =
    __has_member(struct task_struct, thread_info.cpu) ? T->thread_info.cpu : T->cpu;

/* The state bits: 0x4 is stopped and 0x8 is traced. */
inline char __thread_state[struct task_struct *T] =
    T->exit_state ? SZOMB :
    __state_bits[T] & 0xc ? SSTOP :
    __state_bits[T] ? SSLEEP :
    T == curthread ? SONPROC : SRUN;

translator lwpsinfo_t < struct task_struct *T > {
    pr_flag = (__is_kernel_thread[T] ? PR_ISSYS : 0) | (T->pid == 0 ? PR_IDLE : 0) |
        (__thread_state[T] == SSTOP ? PR_STOPPED : 0) | (__thread_state[T] == SSLEEP ? PR_ASLEEP : 0);
    pr_lwpid = T->pid;
    pr_addr = (uintptr_t)T;
    pr_wchan = 0;
    pr_stype = SOBJ_NONE;
    pr_state = __thread_state[T];
    pr_sname = "?SRZTIO"[__thread_state[T]];
    pr_syscall = T != curthread || T->mm == NULL ? -1 : uregs[R_ORIG_RAX];
    pr_pri = 139 - T->prio;
    pr_clname = T->policy == 1 ? "FF" : T->policy == 2 ? "RR" : T->policy == 3 ? "B" : T->policy == 5 ? "IDL" :
        T->policy == 6 ? "DLN" : "TS";
    pr_name = T->comm;
    pr_onpro = __thread_cpu[T];
    pr_bindpro = T->nr_cpus_allowed == 1 ? (int)__thread_cpu[T] : -1;
    pr_bindpset = -1;
};

inline psinfo_t *curpsinfo = xlate <psinfo_t *> (curthread);
inline lwpsinfo_t *curlwpsinfo = xlate <lwpsinfo_t *> (curthread);
