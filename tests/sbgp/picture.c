#include "picture.h"

static void draw(FILE *stream, const struct sbgp_tree *tree, const struct sbgp_group *group)
{
    if (group->child_count == 0) {
        fprintf(stream, "%d", tree->rank_at[group->first]);
        return;
    }
    fprintf(stream, "%s(", group->level);
    for (int i = 0; i < group->child_count; i++) {
        const struct sbgp_group *child = sbgp_child(tree, group, i);
        if (i > 0)
            fputs(child->leader == group->leader ? " *" : " ", stream);
        draw(stream, tree, child);
    }
    fputc(')', stream);
}

const char *picture_and_close(struct sbgp_job *job, const struct settings *settings)
{
    static char picture[4096];
    struct sbgp_tree tree;
    assert_ok(sbgp_tree_build(job, NULL, job->ranks, settings->team.levels,
                              settings->team.group_limit, &tree));
    assert_null(sbgp_tree_check(&tree, job, NULL));
    FILE *stream = fmemopen(picture, sizeof picture, "w");
    assert_non_null(stream);
    draw(stream, &tree, &tree.groups[tree.top]);
    fclose(stream);
    sbgp_tree_free(&tree);
    sbgp_job_close(job);
    return picture;
}

const char *picture_of(const char *layout, const char *const *options)
{
    struct settings settings;
    assert_ok(settings_load(&settings, options));
    struct sbgp_job job;
    if (sbgp_job_imagine(&job, layout, &settings) == STRATA_OK)
        return picture_and_close(&job, &settings);
    sbgp_job_close(&job);
    return strata_last_error();
}
