/* Every vector kernel that this CPU can run against the portable one, and the overlay's rules. */
#include "base/util.h"
#include "op/component.h"
#include "support/unit.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* An emulator tries fewer alignments. */
#ifndef OFFSET_STEP
#define OFFSET_STEP 1
#endif

/* The longest buffer takes the widest unit through its unrolled loop and then every tail. */
enum { LONGEST = 8 * 64, MOST_INPUTS = 5, MARGIN = 64, ROOM = LONGEST + 3 * MARGIN, CANARY = 0xa5 };

struct pair {
    const char *component;
    strata_op op;
    strata_type type;
    struct op_kernel vector, portable;
};

static unsigned char operands[MOST_INPUTS][LONGEST];

static uint64_t draw(void)
{
    static uint64_t state;
    return state = hash_word(state, 1);
}

/* Half of the lanes are random. The others have a chosen top and a fraction that is zero, tiny or
 * full, which gives zeros, subnormals, infinities, NaNs and integer limits in every format. */
static void fill(unsigned char *data, size_t bytes, strata_type type)
{
    static const uint16_t tops[] = {0x0000, 0x0000, 0x3c00, 0x3f80, 0x3ff0, 0x7c00,
                                    0x7e00, 0x7f80, 0x7fc0, 0x7ff0, 0x7ff8, 0x7fff};
    bool is_complex = type == STRATA_COMPLEX_FLOAT32 || type == STRATA_COMPLEX_FLOAT64;
    size_t lane = strata_type_size(type) / (is_complex ? 2 : 1);
    for (size_t at = 0; at < bytes; at += lane) {
        uint64_t bits = draw(), top = tops[draw() % COUNT_OF(tops)] | (draw() & 0x8000);
        uint64_t fractions[] = {0, 0, 1, UINT64_MAX >> 16 >> (64 - 8 * lane)};
        if (draw() % 2)
            bits = top << 48 >> (64 - 8 * lane) | fractions[draw() % 4];
        memcpy(data + at, &bits, lane);
    }
}

static void for_each_pair(void (*check)(const struct pair *))
{
    static struct op_table portable;
    op_table_build(&portable, (const struct op_component *[]){op_components[0], NULL});
    for (size_t c = 1; op_components[c]; c++) {
        const struct op_component *component = op_components[c];
        if (component->enable && !component->enable())
            continue;
        for (const struct op_entry *entry = component->entries; entry->op; entry++) {
            const struct op_choice *base = &OP_CHOICE(&portable, entry->op, entry->type);
            assert_true(base->component != NULL);
            for (size_t i = 0; i < MOST_INPUTS; i++)
                fill(operands[i], LONGEST, entry->type);
            check(&(struct pair){component->name, entry->op, entry->type, entry->kernel,
                                 base->kernel});
        }
    }
}

/* One input stands for the division that ends an average. */
static void run(const struct op_kernel *kernel, void *out, const void *const *in, size_t inputs,
                size_t bytes)
{
    if (inputs == 1)
        kernel->divide(memmove(out, in[0], bytes), bytes, 7);
    else if (inputs == 2)
        kernel->three(out, in[0], in[1], bytes);
    else
        kernel->many(out, in, inputs, bytes, (uintptr_t)out % 64 == 0);
}

static void expect(const struct pair *pair, size_t inputs, size_t bytes, bool right)
{
    if (!right)
        fail_msg("%s %s of %s is wrong for %zu inputs of %zu bytes", pair->component,
                 op_name(pair->op), op_type_name(pair->type), inputs, bytes);
}

/* The output is buffer `target`: one of the inputs, or the spare one after them. */
static bool matches(const struct pair *pair, const unsigned char *wanted, size_t inputs,
                    size_t bytes, size_t offset, size_t target)
{
    static alignas(64) unsigned char buffers[MOST_INPUTS + 1][ROOM];
    unsigned char canaries[MARGIN], *out = buffers[target] + MARGIN + offset;
    const void *in[MOST_INPUTS];
    for (size_t i = 0; i < inputs; i++) {
        unsigned char *place = i == target ? out : buffers[i] + offset * (2 * i + 3) % 64;
        in[i] = memcpy(place, operands[i], bytes);
    }
    memset(canaries, CANARY, MARGIN);
    memset(out - MARGIN, CANARY, MARGIN);
    memset(out + bytes, CANARY, MARGIN);
    run(&pair->vector, out, in, inputs, bytes);
    return !memcmp(out, wanted, bytes) && !memcmp(out - MARGIN, canaries, MARGIN) &&
           !memcmp(out + bytes, canaries, MARGIN);
}

static void check_tails_and_alignments(const struct pair *pair)
{
    const void *in[] = {operands[0], operands[1], operands[2], operands[3], operands[4]};
    unsigned char wanted[LONGEST];
    for (size_t inputs = pair->vector.divide ? 1 : 2; inputs <= MOST_INPUTS;
         inputs += inputs < 2 ? 1 : 3) {
        run(&pair->portable, wanted, in, inputs, LONGEST);
        for (size_t bytes = 0; bytes <= LONGEST; bytes += strata_type_size(pair->type))
            for (size_t offset = bytes % OFFSET_STEP; offset < 64; offset += OFFSET_STEP)
                expect(pair, inputs, bytes,
                       matches(pair, wanted, inputs, bytes, offset, draw() % (inputs + 1)));
    }
}

