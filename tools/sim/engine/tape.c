/* A record is a mask of its fields that are not zero, and then those fields. Every number is
 * written seven bits to a byte. */
#include "engine/tape.h"

#include "common/tool.h"

#include <stdint.h>
#include <string.h>

enum { STEP_FIELDS = 13, SPAN_FIELDS = 3, NUMBER_BYTES = 10 };

static unsigned char *put_number(unsigned char *at, uint64_t number)
{
    for (; number > 127; number >>= 7)
        *at++ = (unsigned char)(number | 128);
    *at++ = (unsigned char)number;
    return at;
}

static uint64_t take_number(const unsigned char **at)
{
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
        unsigned char byte = *(*at)++;
        number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return number;
    }
}

static unsigned char *put_record(unsigned char *at, const uint64_t *fields, int count)
{
    unsigned mask = 0;
    for (int i = 0; i < count; i++)
        mask |= (unsigned)(fields[i] != 0) << i;
    at = put_number(at, mask);
    for (; mask; mask &= mask - 1)
        at = put_number(at, fields[__builtin_ctz(mask)]);
    return at;
}

/* `fields` are zero beforehand. */
static const unsigned char *take_record(const unsigned char *at, uint64_t *fields)
{
    for (uint64_t mask = take_number(&at); mask; mask &= mask - 1)
        fields[__builtin_ctzll(mask)] = take_number(&at);
    return at;
}

#define SPAN_TO_FIELDS(span) (span).offset, (span).space, (uint64_t)(span).rank

static struct span span_from_fields(const uint64_t *fields)
{
    return (struct span){
        .offset = fields[0], .space = (enum space)fields[1], .rank = (int)fields[2]};
}

unsigned char *tape_of(const struct plan *plan)
{
    size_t numbers = 1;
    for (int i = 0; i < plan->step_count; i++) {
        const struct step *step = &plan->steps[i];
        numbers += STEP_FIELDS + 1 +
                   (step->kind == STEP_REDUCE ? (size_t)step->count * (SPAN_FIELDS + 1) : 0);
    }
    unsigned char *draft = resize(NULL, numbers, NUMBER_BYTES);
    unsigned char *at = draft;
    for (int i = 0; i < plan->step_count; i++) {
        const struct step *step = &plan->steps[i];
        at = put_record(at,
                        (uint64_t[]){step->kind + 1U, (uint64_t)step->peer, (uint64_t)step->stage,
                                     step->bytes, SPAN_TO_FIELDS(step->to),
                                     SPAN_TO_FIELDS(step->from), (uint64_t)step->count,
                                     (uint64_t)step->to_stride, (uint64_t)step->from_stride},
                        STEP_FIELDS);
        for (int k = 0; step->kind == STEP_REDUCE && k < step->count; k++)
            at = put_record(at,
                            (uint64_t[]){SPAN_TO_FIELDS(plan->operands[step->first_operand + k])},
                            SPAN_FIELDS);
    }
    *at++ = 0;
    size_t bytes = (size_t)(at - draft);
    unsigned char *tape = memcpy(resize(NULL, bytes, 1), draft, bytes);
    free(draft);
    return tape;
}

const unsigned char *tape_step(const unsigned char *tape, struct step *step)
{
    uint64_t fields[STEP_FIELDS] = {0};
    if (*tape == 0)
        return NULL;
    tape = take_record(tape, fields);
    *step = (struct step){.kind = (enum step_kind)(fields[0] - 1),
                          .peer = (int)fields[1],
                          .stage = (int)fields[2],
                          .bytes = fields[3],
                          .to = span_from_fields(fields + 4),
                          .from = span_from_fields(fields + 7),
                          .count = (int)fields[10],
                          .to_stride = (ptrdiff_t)fields[11],
                          .from_stride = (ptrdiff_t)fields[12]};
    return tape;
}

const unsigned char *tape_operands(const unsigned char *tape, struct span *operands, int count)
{
    for (int i = 0; i < count; i++) {
        uint64_t fields[SPAN_FIELDS] = {0};
        tape = take_record(tape, fields);
        operands[i] = span_from_fields(fields);
    }
    return tape;
}
