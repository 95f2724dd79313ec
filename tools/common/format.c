#include "common/format.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

enum { OPERANDS_SHOWN = 8 };

__attribute__((format(printf, 2, 0))) static void add(struct phrase *phrase, const char *format,
                                                      va_list arguments)
{
    size_t used = strlen(phrase->text);
    size_t room = sizeof phrase->text - used;
    if ((size_t)vsnprintf(phrase->text + used, room, format, arguments) >= room)
        memcpy(phrase->text + sizeof phrase->text - sizeof "...", "...", sizeof "...");
}

void phrase_add(struct phrase *phrase, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(phrase, format, arguments);
    va_end(arguments);
}

struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase = {""};
    va_list arguments;
    va_start(arguments, format);
    add(&phrase, format, arguments);
    va_end(arguments);
    return phrase;
}

struct phrase number_text(uint64_t number)
{
    uint64_t unit = 1;
    while (number / unit >= 1000)
        unit *= 1000;
    struct phrase phrase = phrase_of("%d", (int)(number / unit));
    for (unit /= 1000; unit; unit /= 1000)
        phrase_add(&phrase, ",%03d", (int)(number / unit % 1000));
    return phrase;
}

/* Three figures, and never an exponent. */
static struct phrase rounded(double value, const char *unit)
{
    return value < 999.5 ? phrase_of("%.3g %s", value, unit) : phrase_of("%.0f %s", value, unit);
}

struct phrase bytes_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1024;
    return rounded(value, units[unit]);
}

struct phrase time_text(double seconds)
{
    if (seconds < 1e-3)
        return rounded(seconds * 1e6, "us");
    return seconds < 1 ? rounded(seconds * 1e3, "ms") : rounded(seconds, "s");
}

struct phrase count_text(uint64_t count, const char *noun)
{
    return phrase_of("%s %s%s", number_text(count).text, noun, count == 1 ? "" : "s");
}

struct phrase algorithm_text(const struct selection *selection)
{
    int radix = algorithm_has_radix(selection->algorithm) ? selection->radix : 0;
    struct phrase phrase;
    algorithm_format((struct algorithm_choice){selection->algorithm, radix}, phrase.text);
    return phrase;
}

struct phrase rule_text(const struct selection *selection, const char *tuning)
{
    const struct rule *rule = selection->rule;
    if (rule && rule->line)
        return phrase_of("the rule \"%s\" at %s:%d", rule->name, tuning, rule->line);
    if (rule)
        return phrase_of("the built-in rule \"%s\"", rule->name);
    struct phrase name = phrase_of("%s", family_name(selection->shape.family));
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return phrase_of("STRATA_%s_ALGORITHM", name.text);
}

const char *step_name(enum step_kind kind)
{
    switch (kind) {
    case STEP_COPY: return "copy";
    case STEP_REDUCE: return "reduce";
    case STEP_DIVIDE: return "divide";
    case STEP_PUBLISH: return "publish";
    case STEP_AWAIT: return "await";
    case STEP_SEND: return "send";
    case STEP_RECEIVE: return "receive";
    case STEP_WAIT: break;
    }
    return "wait";
}

static struct phrase span_text(struct span span)
{
    static const char *const names[SPACES] = {"in", "out", "scratch", "slot"};
    struct phrase phrase = phrase_of("%s", names[span.space]);
    if (span.space == SPACE_SLOT)
        phrase_add(&phrase, "[%d]", span.rank);
    if (span.offset)
        phrase_add(&phrase, "+%zu", span.offset);
    return phrase;
}

static struct phrase copy_text(const struct step *step)
{
    struct phrase phrase = phrase_of("%zu B from %s to %s", step->bytes, span_text(step->from).text,
                                     span_text(step->to).text);
    if (step->count > 1)
        phrase_add(&phrase, ", %d times with strides %td and %td", step->count, step->from_stride,
                   step->to_stride);
    return phrase;
}

static struct phrase reduction_text(const struct step *step, const struct span *operands)
{
    struct phrase phrase = phrase_of("%zu B into %s from", step->bytes, span_text(step->to).text);
    for (int i = 0; i < min_int(step->count, OPERANDS_SHOWN); i++)
        phrase_add(&phrase, "%s %s", i ? "," : "", span_text(operands[i]).text);
    if (step->count > OPERANDS_SHOWN)
        phrase_add(&phrase, " and %d more", step->count - OPERANDS_SHOWN);
    return phrase;
}

struct phrase step_text(const struct step *step, const struct span *operands)
{
    bool sends = step->kind == STEP_SEND;
    switch (step->kind) {
    case STEP_COPY: return copy_text(step);
    case STEP_REDUCE: return reduction_text(step, operands);
    case STEP_DIVIDE:
        return phrase_of("%zu B of %s by the size of the team", step->bytes,
                         span_text(step->to).text);
    case STEP_PUBLISH: return phrase_of("stage %d", step->stage);
    case STEP_AWAIT: return phrase_of("stage %d of rank %d", step->stage, step->peer);
    case STEP_SEND:
    case STEP_RECEIVE:
        if (step->bytes == 0)
            return phrase_of("a signal %s rank %d", sends ? "to" : "from", step->peer);
        return phrase_of(sends ? "%zu B of %s to rank %d" : "%zu B into %s from rank %d",
                         step->bytes, span_text(sends ? step->from : step->to).text, step->peer);
    case STEP_WAIT: break;
    }
    return phrase_of("for the transfers");
}
