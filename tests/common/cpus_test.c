#include "common/cpus.h"
#include "tests/support/test.h"

static pd_cpu_quota quota;

START_TEST(quota_on_an_ancestor_counts)
{
    pd_cpu_quota_find("0::/a/b\n", CGROUPS "/v2", &quota);
    ck_assert_double_eq(quota.cpus, 1.5);
    ck_assert_uint_eq(pd_cpu_quota_throttles(&quota), 12);
}
END_TEST

START_TEST(container_sees_its_quota_at_the_root)
{
    pd_cpu_quota_find("0::/\n", CGROUPS "/v2/a", &quota);
    ck_assert_double_eq(quota.cpus, 1.5);
}
END_TEST

START_TEST(version_1_is_read_too)
{
    pd_cpu_quota_find("5:cpuset:/\n4:cpu,cpuacct:/job\n0::/\n", CGROUPS "/v1", &quota);
    ck_assert_double_eq(quota.cpus, 0.5);
    pd_cpu_quota_find("4:cpu,cpuacct:/\n", CGROUPS "/v1", &quota);
    ck_assert_double_eq(quota.cpus, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, quota_on_an_ancestor_counts);
    tcase_add_test(tests, container_sees_its_quota_at_the_root);
    tcase_add_test(tests, version_1_is_read_too);
}
