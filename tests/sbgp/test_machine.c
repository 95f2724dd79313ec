/* What hwloc's manual allows it to do: hide CPUs, nest groups, fail, or be of another version. */
#include "picture.h"
#include "sbgp/machine.h"
#include "support/check.h"

#include <dlfcn.h>
#include <hwloc.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>

static unsigned pretended_version;

unsigned hwloc_get_api_version(void)
{
    unsigned (*real)(void);
    *(void **)&real = dlsym(RTLD_NEXT, "hwloc_get_api_version");
    return pretended_version ? pretended_version : real();
}

TEST(another_major_version_is_refused)
{
    struct sbgp_machine *machine;
    pretended_version = 0x10b00;
    strata_status status = sbgp_machine_open(NULL, "", &machine);
    pretended_version = 0;
    sbgp_machine_close(machine);
    assert_fails(status, STRATA_ERR_HOST, "has loaded hwloc 1, but Strata needs hwloc 2");
}

/* `topology` may be NULL. */
static struct sbgp_locality record_at(hwloc_topology_t topology, const char *text)
{
    struct sbgp_machine *machine;
    struct sbgp_location location;
    struct sbgp_locality record = {0};
    assert_ok(sbgp_location_parse(text, &location));
    assert_ok(sbgp_machine_open(topology, "", &machine));
    strata_status status = sbgp_machine_place(machine, &location, 0, &record);
    sbgp_machine_close(machine);
    assert_ok(status);
    return record;
}

TEST(of_nested_groups_a_location_counts_the_innermost)
{
    setenv("HWLOC_SYNTHETIC", "group:2 group:3 core:2 pu:1", 1);
    struct sbgp_object group = record_at(NULL, "group:4").objects[SBGP_GROUP];
    assert_int_equal(group.first_cpu, 8);
    assert_int_equal(group.cpus, 2);
}

/* Describes two sockets of two cores, as seen from a control group that allows some of them. */
static void describe_allowing(const char *allowed)
{
    static const char sets[] = "cpuset=\"%#x\" complete_cpuset=\"%#x\" nodeset=\"0x1\" "
                               "complete_nodeset=\"0x1\"";
    char xml[4096];
    FILE *stream = fmemopen(xml, sizeof xml, "w");
    assert_non_null(stream);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n", stream);
    fprintf(stream, "<object type=\"Machine\" os_index=\"0\" allowed_cpuset=\"%s\" ", allowed);
    fprintf(stream, sets, 0xf, 0xf);
    fputs(" allowed_nodeset=\"0x1\"><object type=\"NUMANode\" os_index=\"0\" ", stream);
    fprintf(stream, sets, 0xf, 0xf);
    fputs("/>", stream);
    for (int cpu = 0; cpu < 4; cpu++) {
        if (cpu % 2 == 0) {
            fprintf(stream, "<object type=\"Package\" os_index=\"%d\" ", cpu / 2);
            fprintf(stream, sets, 3 << cpu, 3 << cpu);
            fputs(">", stream);
        }
        fprintf(stream, "<object type=\"PU\" os_index=\"%d\" ", cpu);
        fprintf(stream, sets, 1 << cpu, 1 << cpu);
        fputs(cpu % 2 ? "/></object>" : "/>", stream);
    }
    fputs("</object></topology>\n", stream);
    fclose(stream);
    setenv("HWLOC_XMLFILE", file_holding(xml, strlen(xml)), 1);
}

TEST(a_description_of_the_real_machine_keeps_its_disallowed_cpus)
{
    describe_allowing("0x8");
    assert_int_equal(record_at(NULL, "pu:0").cpus.first, 3);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    struct sbgp_locality record = record_at(NULL, "pu:0");
    assert_int_equal(record.cpus.first, 0);
    assert_true(record.flags & SBGP_BOUND);
}

TEST(hosts_that_hide_each_others_cpus_agree_on_a_socket)
{
    static const char *const allowed[] = {"0x4", "0x8"};
    for (size_t i = 0; i < COUNT_OF(allowed); i++) {
        describe_allowing(allowed[i]);
        hwloc_topology_t topology;
        assert_int_equal(hwloc_topology_init(&topology), 0);
        assert_int_equal(hwloc_topology_load(topology), 0);
        struct sbgp_locality record = record_at(topology, "pu:0");
        hwloc_topology_destroy(topology);
        assert_int_equal(record.objects[SBGP_PU].first_cpu, 2 + i);
        assert_int_equal(record.objects[SBGP_SOCKET].first_cpu, 2);
        assert_int_equal(record.objects[SBGP_SOCKET].cpus, 2);
    }
}

TEST(a_job_knows_its_smallest_caches)
{
    struct settings settings;
    struct sbgp_job job;
    setenv("HWLOC_SYNTHETIC", "l2:2(size=524288) l1d:1(size=49152) pu:2", 1);
    CHECK_OK(settings_load(&settings, NULL));
    CHECK_OK(sbgp_job_imagine(&job, "2x2", &settings));
    job.localities[3].caches = (struct sbgp_caches){65536, 262144, 0};
    CHECK_OK(sbgp_job_settle(&job));
    CHECK_EQUAL(job.caches.l1, 49152);
    CHECK_EQUAL(job.caches.l2, 262144);
    CHECK_EQUAL(job.caches.l3, 32 << 20);
    sbgp_job_close(&job);
}

TEST(an_empty_variable_describes_nothing)
{
    struct sbgp_machine *machine;
    setenv("HWLOC_XMLFILE", "", 1);
    setenv("HWLOC_SYNTHETIC", "", 1);
    assert_ok(sbgp_machine_open(NULL, "", &machine));
    assert_true(sbgp_machine_is_real(machine));
    sbgp_machine_close(machine);
}

TEST(a_binding_is_read_with_no_descriptor_to_spare)
{
    struct sbgp_machine *machine;
    struct sbgp_locality record = {0};
    assert_ok(sbgp_machine_open(NULL, "", &machine));
    int cpu = sched_getcpu();
    cpu_set_t allowed, one;
    struct rlimit limit;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    assert_true(!sched_getaffinity(0, sizeof allowed, &allowed) &&
                !getrlimit(RLIMIT_NOFILE, &limit));
    assert_true(!sched_setaffinity(0, sizeof one, &one) &&
                !setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}));
    strata_status status = sbgp_machine_find_self(machine, &record);
    assert_true(!setrlimit(RLIMIT_NOFILE, &limit) &&
                !sched_setaffinity(0, sizeof allowed, &allowed));
    sbgp_machine_close(machine);
    assert_ok(status);
    assert_int_equal(record.cpus.count, 1);
    assert_int_equal(record.cpus.first, cpu);
}

TEST_MAIN(CLEAN_TEST(another_major_version_is_refused),
          CLEAN_TEST(of_nested_groups_a_location_counts_the_innermost),
          CLEAN_TEST(a_description_of_the_real_machine_keeps_its_disallowed_cpus),
          CLEAN_TEST(hosts_that_hide_each_others_cpus_agree_on_a_socket),
          CLEAN_TEST(a_job_knows_its_smallest_caches),
          CLEAN_TEST(an_empty_variable_describes_nothing),
          CLEAN_TEST(a_binding_is_read_with_no_descriptor_to_spare))
