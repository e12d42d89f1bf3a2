#include "common/cpus.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util.h"

enum { TEXT_MAX = 4096 };

/* A missing file reads as empty. */
static const char *read_text(const char *path, char text[TEXT_MAX])
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, TEXT_MAX - 1);

    text[PD_MAX(size, 0)] = '\0';
    if (fd >= 0)
        close(fd);
    return text;
}

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static double read_number(const char *folder, const char *name, bool second)
{
    char path[PATH_MAX], text[TEXT_MAX], *rest;

    if (!join(path, folder, name))
        return 0;
    long long first = strtoll(read_text(path, text), &rest, 10);
    return (double)(second ? strtoll(rest, NULL, 10) : first);
}

/* No quota is "max" in version 2 and -1 in version 1. */
static void consider(const char *folder, bool is_v2, pd_cpu_quota *quota)
{
    double allowed = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", false);
    double period = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2);

    if (allowed > 0 && period > 0 && (quota->cpus == 0 || allowed / period < quota->cpus) &&
        join(quota->stat_path, folder, "cpu.stat"))
        quota->cpus = allowed / period;
}

static void consider_with_ancestors(const char *mount, const char *group, bool is_v2, pd_cpu_quota *quota)
{
    char folder[PATH_MAX];
    int root = snprintf(folder, sizeof folder, "%s%s", mount, is_v2 ? "" : "/cpu");

    snprintf(folder + root, sizeof folder - (size_t)root, "%.*s/", (int)strcspn(group, "\n"), group);
    for (char *slash = strrchr(folder + root, '/'); slash; slash = strrchr(folder + root, '/')) {
        *slash = '\0';
        consider(folder, is_v2, quota);
    }
}

void pd_cpu_quota_find(const char *membership, const char *mount, pd_cpu_quota *quota)
{
    static const char *const controllers[] = {"::", ":cpu:", ":cpu,cpuacct:", ":cpuacct,cpu:"};

    quota->cpus = 0;
    for (size_t i = 0; i < PD_COUNT(controllers); i++) {
        const char *line = strstr(membership, controllers[i]);
        if (line)
            consider_with_ancestors(mount, line + strlen(controllers[i]), i == 0, quota);
    }
}

static pd_cpu_quota own_quota;

static void find_own_quota(void)
{
    char membership[TEXT_MAX];

    pd_cpu_quota_find(read_text("/proc/self/cgroup", membership), "/sys/fs/cgroup", &own_quota);
}

const pd_cpu_quota *pd_cpu_quota_own(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_own_quota);
    return &own_quota;
}

uint64_t pd_cpu_quota_throttles(const pd_cpu_quota *quota)
{
    static const char key[] = "nr_throttled ";
    char text[TEXT_MAX];
    const char *line = strstr(read_text(quota->stat_path, text), key);

    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

size_t pd_usable_cpus(void)
{
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : CPU_SETSIZE;
    double quota = pd_cpu_quota_own()->cpus;

    return quota > 0 ? PD_MIN(cores, (size_t)ceil(quota)) : cores;
}

static long runnable_threads(void)
{
    char text[TEXT_MAX];
    const char *field = read_text("/proc/loadavg", text);

    for (int skipped = 0; field && skipped < 3; skipped++)
        field = strchr(field + 1, ' ');
    return field ? strtol(field, NULL, 10) : LONG_MAX;
}

bool pd_a_core_seems_idle(void)
{
    cpu_set_t allowed;

    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 && runnable_threads() <= CPU_COUNT(&allowed);
}

bool pd_leave_this_core(void)
{
    cpu_set_t allowed, others;

    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return false;
    others = allowed;
    CPU_CLR((size_t)sched_getcpu(), &others);
    return sched_setaffinity(0, sizeof others, &others) == 0 && sched_setaffinity(0, sizeof allowed, &allowed) == 0;
}
