/* Processors. The machine has one chip, one set and one memory node. */

typedef int psetid_t;
typedef int chipid_t;
typedef int lgrp_id_t;

/* pi_state */
inline int P_ONLINE = 2;

typedef struct processor_info {
    int pi_state;
    char pi_processor_type[16];
    char pi_fputypes[32];
    int pi_clock; /* in MHz */
} processor_info_t;

translator processor_info_t < processorid_t N > {
    pi_state = P_ONLINE;
    pi_processor_type = "x86_64";
    pi_fputypes = "i387 compatible";
    pi_clock = (*(uint32_t *)&`cpu_khz + 500) / 1000;
};

typedef struct cpuinfo {
    processorid_t cpu_id;
    psetid_t cpu_pset;
    chipid_t cpu_chip;
    lgrp_id_t cpu_lgrp;
    processor_info_t cpu_info;
} cpuinfo_t;

translator cpuinfo_t < struct rq *R > {
    cpu_id = R->cpu;
    cpu_pset = 0;
    cpu_chip = 0;
    cpu_lgrp = 0;
    cpu_info = xlate <processor_info_t> ((processorid_t)R->cpu);
};

translator cpuinfo_t < processorid_t N > {
    cpu_id = N;
    cpu_pset = 0;
    cpu_chip = 0;
    cpu_lgrp = 0;
    cpu_info = xlate <processor_info_t> (N);
};

inline cpuinfo_t *curcpu = xlate <cpuinfo_t *> (cpu);
inline psetid_t pset = 0;
inline chipid_t chip = 0;
inline lgrp_id_t lgrp = 0;

/* args[1] of lockstat:::rw-acquire and rw-release */
inline int RW_WRITER = 0;
inline int RW_READER = 1;
