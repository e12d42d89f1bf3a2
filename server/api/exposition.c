#include "api/exposition.h"

#include "common/clock.h"
#include "common/number.h"

typedef struct {
    char text[PD_NUMBER_TEXT_MAX + 1];
} numeral;

static numeral spell_count(uint64_t count)
{
    numeral number;

    *pd_number_print(number.text, &count, PD_UINT64) = '\0';
    return number;
}

static numeral spell_seconds(uint64_t ns)
{
    const double seconds = (double)ns / PD_SECOND;
    numeral number;

    *pd_number_print(number.text, &seconds, PD_FLOAT64) = '\0';
    return number;
}

static void write_label(FILE *stream, const pd_label *label)
{
    fputs_unlocked(label->name, stream);
    fputs_unlocked("=\"", stream);
    for (const char *next = label->value; *next; next++) {
        if (*next == '"' || *next == '\\' || *next == '\n')
            putc_unlocked('\\', stream);
        putc_unlocked(*next == '\n' ? 'n' : *next, stream);
    }
    putc_unlocked('"', stream);
}

static void write_sample(pd_exposition *page, const char *suffix, const pd_label labels[], numeral value)
{
    fputs_unlocked(page->family, page->stream);
    fputs_unlocked(suffix, page->stream);
    for (const pd_label *label = labels; label->name; label++) {
        putc_unlocked(label == labels ? '{' : ',', page->stream);
        write_label(page->stream, label);
    }
    fputs_unlocked(labels->name ? "} " : " ", page->stream);
    fputs_unlocked(value.text, page->stream);
    putc_unlocked('\n', page->stream);
}

void pd_expose_family(pd_exposition *page, const char *name, const char *type, const char *help)
{
    page->family = name;
    fprintf(page->stream, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void pd_expose_count(pd_exposition *page, const pd_label labels[], uint64_t count)
{
    write_sample(page, "", labels, spell_count(count));
}

void pd_expose_seconds(pd_exposition *page, const pd_label labels[], uint64_t ns)
{
    write_sample(page, "", labels, spell_seconds(ns));
}

void pd_expose_spread(pd_exposition *page, pd_label label, const pd_spread *spread, const pd_bounds *bounds)
{
    uint64_t count = 0, shown = bounds->first, sum = pd_counter_read(&spread->sum);

    for (size_t bucket = 0; bucket < PD_SPREAD_BUCKETS; bucket++) {
        count += pd_counter_read(&spread->buckets[bucket]);
        if (shown > bounds->last || pd_spread_bound(bucket) != shown)
            continue;

        const numeral bound = bounds->is_time ? spell_seconds(shown * PD_TICK_NS) : spell_count(shown);
        write_sample(page, "_bucket", PD_LABELS(label, {"le", bound.text}), spell_count(count));
        shown *= 2;
    }
    write_sample(page, "_bucket", PD_LABELS(label, {"le", "+Inf"}), spell_count(count));
    write_sample(page, "_sum", PD_LABELS(label), bounds->is_time ? spell_seconds(sum) : spell_count(sum));
    write_sample(page, "_count", PD_LABELS(label), spell_count(count));
}
