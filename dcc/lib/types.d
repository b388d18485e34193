/* Solaris's types that scripts use without declaring them. */

typedef enum {
    B_FALSE,
    B_TRUE
} boolean_t;

typedef int pri_t;
typedef int zoneid_t;
typedef int projid_t;
typedef int taskid_t;
typedef uint32_t major_t;
typedef uint32_t minor_t;
typedef long long offset_t;
typedef unsigned long long u_offset_t;
typedef unsigned long pgcnt_t;
typedef long spgcnt_t;
typedef uint16_t in_port_t;
