#include "ml/plan/topology.h"

#include "base/status.h"

#include <stdlib.h>
#include <string.h>

struct tree_variant {
    struct tree_variant *next;
    const char *levels;
    struct sbgp_tree tree;
};

static strata_status build(const struct topology *topology, const char *levels,
                           struct sbgp_tree *tree)
{
    return sbgp_tree_build(topology->job, topology->members, topology->ranks, levels,
                           topology->settings.group_limit, tree);
}

strata_status topology_open(struct topology *topology)
{
    if (!topology->max_message_bytes)
        topology->max_message_bytes = DEFAULT_MAX_MESSAGE_BYTES;
    return build(topology, topology->settings.levels, &topology->tree);
}

void topology_close(struct topology *topology)
{
    while (topology->variants) {
        struct tree_variant *variant = topology->variants;
        topology->variants = variant->next;
        sbgp_tree_free(&variant->tree);
        free(variant);
    }
    sbgp_tree_free(&topology->tree);
}

strata_status topology_tree(struct topology *topology, const char *levels,
                            const struct sbgp_tree **tree)
{
    *tree = &topology->tree;
    if (!levels || strcmp(levels, topology->settings.levels) == 0)
        return STRATA_OK;
    struct tree_variant *variant = topology->variants;
    while (variant && strcmp(variant->levels, levels) != 0)
        variant = variant->next;
    if (!variant) {
        variant = calloc(1, sizeof *variant);
        if (!variant)
            return FAIL_NO_MEMORY("a subgroup tree");
        strata_status status = build(topology, levels, &variant->tree);
        if (status != STRATA_OK) {
            free(variant);
            return status;
        }
        variant->levels = levels;
        variant->next = topology->variants;
        topology->variants = variant;
    }
    *tree = &variant->tree;
    return STRATA_OK;
}
