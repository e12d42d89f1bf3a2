#include "common/util.h"
#include "proto/address.h"
#include "tests/support/test.h"

static pd_error err;

static const struct {
    const char *text;
    pd_carrier carrier;
    const char *place, *port;
} good[] = {
    {"unix:/run/a b", PD_UNIX, "/run/a b", ""},   {"shm:rel", PD_SHM, "rel", ""},
    {"/run/12:30/s", PD_SHM, "/run/12:30/s", ""}, {"tcp:localhost:7070", PD_TCP, "localhost", "7070"},
    {"tcp:[::1]:0", PD_TCP, "::1", "0"},
};

static const char *const bad[] = {"", "unix:", "tcp:7070", "tcp::7070", "tcp:a:", "tcp:a:65536", "tcp:a:-1", "udp:a:1"};

START_TEST(address_is_split_into_its_parts)
{
    pd_address address;

    assert_ok(pd_address_parse(good[_i].text, &address, &err), err);
    ck_assert_int_eq(address.carrier, good[_i].carrier);
    ck_assert_str_eq(address.carrier == PD_TCP ? address.host : address.local.sun_path, good[_i].place);
    ck_assert_str_eq(address.port, good[_i].port);
}
END_TEST

START_TEST(bad_address_is_quoted)
{
    pd_address address;

    ck_assert(!pd_address_parse(bad[_i], &address, &err));
    ck_assert_int_eq(err.code, PD_BAD_SETTING);
    assert_mentions(err, bad[_i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, address_is_split_into_its_parts, 0, PD_COUNT(good));
    tcase_add_loop_test(tests, bad_address_is_quoted, 0, PD_COUNT(bad));
}
