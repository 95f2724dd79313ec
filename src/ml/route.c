#include "ml/route.h"

#include "ml/team.h"

#include <stdlib.h>

/* About the share of a last-level cache that one rank can count on. */
enum { STREAMING_BYTES = 8 << 20 };

struct route *route_new(void)
{
    struct route *route = calloc(1, sizeof *route);
    if (route)
        atomic_init(&route->users, 1);
    return route;
}

static void drop_programs(struct route *route)
{
    for (int last = 0; last < 2; last++)
        for (int acknowledged = 0; acknowledged < 2; acknowledged++)
            program_free(&route->programs[last][acknowledged]);
    route->quick = NULL;
}

strata_status route_select(strata_team *team, struct route *route, const struct shape *shape)
{
    const struct family_traits *traits = &family_traits[shape->family];
    drop_programs(route);
    route->one_buffer = shape->family == FAMILY_BROADCAST;
    route->may_alias =
        route->extents.in == route->extents.out && traits->in_blocks == traits->out_blocks;
    route->always_checked = route->reducer.user || team->topology.settings.strict;
    route->streams = max_size(route->extents.in, route->extents.out) >= STREAMING_BYTES;
    return selection_make(&team->topology, shape, &route->selection);
}

void route_hold(struct route *route)
{
    atomic_fetch_add_explicit(&route->users, 1, memory_order_relaxed);
}

void route_release(struct route *route)
{
    if (!route || atomic_fetch_sub_explicit(&route->users, 1, memory_order_acq_rel) > 1)
        return;
    drop_programs(route);
    free(route);
}

void route_remember(struct route_cache *cache, struct route *route)
{
    struct route **ways = route_ways(cache, route->key);
    unsigned way = 0;
    while (way < ROUTE_CACHE_WAYS && ways[way])
        way++;
    if (way == ROUTE_CACHE_WAYS) {
        way = cache->evictions++ % ROUTE_CACHE_WAYS;
        route_release(ways[way]);
    }
    route_hold(route);
    ways[way] = route;
}

void route_cache_clear(struct route_cache *cache)
{
    for (size_t i = 0; i < COUNT_OF(cache->routes); i++) {
        route_release(cache->routes[i]);
        cache->routes[i] = NULL;
    }
}
