#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "tests/support/test.h"

#define BYTES(literal) literal, sizeof(literal) - 1

START_TEST(only_utf8_without_a_nul_is_valid)
{
    ck_assert(pd_text_is_valid(NULL, 0));
    ck_assert(pd_text_is_valid(BYTES("été\n\U0010FFFF")));
    ck_assert(!pd_text_is_valid(BYTES("a\0b")));
    ck_assert(!pd_text_is_valid(BYTES("\xC0\x80")));         /* overlong */
    ck_assert(!pd_text_is_valid(BYTES("\xED\xA0\x80")));     /* a surrogate */
    ck_assert(!pd_text_is_valid(BYTES("\xF4\x90\x80\x80"))); /* past the last character */
    ck_assert(!pd_text_is_valid("é", 1));
}
END_TEST

START_TEST(controls_and_stray_bytes_are_not_printable)
{
    char text[] = "é\n\xC2\x9B|\u2028|\u202E\u202C|\xFF日";

    ck_assert_uint_eq(pd_text_printable_length(text), 2);
    ck_assert_uint_eq(pd_text_print(NULL, "é\n日"), strlen("e\\x0a") + 2);
    pd_text_make_printable(text);
    ck_assert_str_eq(text, "é???|???|??????|?日");
}
END_TEST

static bool decodes_to(const char *bytes, size_t size, const char *expected)
{
    pd_bytes file = {memcpy(malloc(size + 1), bytes, size + 1), size};
    pd_error err;
    const bool ok = pd_text_decode(&file, &err);

    if (ok) {
        ck_assert_str_eq((char *)file.data, expected);
        ck_assert_uint_eq(file.size, strlen(expected));
    }
    free(file.data);
    return ok;
}

START_TEST(byte_order_marks_are_obeyed_and_dropped)
{
    ck_assert(decodes_to(BYTES("\uFEFFé"), "é"));
    ck_assert(decodes_to(BYTES("\xFF\xFE\xE9\0"), "é"));
    ck_assert(decodes_to(BYTES("\xFE\xFF\0\xE9"), "é"));
    ck_assert(decodes_to(BYTES("\xFF\xFE"), ""));
    ck_assert(!decodes_to(BYTES("\xFF\xFE\xE9"), ""));
    ck_assert(!decodes_to(BYTES("a\0b\0"), ""));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, only_utf8_without_a_nul_is_valid);
    tcase_add_test(tests, controls_and_stray_bytes_are_not_printable);
    tcase_add_test(tests, byte_order_marks_are_obeyed_and_dropped);
}
