#ifndef TESTS_SBGP_TREE_CHECK_H
#define TESTS_SBGP_TREE_CHECK_H

#include "sbgp/tree.h"

/* Checks all that sbgp/tree.h promises of a tree. Returns NULL, or the promise that is broken. */
const char *sbgp_tree_check(const struct sbgp_tree *tree, const struct sbgp_job *job,
                            const int *members);

#endif
