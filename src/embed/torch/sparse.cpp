/* The sum of sparse tensors: all ranks gather all entries, and each adds them up. */
#include "buffer.hpp"
#include "transfer.hpp"
#include "types.hpp"

#include <c10/util/hash.h>

namespace strata_torch {
namespace {

/* A row for each entry. */
struct Entries {
    at::Tensor indices, values;
};

struct Summary {
    size_t entries;
    size_t digest; /* of all that the ranks must agree on */
};

Entries entries_of(const Tensors &tensors)
{
    Untraced untraced;
    at::Tensor sum = reduce_locally(tensors, c10d::ReduceOp::SUM).coalesce();
    return {sum._indices().t().contiguous(), sum._values().contiguous()};
}

Entries room_for_all(const Entries &mine, const std::vector<Summary> &summaries)
{
    Untraced untraced;
    int64_t total = 0;
    for (size_t rank = 0; rank < summaries.size(); rank++) {
        TORCH_CHECK(summaries[rank].digest == summaries[0].digest,
                    "mismatch: the sparse tensors of rank 0 and rank ", rank,
                    " differ in size, sparse dimensions or dtype");
        total += static_cast<int64_t>(summaries[rank].entries);
    }
    auto sizes = mine.values.sizes().vec();
    sizes[0] = total;
    return {mine.indices.new_empty({total, mine.indices.size(1)}), mine.values.new_empty(sizes)};
}

strata_call gather_rows(const at::Tensor &mine, const at::Tensor &all,
                        const std::vector<Summary> &summaries, std::vector<size_t> &counts)
{
    size_t row_bytes = all.numel() ? all.nbytes() / all.size(0) : 0;
    counts.clear();
    for (const Summary &summary : summaries)
        counts.push_back(summary.entries * row_bytes);
    strata_call call = call_of(STRATA_ALLGATHERV, STRATA_BYTE);
    call.in = mine.const_data_ptr();
    call.out = all.mutable_data_ptr();
    call.out_counts = counts.data();
    return call;
}

void assign_sum(const Tensors &tensors, const Entries &all)
{
    Untraced untraced;
    at::Tensor sum = at::_sparse_coo_tensor_unsafe(all.indices.t(), all.values, tensors[0].sizes(),
                                                   tensors[0].options())
                         .coalesce();
    for (const at::Tensor &tensor : tensors)
        tensor.copy_(sum);
}

} // namespace

Steps sparse_sum_steps(Tensors tensors, int ranks)
{
    const at::Tensor &first = tensors[0];
    Entries mine = entries_of(tensors);
    Summary summary{static_cast<size_t>(mine.values.size(0)),
                    c10::get_hash(first.sizes().vec(), first.sparse_dim(), first.scalar_type())};
    std::vector<Summary> summaries(ranks);
    strata_call call = call_of(STRATA_ALLGATHER, STRATA_BYTE, sizeof summary);
    call.in = &summary;
    call.out = summaries.data();
    co_yield call;

    Entries all = room_for_all(mine, summaries);
    std::vector<size_t> counts;
    co_yield gather_rows(mine.indices, all.indices, summaries, counts);
    co_yield gather_rows(mine.values, all.values, summaries, counts);
    assign_sum(tensors, all);
}

} // namespace strata_torch
