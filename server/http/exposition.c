#include "http/exposition.h"

#include "common/clock.h"

static pd_numeral spell_count(uint64_t count)
{
    pd_numeral number;

    *pd_number_print(number.text, &count, PD_UINT64) = '\0';
    return number;
}

static pd_numeral spell_seconds(uint64_t ns)
{
    const double seconds = (double)ns / PD_SECOND;
    pd_numeral number;

    *pd_number_print(number.text, &seconds, PD_FLOAT64) = '\0';
    return number;
}

static void put_escaped(pd_http_buffer *text, const char *value)
{
    for (;; value++) {
        const size_t plain = strcspn(value, "\"\\\n");

        pd_put_bytes(text, value, plain);
        value += plain;
        if (!*value)
            return;
        pd_put_bytes(text, (const char[]){'\\', *value == '\n' ? 'n' : *value}, 2);
    }
}

/* Leaves the last label's value open. */
static void put_head(pd_http_buffer *text, const char *family, const char *suffix, const pd_label labels[])
{
    pd_put(text, family);
    pd_put(text, suffix);
    for (const pd_label *label = labels; label->name; label++) {
        pd_put(text, label == labels ? "{" : "\",");
        pd_put(text, label->name);
        pd_put(text, "=\"");
        put_escaped(text, label->value);
    }
}

static void put_tail(pd_http_buffer *text, bool has_labels, const char *value)
{
    pd_put(text, has_labels ? "\"} " : " ");
    pd_put(text, value);
    pd_put(text, "\n");
}

static void put_sample(pd_exposition *page, const char *suffix, const pd_label labels[], pd_numeral value)
{
    put_head(page->text, page->family, suffix, labels);
    put_tail(page->text, labels->name, value.text);
}

void pd_expose_family(pd_exposition *page, const char *name, const char *type, const char *help)
{
    const char *const words[] = {"# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n"};

    page->family = name;
    for (size_t i = 0; i < PD_COUNT(words); i++)
        pd_put(page->text, words[i]);
}

void pd_expose_count(pd_exposition *page, const pd_label labels[], uint64_t count)
{
    put_sample(page, "", labels, spell_count(count));
}

void pd_expose_seconds(pd_exposition *page, const pd_label labels[], uint64_t ns)
{
    put_sample(page, "", labels, spell_seconds(ns));
}

pd_ladder pd_ladder_between(uint64_t first, uint64_t last, bool is_time)
{
    pd_ladder ladder = {is_time};

    for (uint64_t bucket = 0, bound = first; bucket + 1 < PD_SPREAD_BUCKETS && bound <= last; bucket++) {
        if (pd_spread_bound(bucket) != bound)
            continue;
        ladder.rungs[ladder.count++] =
            (struct pd_rung){bucket, is_time ? spell_seconds(bound * PD_TICK_NS) : spell_count(bound)};
        bound *= 2;
    }
    ladder.rungs[ladder.count++] = (struct pd_rung){PD_SPREAD_BUCKETS - 1, {"+Inf"}};
    return ladder;
}

void pd_expose_spread(pd_exposition *page, pd_label label, const pd_spread *spread, const pd_ladder *ladder)
{
    const uint64_t sum = pd_counter_read(&spread->sum);
    pd_http_buffer head = {page->text->pool};
    uint64_t count = 0;
    size_t bucket = 0;

    put_head(&head, page->family, "_bucket", PD_LABELS(label, {"le", ""}));
    for (const struct pd_rung *rung = ladder->rungs; rung < ladder->rungs + ladder->count; rung++) {
        for (; bucket <= rung->bucket; bucket++)
            count += pd_counter_read(&spread->buckets[bucket]);
        pd_put_bytes(page->text, head.data, head.size);
        pd_put(page->text, rung->bound.text);
        put_tail(page->text, true, spell_count(count).text);
    }
    page->text->has_failed |= head.has_failed;
    pd_http_buffer_clear(&head);
    put_sample(page, "_sum", PD_LABELS(label), ladder->is_time ? spell_seconds(sum) : spell_count(sum));
    put_sample(page, "_count", PD_LABELS(label), spell_count(count));
}
