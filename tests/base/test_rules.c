/* The tuning file, and through it the INI reading that the placement file shares. */
#include "expect.h"
#include "ml/plan/rules.h"

#include <stdlib.h>
#include <string.h>

#define HEAD "[tuning]\nversion = 1\n"

static void assert_means(struct rule_set *set, const char *meaning)
{
    char *text = rules_shared_text(set);
    assert_string_equal(text, meaning);
    free(text);
    rules_free(set);
}

TEST(the_version_1_sample_keeps_its_meaning)
{
    struct rule_set set;
    assert_ok(rules_load("samples/tuning-v1.ini", &set));
    assert_string_equal(set.rules[0].name, "small sums");
    assert_int_equal(set.rules[1].line, 11);
    assert_int_equal(set.rules[1].bytes.most, 1 << 20);
    assert_means(&set, "tuning rule 1: collective = allreduce; bytes = 0-4K; nodes = 2-; "
                       "algorithm = knomial:4\n"
                       "tuning rule 2: collective = broadcast; bytes = 64K-1M; ranks_per_node = 8; "
                       "algorithm = nary:3; fragment = 16K\n"
                       "tuning rule 3: collective = barrier; levels = socket,node\n");
}

#define RING "tuning rule 1: collective = allgather; bytes = 1K-64K; algorithm = ring\n"

TEST(files_may_be_written_as_people_do)
{
    static const char *const texts[] = {
        HEAD "[allgather]\nbytes=1024-65536\nalgorithm=ring",
        "\xef\xbb\xbf[Tuning]\r\nVERSION=1\r\n\r\n[AllGather]\r\nBytes=1k-64KiB\r\nALGORITHM="
        "Ring\r\n",
        "version: 1\r[ a ]\ralgorithm: ring\rbytes: 1K..64K\rcollective: allgatherv\r",
        HEAD "  [allgather]# why\n\tbytes = 1 K - 64 K ; so\n    algorithm = \"ring\"  # and\n",
        HEAD "[allgather]\nsize\xc2\xa0= 1K\xe2\x80\x93"
             "64K\nnodes = any\nalgorithm = \xe2\x80\x9cring\xe2\x80\x9d\n\x1a",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct rule_set set;
        assert_ok(rules_parse("t.ini", texts[i], &set));
        assert_means(&set, RING);
    }
}

TEST(files_may_be_joined)
{
    struct rule_set set;
    assert_ok(
        rules_parse("t.ini", HEAD HEAD "[allgather]\nbytes=1K-64K\nalgorithm=ring\n" HEAD, &set));
    assert_means(&set, RING);
    assert_refused(rules_parse("t.ini", HEAD "[scan]\nradix = 2\n[tuning]\nversion = 2\n", &set),
                   "t.ini:6: this is a version 2");
}

TEST(utf16_is_read_in_both_byte_orders)
{
    static const char text[] = HEAD "[allgather]\r\nbytes = 1K-64K\r\nalgorithm = ring\r\n";
    for (size_t low = 0; low < 2; low++) {
        unsigned char wide[2 * sizeof text] = {0xff - low, 0xfe + low};
        for (size_t i = 0; text[i]; i++)
            wide[2 + 2 * i + low] = text[i];
        struct rule_set set;
        assert_ok(rules_load(file_holding(wide, sizeof wide), &set));
        assert_means(&set, RING);
        assert_refused(rules_load(file_holding(wide + 2, sizeof wide - 2), &set), "not text");
    }
}

TEST(long_lines_are_read_whole)
{
    char text[4096];
    snprintf(text, sizeof text, HEAD "# %0900d\n[allgather]\nbytes = 1K-%900s\nalgorithm = ring", 0,
             "64K");
    struct rule_set set;
    assert_ok(rules_parse("t.ini", text, &set));
    assert_means(&set, RING);
}

