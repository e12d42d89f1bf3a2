/* What this process's affinity and control group let it use of the CPUs. */
#ifndef PD_CPUS_H
#define PD_CPUS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    double cpus;              /* the tightest quota on the process or above it; 0 for none */
    char stat_path[PATH_MAX]; /* that group's cpu.stat */
} pd_cpu_quota;

/* `membership` is the text of /proc/self/cgroup, and `mount` where the groups are. Knows versions 1 and 2. */
void pd_cpu_quota_find(const char *membership, const char *mount, pd_cpu_quota *quota);

/* This process's quota, looked up once. */
const pd_cpu_quota *pd_cpu_quota_own(void);

/* How often the group has been stopped for using up its quota. Allocates nothing. */
uint64_t pd_cpu_quota_throttles(const pd_cpu_quota *quota);

/* The lesser of the quota and the cores in the affinity mask; at least 1. */
size_t pd_usable_cpus(void);

/* Whether the machine has no more runnable threads than the caller has cores. Allocates nothing. */
bool pd_a_core_seems_idle(void);

/* Moves the calling thread to another of its cores, and leaves its affinity as it was. */
bool pd_leave_this_core(void);

#endif