TEST(all_tails_and_alignments_match_portable) { for_each_pair(check_tails_and_alignments); }

/* Every bit pattern meets zeros, ones, its neighbours and strangers. */
static void check_every_half(const struct pair *pair)
{
    enum { HALVES = 0x10000 };
    static uint16_t left[HALVES], right[HALVES], wanted[HALVES], got[HALVES];
    const void *in[] = {left, right, left};
    if (pair->type != STRATA_FLOAT16 && pair->type != STRATA_BFLOAT16)
        return;
    fill((unsigned char *)right, sizeof right, pair->type);
    for (size_t i = 0; i < HALVES; i++)
        left[i] = (uint16_t)i;
    for (size_t inputs = pair->vector.divide ? 1 : 2; inputs <= 3; inputs++) {
        run(&pair->portable, wanted, in, inputs, sizeof left);
        run(&pair->vector, got, in, inputs, sizeof left);
        expect(pair, inputs, sizeof left, !memcmp(got, wanted, sizeof got));
        for (size_t i = 0; inputs == 2 && i < HALVES; i++)
            right[i] = (uint16_t)(i ^ (draw() & 0x8c03));
    }
}

TEST(every_16_bit_float_matches_portable) { for_each_pair(check_every_half); }

static unsigned char *fenced_page;

static void check_page_edges(const struct pair *pair)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char wanted[LONGEST], got[LONGEST];
    for (size_t bytes = 0; bytes <= 130; bytes += strata_type_size(pair->type)) {
        const void *in[] = {memcpy(fenced_page, operands[0], bytes),
                            memcpy(fenced_page + page - bytes, operands[1], bytes), fenced_page};
        for (size_t inputs = 2; inputs <= 3; inputs++) {
            run(&pair->portable, wanted, in, inputs, bytes);
            run(&pair->vector, got, in, inputs, bytes);
            expect(pair, inputs, bytes, !memcmp(got, wanted, bytes));
        }
    }
}

TEST(nothing_is_read_outside_an_input)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    fenced_page = pages + page;
    assert_true(mprotect(fenced_page, page, PROT_READ | PROT_WRITE) == 0);
    for_each_pair(check_page_edges);
    munmap(pages, 3 * page);
}

static bool refuse(void) { return false; }

TEST(an_overlay_only_replaces_kernels_of_legal_pairs)
{
    static struct op_table table;
    const struct op_kernel whole = op_portable_entries[0].kernel, partial = {whole.three, 0, 0};
    const struct op_entry some[] = {{STRATA_SUM, STRATA_INT8, whole}, {0}};
    const struct op_entry more[] = {
        {STRATA_SUM, STRATA_INT8, whole},        {STRATA_MIN, STRATA_INT8, whole},
        {STRATA_BIT_OR, STRATA_FLOAT32, whole},  {STRATA_MAX, STRATA_INT8, partial},
        {STRATA_AVERAGE, STRATA_FLOAT32, whole}, {0}};
    const struct op_component *base = op_components[0], high = {"high", 9, NULL, some, NULL},
                              low = {"low", 5, NULL, more, NULL},
                              broken = {"broken", 99, refuse, more, NULL};
    op_table_build(&table, (const struct op_component *[]){base, &high, &broken, &low, NULL});

    assert_true(OP_CHOICE(&table, STRATA_SUM, STRATA_INT8).component == &high);
    assert_true(OP_CHOICE(&table, STRATA_MIN, STRATA_INT8).component == &low);
    assert_true(OP_CHOICE(&table, STRATA_PRODUCT, STRATA_INT8).component == base);
    assert_true(OP_CHOICE(&table, STRATA_BIT_OR, STRATA_FLOAT32).component == NULL);
    assert_true(OP_CHOICE(&table, STRATA_MAX, STRATA_INT8).component == base);
    assert_true(OP_CHOICE(&table, STRATA_AVERAGE, STRATA_FLOAT32).component == base);
}

TEST(the_best_component_that_enables_is_used)
{
    const struct op_component *best = op_components[0];
    for (size_t c = 1; op_components[c]; c++) {
        const struct op_component *component = op_components[c];
        if (component->enable && !component->enable())
            printf("not tested: this CPU cannot run %s\n", component->name);
        else if (component->priority > best->priority)
            best = component;
    }
    printf("using %s\n", best->name);
    assert_true(!strcmp(op_component(STRATA_SUM, STRATA_FLOAT16), best->name));
    assert_true(!strcmp(op_component(STRATA_SUM, STRATA_LONG_DOUBLE), "portable"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_component_that_enables_is_used),
        cmocka_unit_test(an_overlay_only_replaces_kernels_of_legal_pairs),
        cmocka_unit_test(all_tails_and_alignments_match_portable),
        cmocka_unit_test(every_16_bit_float_matches_portable),
        cmocka_unit_test(nothing_is_read_outside_an_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