TEST(a_bad_line_gets_its_file_number_and_cause)
{
    static const char *const cases[][2] = {
        {"", "t.ini:1: a tuning file starts with the lines '[tuning]' and 'version = 1'"},
        {"[placement]\nversion = 1\n", "t.ini:1: a tuning file starts with"},
        {"[tuning]\nversion = 2\n[a]\nnew = 1\n", "t.ini:2: this is a version 2 tuning file"},
        {"[tuning]\nnew = 1\nversion = 2\nnew syntax\n", "t.ini:3: this is a version 2"},
        {"[tuning]\nverison = 1\n", "t.ini:2: unknown key 'verison'; did you mean 'version'?"},
        {"[tunning]\nversion = 1\n", "t.ini:1: a tuning file starts with"},
        {HEAD "[scan\n", "t.ini:3: '[scan' is not a heading"},
        {HEAD "[scan]\nalgorithm direct\n", "t.ini:4: expected 'key = value'"},
        {HEAD "[scan]\nalgoritm = direct\n", "t.ini:4: unknown key 'algoritm'; did you mean"},
        {HEAD "[scan]\nalgorithm =\n", "t.ini:4: 'algorithm' has no value"},
        {HEAD "[scan]\nalgorithm = ring\n", "t.ini:4: unknown scan algorithm 'ring'"},
        {HEAD "[alreduce]\nradix = 2\n", "did you mean 'allreduce'?"},
        {HEAD "[a]\ncollective = brodcast\n", "t.ini:4: unknown collective 'brodcast'; did"},
        {HEAD "[scan]\n[scan]\nradix = 2\n", "t.ini:3: the rule chooses nothing"},
        {HEAD "[scan]\nradix = 2\nradix = 3\n", "t.ini:5: the rule already has 'radix', on line 4"},
        {HEAD "[reduce]\nradix = 2\nalgorithm = nary:3\n", "t.ini:4: the algorithm already has"},
        {HEAD "[scan]\nbytes = 8K-1K\n", "t.ini:4: the range from 8K to 1K is backwards"},
        {HEAD "[scan]\nbytes = 0\n", "t.ini:4: a range cannot end at 0"},
        {HEAD "[scan]\nnodes = -4\n", "t.ini:4: '-4' is not a range"},
        {HEAD "[scan]\nnodes = 2,4\n", "t.ini:4: '2,4' is not a whole number"},
        {HEAD "[scan]\nfragment = 2G\n", "t.ini:4: '2G' is out of range"},
        {HEAD "[scan]\nlevels = nmua\n", "t.ini:4: unknown level 'nmua'; did you mean 'numa'?"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rule_set set;
        assert_refused(rules_parse("t.ini", cases[i][0], &set), cases[i][1]);
        assert_int_equal(set.count, 0);
    }
}

TEST(what_is_not_a_small_file_is_refused)
{
    struct rule_set set;
    assert_ok(rules_load("", &set));
    assert_means(&set, "");
    assert_refused(rules_load("samples/none.ini", &set), "samples/none.ini: No such file");
    assert_refused(rules_load("samples", &set), "Is a directory");
    assert_refused(rules_load("/dev/zero", &set), "may be at most 1MiB");

    static const char rule[] = "[scan]\nradix = 2\n";
    static char text[sizeof HEAD + (RULES_MOST + 1) * sizeof rule];
    char *end = stpcpy(text, HEAD);
    for (int i = 0; i < RULES_MOST; i++)
        end = stpcpy(end, rule);
    assert_ok(rules_parse("t.ini", text, &set));
    rules_free(&set);
    stpcpy(end, rule);
    assert_refused(rules_parse("t.ini", text, &set), "at most 4096 rules");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLEAN_TEST(the_version_1_sample_keeps_its_meaning),
        CLEAN_TEST(files_may_be_written_as_people_do),
        CLEAN_TEST(files_may_be_joined),
        CLEAN_TEST(utf16_is_read_in_both_byte_orders),
        CLEAN_TEST(long_lines_are_read_whole),
        CLEAN_TEST(a_bad_line_gets_its_file_number_and_cause),
        CLEAN_TEST(what_is_not_a_small_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
