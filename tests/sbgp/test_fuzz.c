/* A short, seeded run of the fuzz target, on damaged copies of good inputs. */
#include "../base/expect.h"
#include "fuzz.h"

#include <stdio.h>
#include <string.h>

enum { INPUT_BYTES = 2048, ROUNDS = 3000 };

static size_t damage(uint64_t *seed, char *input, size_t length)
{
    static const char *const pieces[] = {
        "\n", "\r", " ", "=", ":", "[", "]", "-", ",", ".",   "/",        "+",
        "#",  "\"", "x", "0", "7", "K", "",  "",  "",  "all", "\xff\xfe", "4294967296",
    };
    size_t at = (size_t)random_below(seed, (int)length + 1);
    size_t removed = min_size((size_t)random_below(seed, 3), length - at);
    char piece[32] = {(char)random_below(seed, 256)};
    size_t added = 1;
    int kind = random_below(seed, 8);
    if (kind == 0) {
        size_t from = (size_t)random_below(seed, (int)length + 1);
        added = min_size(sizeof piece, length - from);
        memcpy(piece, input + from, added);
    } else if (kind > 1) {
        added = (size_t)(stpcpy(piece, pieces[random_below(seed, COUNT_OF(pieces))]) - piece);
    }
    memmove(input + at + added, input + at + removed, length - at - removed);
    memcpy(input + at, piece, added);
    return length + added - removed;
}

static void fuzz_from(const char *good, size_t good_length)
{
    fuzz_accepted = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        char input[2 * INPUT_BYTES];
        memcpy(input, good, good_length);
        size_t length = good_length;
        for (int edits = 1 + random_below(&seed, 3); edits > 0; edits--)
            length = damage(&seed, input, length);
        LLVMFuzzerTestOneInput((const uint8_t *)input, length);
    }
    /* Both outcomes must be common, or the run has shown little. */
    assert_in_range(fuzz_accepted, ROUNDS / 100, ROUNDS - ROUNDS / 100);
}

TEST(damaged_files)
{
    static const char *const paths[] = {"samples/placement-v1.ini",
                                        "../base/samples/tuning-v1.ini"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        char good[INPUT_BYTES];
        FILE *file = fopen(paths[i], "r");
        assert_non_null(file);
        size_t length = fread(good, 1, sizeof good, file);
        fclose(file);
        fuzz_from(good, length);
    }
}

TEST(damaged_values)
{
    static const char *const values[] = {"BUFFER_SIZE=64KiB", "TIMEOUT=1.5min", "LEVELS=l3, numa",
                                         "REDUCE_ALGORITHM=nary:4", "2x2x8+3x4+1"};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        fuzz_from(values[i], strlen(values[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLEAN_TEST(damaged_files),
        CLEAN_TEST(damaged_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
