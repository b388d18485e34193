/* Types for well-known variables, which the kernel's BTF leaves out. A script's own `extern` takes precedence. */

extern unsigned long avenrun[3];
extern struct mm_struct init_mm;
extern struct net init_net;
extern struct task_struct init_task;
extern struct uts_namespace init_uts_ns;
extern unsigned long jiffies;
extern uint64_t jiffies_64;
extern char linux_banner[256];
extern unsigned long max_pfn;
extern struct list_head modules;
extern unsigned int nr_cpu_ids;
extern int nr_threads;
extern unsigned long page_offset_base;
extern char *saved_command_line;
extern unsigned long total_forks;
extern unsigned long vmemmap_base;

/* Variables of Solaris that have a meaning here. An inline named __absent_NAME stands in for a `NAME that is missing. */
inline uint64_t __absent_hp_avenrun[int I] = `avenrun[I] << 5;
inline long __absent__pagesize = 4096;
inline int __absent_ncpus = `nr_cpu_ids;
inline int __absent_ncpus_online = *(int *)&`__num_online_cpus;
inline pid_t __absent_mpid = ((struct pid_namespace *)&`init_pid_ns)->idr.idr_next - 1;
inline struct new_utsname __absent_utsname = ((struct uts_namespace *)&`init_uts_ns)->name;
inline string __absent_architecture = "amd64";
inline string __absent_platform = "i86pc";
