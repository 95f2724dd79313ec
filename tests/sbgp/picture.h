/* Trees as text, such as "network(node(0 *1) 2)". A star marks a child that leads its group
 * without being the first. */
#ifndef TESTS_SBGP_PICTURE_H
#define TESTS_SBGP_PICTURE_H

#include "../base/expect.h"
#include "tree_check.h"

/* Builds and checks the world's tree, and closes the job. The text lasts until the next call. */
const char *picture_and_close(struct sbgp_job *job, const struct settings *settings);

/* The picture of an imagined job, or the message with which it is refused. */
const char *picture_of(const char *layout, const char *const *options);

#endif
