/* What every Check program shares. */
#ifndef PD_TEST_H
#define PD_TEST_H

#include <check.h>
#include <stdint.h>
#include <string.h>

/* Each program defines this; main() runs what it adds. */
void add_tests(TCase *tests);

#define assert_ok(call, err) ck_assert_msg((call), "%s failed: %s", #call, (err).message)

#define assert_mentions(err, text) \
    ck_assert_msg(strstr((err).message, text) != NULL, "\"%s\" does not mention \"%s\"", (err).message, text)

/* SplitMix64, so that a seed gives the same cases everywhere. */
static inline uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += 0x9E3779B97F4A7C15;

    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
}

#endif
