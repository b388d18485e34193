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
