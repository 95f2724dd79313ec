/* The choice of an interface, from made-up interface lists. Nothing is sent. */
#include "ofi/select/interface.h"
#include "support/unit.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

static struct link fast(const char *address, int prefix, int speed)
{
    struct link link = {
        .family = strchr(address, ':') ? AF_INET6 : AF_INET, .prefix = prefix, .speed = speed};
    assert_int_equal(inet_pton(link.family, address, link.address), 1);
    return link;
}

static struct link plain(const char *address, int prefix) { return fast(address, prefix, 10); }

/* No host answers on 10.66.0.0/16. */
static int pretend_to_probe(const union ip_address *targets, int count)
{
    assert_true(count > 1);
    for (int i = 0; i < count; i++)
        if (ntohl(targets[i].v4.sin_addr.s_addr) >> 16 != (10 << 8 | 66))
            return i;
    return 0;
}

static void expect(const struct interface_list lists[2], bool one_host, const char *first,
                   const char *second)
{
    static const struct settings settings;
    struct ofi_options options = {.settings = &settings,
                                  .ranks = 2,
                                  .interface_lists = (const void *)lists,
                                  .one_host = one_host};
    for (; options.rank < 2; options.rank++) {
        struct interface chosen;
        char text[INET6_ADDRSTRLEN];
        interface_choose(&options, pretend_to_probe, &chosen);
        assert_string_equal(ip_text(&chosen.ip, text), options.rank ? second : first);
    }
}

TEST(one_network_stack_means_loopback)
{
    struct interface_list lists[] = {{7, {plain("10.0.0.1", 24)}}, {7, {plain("10.0.0.1", 24)}}};
    expect(lists, true, "127.0.0.1", "127.0.0.1");
    expect(lists, false, "127.0.0.1", "127.0.0.1");
}

TEST(unknown_stacks_leave_it_to_the_caller)
{
    struct interface_list lists[] = {{0, {plain("10.0.0.1", 24)}}, {0, {plain("10.0.0.2", 24)}}};
    expect(lists, true, "127.0.0.1", "127.0.0.1");
    expect(lists, false, "10.0.0.1", "10.0.0.2");
}

TEST(containers_on_one_host_do_not_share_loopback)
{
    struct interface_list lists[] = {{1, {plain("172.17.0.2", 16)}},
                                     {3, {plain("172.17.0.3", 16)}}};
    expect(lists, true, "172.17.0.2", "172.17.0.3");
}

TEST(a_subnet_that_one_rank_lacks_is_passed_over)
{
    struct interface_list lists[] = {{1, {fast("10.1.0.1", 23, 17), plain("10.0.0.1", 24)}},
                                     {3, {fast("10.1.2.1", 23, 17), plain("10.0.0.2", 24)}}};
    expect(lists, false, "10.0.0.1", "10.0.0.2");
    lists[1].best[0] = fast("10.1.1.1", 23, 17);
    expect(lists, false, "10.1.0.1", "10.1.1.1");
}

TEST(an_address_that_both_hosts_have_is_passed_over)
{
    struct interface_list lists[] = {{1, {fast("172.17.0.1", 16, 14), plain("10.0.0.1", 24)}},
                                     {3, {fast("172.17.0.1", 16, 14), plain("10.0.0.2", 24)}}};
    expect(lists, false, "10.0.0.1", "10.0.0.2");
    lists[1].best[1] = plain("10.9.0.2", 24);
    expect(lists, false, "10.0.0.1", "10.9.0.2");
    lists[0].best[1] = lists[1].best[1] = (struct link){0};
    expect(lists, false, "no address", "no address");
}

TEST(a_subnet_is_as_fast_as_its_slowest_link)
{
    struct interface_list lists[] = {{1, {fast("10.1.0.1", 24, 1000), plain("10.0.0.1", 24)}},
                                     {3, {plain("10.0.0.2", 24), fast("10.1.0.2", 24, 1)}}};
    expect(lists, false, "10.0.0.1", "10.0.0.2");
}

TEST(a_fast_subnet_that_does_not_answer_is_passed_over)
{
    struct interface_list lists[] = {{1, {fast("10.66.0.1", 24, 1000), plain("10.0.0.1", 24)}},
                                     {3, {fast("10.66.0.2", 24, 1000), plain("10.0.0.2", 24)}}};
    expect(lists, false, "10.0.0.1", "10.0.0.2");
}

TEST(a_routed_job_keeps_to_one_family)
{
    struct interface_list lists[] = {{1, {plain("fd00:1::1", 64)}},
                                     {3, {plain("10.0.0.2", 24), plain("fd00:2::1", 64)}}};
    expect(lists, false, "fd00:1::1", "fd00:2::1");
}

static void expect_routes(const struct interface_list lists[2], const char *interface,
                          const char *expected)
{
    static struct settings settings;
    char found[256] = "", text[INET6_ADDRSTRLEN];
    union ip_address routes[OFI_LISTED_LINKS];
    const struct ofi_interface_list *both = (const void *)lists;
    snprintf(settings.interface, sizeof settings.interface, "%s", interface);
    union ip_address listener = ofi_listening_address(&settings, &both[1]);
    listener.port = 7;
    int count = ofi_list_routes(&both[0], &both[1], &listener, routes);
    for (int i = 0; i < count; i++) {
        assert_int_equal(routes[i].port, 7);
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s%s", i ? " " : "",
                 ip_text(&routes[i], text));
    }
    assert_string_equal(found, expected);
}

TEST(routes_to_a_listener_leave_out_our_own_addresses)
{
    struct interface_list lists[] = {
        {1, {plain("172.17.0.1", 16), plain("10.0.0.1", 24)}},
        {3, {plain("10.9.0.2", 24), plain("172.17.0.1", 16), plain("10.0.0.2", 24)}}};
    expect_routes(lists, "", "10.9.0.2 10.0.0.2");
    expect_routes(lists, "eth1", "10.9.0.2");
    lists[0] = lists[1];
    expect_routes(lists, "", "0.0.0.0");
    expect_routes(lists, "eth1", "10.9.0.2");
}

TEST_MAIN(cmocka_unit_test(routes_to_a_listener_leave_out_our_own_addresses),
          cmocka_unit_test(one_network_stack_means_loopback),
          cmocka_unit_test(unknown_stacks_leave_it_to_the_caller),
          cmocka_unit_test(containers_on_one_host_do_not_share_loopback),
          cmocka_unit_test(a_subnet_that_one_rank_lacks_is_passed_over),
          cmocka_unit_test(an_address_that_both_hosts_have_is_passed_over),
          cmocka_unit_test(a_subnet_is_as_fast_as_its_slowest_link),
          cmocka_unit_test(a_fast_subnet_that_does_not_answer_is_passed_over),
          cmocka_unit_test(a_routed_job_keeps_to_one_family))
