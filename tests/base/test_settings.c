#include "base/log.h"
#include "base/settings.h"
#include "expect.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct settings settings;

static const char *shown(const char *name)
{
    static char value[SETTING_PATH_BYTES];
    assert_ok(settings_format(&settings, &settings.team, name, value, sizeof value));
    return value;
}

static const char *source_of(const char *name, const struct team_settings *team)
{
    size_t row = 0;
    while (strcmp(setting_at(row)->name, name) != 0)
        row++;
    return setting_source(setting_at(row), team);
}

TEST(every_default_reads_back_as_the_table_has_it)
{
    assert_ok(settings_load(&settings, NULL));
    for (size_t row = 0; setting_at(row); row++) {
        assert_string_equal(shown(setting_at(row)->name), setting_at(row)->default_value);
        assert_string_equal(setting_source(setting_at(row), &settings.team), "default");
    }
    assert_true(settings.team.warn_after == 60 && settings.team.timeout == 0);
    assert_int_equal(settings.log_level, STRATA_LOG_WARNING);
}

TEST(values_may_be_written_as_people_do)
{
    static const char *const cases[][2] = {
        {"BUFFER_SIZE=65536", "64K"},
        {"buffer_size = 64k", "64K"},
        {" Buffer-Size=64 KiB\r", "64K"},
        {"STRATA_BUFFER_SIZE=\"64KB\"", "64K"},
        {"BUFFER_SIZE=1.5M", "1536K"},
        {"BUFFER_SIZE=320 bytes", "320"},
        {"FRAGMENT=Auto", "auto"},
        {"FRAGMENT=0", "auto"},
        {"BANKS=+010", "10"},
        {"DEPTH=2.0", "2"},
        {"TIMEOUT=5", "5s"},
        {"TIMEOUT=0.25", "250ms"},
        {"TIMEOUT=1e-3", "1ms"},
        {"TIMEOUT=5000ns", "5us"},
        {"TIMEOUT=2 min", "120s"},
        {"TIMEOUT=1H", "3600s"},
        {"WARN_AFTER=0", "never"},
        {"WARN_AFTER=Off", "never"},
        {"WARN_AFTER=", "60s"},
        {"STRICT=1", "on"},
        {"STRICT=Yes", "on"},
        {"STRICT=FALSE", "off"},
        {"STATS=y", "on"},
        {"STATS=JSON", "json"},
        {"PORTS=50000 - 50999", "50000-50999"},
        {"PORTS=7000:7003", "7000-7003"},
        {"PORTS=7000", "7000-7000"},
        {"SERVE=Nothing", "none"},
        {"SERVE=0", "none"},
        {"SERVE=everything", "all"},
        {"SERVE=all but Alltoall, MPI_Bcast", "all but broadcast,alltoall"},
        {"SERVE=^scan,exscan", "all but scan,exscan"},
        {"SERVE=all,-scan,-barrier", "all but barrier,scan"},
        {"SERVE=all except MPI_Reduce_scatter", "all but reduce_scatter,reduce_scatterv"},
        {"WAIT=YIELD", "yield"},
        {"LOG=warn", "warning"},
        {"LEVELS= L3 , Socket node", "l3,socket,node"},
        {"LAYOUT=2 X 4", "2x4"},
        {"TUNING= /My Files/a.ini ", "/My Files/a.ini"},
        {"BCAST_ALGORITHM=N-ary : 3", "nary:3"},
        {"BARRIER_ALGORITHM=Recursive k-nomial:4", "knomial:4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(settings_load(&settings, OPTIONS(cases[i][0])));
        assert_string_equal(shown(cases[i][0]), cases[i][1]);
    }
}

TEST(a_bad_option_is_explained)
{
    static const char *const cases[][2] = {
        {"BNAKS=2", "unknown setting 'BNAKS'; did you mean BANKS?"},
        {"COLOUR=red", "unknown setting 'COLOUR'; strata-info lists the settings"},
        {"BANKS", "'BANKS' is not NAME=value"},
        {"BANKS=0", "the option BANKS: '0' is out of range; it takes 1 to 64"},
        {"BANKS=65", "1 to 64"},
        {"BANKS=4294967297", "1 to 64"},
        {"BANKS=99999999999999999999999", "too large"},
        {"BANKS=-1", "not a whole number"},
        {"BANKS=1.5", "not a whole number"},
        {"BANKS=1.000", "not a whole number"},
        {"BANKS=2 3", "not a whole number"},
        {"BUFFER_SIZE=1000", "a multiple of 64"},
        {"BUFFER_SIZE=65,536", "not a size"},
        {"BUFFER_SIZE=64Q", "not a size"},
        {"TIMEOUT=soon", "not a duration"},
        {"TIMEOUT=nan", "not a duration"},
        {"TIMEOUT=1e999", "not a duration"},
        {"STRICT=-1", "unknown value '-1'"},
        {"PORTS=9-8", "not a range of ports"},
        {"PORTS=65000-66000", "not a range of ports"},
        {"PORTS=1-2,5-6", "not a range of ports"},
        {"SERVE=all but", "a collective is missing"},
        {"SERVE=all but altoall", "did you mean 'alltoall'?"},
        {"SERVE=scan but gather", "list what is served"},
        {"WAIT=yeild", "did you mean 'yield'?"},
        {"WAIT=block", "choose from auto, spin, yield"},
        {"ALLREDUCE_ALGORITHM=knomal", "did you mean 'knomial'?"},
        {"ALLREDUCE_ALGORITHM=bruck", "unknown allreduce algorithm 'bruck'; choose from"},
        {"ALLREDUCE_ALGORITHM=knomial:1", "from 2 to 64"},
        {"ALLREDUCE_ALGORITHM=knomial:", "from 2 to 64"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(settings_load(&settings, OPTIONS(cases[i][0])), cases[i][1]);
}

TEST(long_values_are_refused_and_not_cut)
{
    char option[2 * SETTING_PATH_BYTES] = "TUNING=";
    memset(option + strlen(option), 'a', SETTING_PATH_BYTES - 1);
    assert_ok(settings_load(&settings, OPTIONS(option)));
    assert_int_equal(strlen(settings.tuning), SETTING_PATH_BYTES - 1);
    for (int extra = 0; extra < 2; extra++) {
        option[strlen(option)] = 'a';
        assert_refused(settings_load(&settings, OPTIONS(option)), "long");
    }
}

TEST(options_override_the_environment)
{
    setenv("STRATA_BANKS", "2", 1);
    setenv("strata_banks", "7", 1);
    setenv("Strata_Depth", "3", 1);
    setenv("STRATA_TIMEOUT", "9", 1);
    assert_ok(settings_load(&settings, OPTIONS("TIMEOUT=4")));
    assert_int_equal(settings.team.banks, 2);
    assert_int_equal(settings.team.depth, 3);
    assert_true(settings.team.timeout == 4);
    assert_string_equal(source_of("BANKS", &settings.team), "environment");
    assert_string_equal(source_of("TIMEOUT", &settings.team), "option");

    setenv("STRATA_BANKS", "many", 1);
    assert_refused(settings_load(&settings, NULL), "STRATA_BANKS: 'many'");
}

static void set_site_file(const char *text)
{
    setenv("STRATA_SITE_FILE", file_holding(text, strlen(text)), 1);
}

static void check_setting(const char *name, const char *wanted)
{
    char value[SETTING_PATH_BYTES];
    CHECK_OK(strata_setting(name, value, sizeof value));
    CHECK(strcmp(value, wanted) == 0);
}

TEST(the_site_file_is_below_the_environment)
{
    setenv("STRATA_SITE_FILE", "samples/site-v1.ini", 1);
    setenv("STRATA_WARN_AFTER", "9", 1);
    CHECK_OK(settings_load(&settings, OPTIONS("STATS=off")));
    CHECK(settings.ports.first == 50000 && settings.ports.last == 50999);
    CHECK(settings.team.warn_after == 9 && settings.stats == STATS_OFF);
    CHECK(strcmp(source_of("PORTS", &settings.team), "site file") == 0);
    check_setting("TUNING", "samples/tuning-v1.ini");
    check_setting("SERVE", "all but alltoall,alltoallv");
    check_setting("WARN_AFTER", "9s");
    check_setting("STATS", "table");
    check_setting("BANKS", "8");
}

TEST(a_bad_site_file_is_explained)
{
    static const char *const cases[][2] = {
        {"[settings]\nsreve = none", ":2: unknown setting 'sreve'; did you mean SERVE?"},
        {"banks = 2\nBANKS = 3", ":2: BANKS is set on an earlier line too"},
        {"\n\nbanks = many", ":3: BANKS: 'many'"},
        {"[site]\nbanks = 2", ":1: unknown section [site]"},
        {"version = 2", "version 2 settings file"},
        {"site_file = other.ini", "cannot name another"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_site_file(cases[i][0]);
        CHECK_STATUS(settings_load(&settings, NULL), STRATA_ERR_SETTING);
        CHECK_ERROR_SAYS(cases[i][1]);
    }
    CHECK_STATUS(settings_load(&settings, OPTIONS("SITE_FILE=absent.ini")), STRATA_ERR_SETTING);
    CHECK_ERROR_SAYS("cannot read the settings file absent.ini");
    CHECK_OK(settings_load(&settings, OPTIONS("SITE_FILE=/dev/null")));
}

TEST(one_setting_is_read_whatever_is_wrong_with_another)
{
    char value[8];
    setenv("STRATA_BANKS", "many", 1);
    set_site_file("depth = deep\nserve = none\n");
    check_setting("SERVE", "none");
    CHECK_STATUS(strata_setting("BANKS", value, sizeof value), STRATA_ERR_SETTING);
    CHECK_STATUS(strata_setting("DEPTH", value, sizeof value), STRATA_ERR_SETTING);
    CHECK_STATUS(strata_setting("DEPT", value, sizeof value), STRATA_ERR_ARGUMENT);
    CHECK_STATUS(strata_setting("LEVELS", value, sizeof value), STRATA_ERR_ARGUMENT);
    CHECK_STATUS(strata_setting(NULL, value, sizeof value), STRATA_ERR_ARGUMENT);
    setenv("STRATA_SITE_FILE", "absent.ini", 1);
    setenv("STRATA_SERVE", "off", 1);
    check_setting("SERVE", "none");
}

TEST(a_team_has_only_its_own_settings)
{
    assert_ok(settings_load(&settings, OPTIONS("BANKS=3")));
    struct team_settings team = settings.team;
    assert_ok(settings_override_team(&team, OPTIONS("BANKS=12")));
    assert_refused(settings_override_team(&team, OPTIONS("LAYOUT=2x2")), "a team cannot");
    char value[3];
    assert_ok(settings_format(&settings, &team, "banks", value, sizeof value));
    assert_string_equal(value, "12");
    assert_string_equal(shown("BANKS"), "3");
    assert_fails(settings_format(&settings, &team, "BANKS", value, 2), STRATA_ERR_ARGUMENT,
                 "needs 3 bytes");
    assert_fails(settings_format(&settings, &team, "BANK", value, 2), STRATA_ERR_ARGUMENT,
                 "did you mean");
}

static bool agree(const char *a, const char *b)
{
    assert_ok(settings_load(&settings, OPTIONS(a)));
    char *first = settings_shared_text(&settings, &settings.team);
    assert_ok(settings_load(&settings, OPTIONS(b)));
    char *second = settings_shared_text(&settings, &settings.team);
    bool same = strcmp(first, second) == 0;
    free(first);
    free(second);
    return same;
}

TEST(ranks_compare_meaning_and_not_spelling)
{
    assert_true(agree("BUFFER_SIZE=64K", "buffer_size=65536"));
    assert_true(agree("TUNING=/a", "TUNING=/b"));
    assert_true(agree("LOG=debug", "TIMEOUT=3"));
    assert_true(agree("STATS=1", "STATS=0"));
    assert_false(agree("STATS=table", "STATS=on"));
    assert_false(agree("SERVE=scan", "SERVE=all"));
    assert_false(agree("BUFFER_SIZE=64K", "BUFFER_SIZE=32K"));
    assert_false(agree("SCAN_ALGORITHM=direct", "SCAN_ALGORITHM=auto"));
}

enum { HEARD_BYTES = 200 };

static void hear(strata_log_level level, const char *message, void *context)
{
    char *heard = context;
    snprintf(heard + strlen(heard), HEARD_BYTES - strlen(heard), "%d %s\n", level, message);
}

TEST(an_unknown_variable_is_a_warning_through_the_handler)
{
    setenv("STRATA_TIMOUT", "5", 1);
    setenv("STRATA_BANKS", "5", 1);
    setenv("STRATA_ROOT", "/opt/strata", 1);
    assert_ok(settings_load(&settings, NULL));
    char heard[HEARD_BYTES] = "";
    strata_set_log_handler(hear, heard);
    log_message(STRATA_LOG_INFO, "above the level");
    settings_warn_unknown();
    log_set_level(0);
    settings_warn_unknown();
    log_set_level(STRATA_LOG_WARNING);
    strata_set_log_handler(NULL, NULL);
    assert_string_equal(
        heard, "1 ignoring the unknown variable STRATA_TIMOUT; did you mean STRATA_TIMEOUT?\n");
}

TEST(collectives_and_algorithms_have_names)
{
    static const char *const families[] = {
        "barrier",   "broadcast", "reduce",   "allreduce",      "scan",           "scan",
        "gather",    "gather",    "scatter",  "scatter",        "allgather",      "allgather",
        "allgather", "alltoall",  "alltoall", "reduce_scatter", "reduce_scatter", "alltoall",
        "allgather", "allgather", "alltoall", "alltoall",       "alltoall"};
    for (strata_collective collective = 0; collective < COUNT_OF(families); collective++) {
        enum family family;
        assert_ok(family_parse(strata_collective_name(collective), &family));
        assert_string_equal(family_name(family), families[collective]);
    }
    assert_null(strata_collective_name((strata_collective)COUNT_OF(families)));
    for (enum family family = 0; family < FAMILIES; family++) {
        for (enum algorithm algorithm = 0; algorithm < ALGORITHMS; algorithm++) {
            struct algorithm_choice choice = {algorithm, 0};
            bool known = algorithm_parse(algorithm_name(algorithm), family, &choice) == STRATA_OK;
            assert_int_equal(known, family_offers(family, algorithm));
            assert_int_equal(choice.algorithm, algorithm);
        }
    }
}

TEST(a_long_warning_goes_out_in_one_write)
{
    char line[2000];
    int ends[2], saved = dup(STDERR_FILENO);
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    dup2(ends[0], STDERR_FILENO);
    log_message(STRATA_LOG_WARNING, "%1000s", "long");
    dup2(saved, STDERR_FILENO);
    assert_int_equal(recv(ends[1], line, sizeof line, MSG_DONTWAIT), strlen("strata: \n") + 1000);
    close(saved);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLEAN_TEST(every_default_reads_back_as_the_table_has_it),
        CLEAN_TEST(values_may_be_written_as_people_do),
        CLEAN_TEST(a_bad_option_is_explained),
        CLEAN_TEST(long_values_are_refused_and_not_cut),
        CLEAN_TEST(options_override_the_environment),
        CLEAN_TEST(the_site_file_is_below_the_environment),
        CLEAN_TEST(a_bad_site_file_is_explained),
        CLEAN_TEST(one_setting_is_read_whatever_is_wrong_with_another),
        CLEAN_TEST(a_team_has_only_its_own_settings),
        CLEAN_TEST(ranks_compare_meaning_and_not_spelling),
        CLEAN_TEST(an_unknown_variable_is_a_warning_through_the_handler),
        CLEAN_TEST(a_long_warning_goes_out_in_one_write),
        CLEAN_TEST(collectives_and_algorithms_have_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
