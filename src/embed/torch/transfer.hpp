/* The steps of a collective on dense tensors, and of an allreduce of sparse ones. */
#pragma once

#include "steps.hpp"
#include "work.hpp"

namespace strata_torch {

/* One Strata call, with tensors in place of its buffers. */
struct Transfer {
    strata_call call;
    Tensors inputs = {};               /* packed into one buffer */
    std::vector<Tensors> outputs = {}; /* each list gets the whole result */
    bool in_place = false;             /* the result lands in the inputs' buffer */
    std::vector<size_t> in_counts = {}, out_counts = {};
};

Steps dense_steps(std::vector<Transfer> transfers, int rank);

/* Every tensor becomes the sum of all ranks' tensors. */
Steps sparse_sum_steps(Tensors tensors, int ranks);

} // namespace strata_torch
