"""Each collective gives what Gloo gives, for every dtype, op, size and memory layout."""

import itertools
import random

import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEX = [torch.complex64, torch.complex128]
ORDERED_OPS = [ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX]
BIT_OPS = [ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR]
REDUCTIONS = [
    *itertools.product(INTEGERS + [torch.bool], ORDERED_OPS + BIT_OPS),
    *itertools.product(FLOATS, ORDERED_OPS + [ReduceOp.AVG]),
    *itertools.product(COMPLEX, [ReduceOp.SUM, ReduceOp.AVG]),
]
LAYOUTS = {
    "contiguous": lambda t: t,
    "transposed": lambda t: t.t().contiguous().t(),
    "strided": lambda t: t.repeat_interleave(2, dim=1)[:, ::2],
    "offset": lambda t: torch.cat([t[:1], t])[len(t[:1]):],
}


class Case:
    """Makes the same tensors for either backend. Small whole numbers reduce exactly."""

    def __init__(self, group, seed, dtype, op, rows, layouts, **options):
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.root = seed % self.size
        self.dtype, self.op, self.rows, self.layouts = dtype, op, rows, layouts
        self.options = {"group": group, **options}
        self.values = torch.Generator().manual_seed(seed * 100 + self.rank)
        self.choices = random.Random(seed * 100 + self.rank)

    def tensor(self, blocks=1, rows=None):
        shape = (blocks * self.rows if rows is None else rows, 3)
        made = torch.randint(0, 4, shape, generator=self.values).to(self.dtype)
        made = made * (1 + 2j) if made.is_complex() else made
        return LAYOUTS[self.choices.choice(self.layouts)](made)

    def tensors(self):
        return [self.tensor() for _ in range(self.size)]

    def call(self, function, *arguments, **more):
        work = function(*arguments, **more, **self.options)
        assert (work is not None) == self.options.get("async_op", False)
        if work:
            work.wait()


def all_reduce(c):
    c.call(dist.all_reduce, data := c.tensor(), c.op)
    return [data]


def all_reduce_coalesced(c):
    c.call(dist.all_reduce_coalesced, data := [c.tensor(), c.tensor(2), c.tensor(0)], c.op)
    return data


def reduce(c):
    c.call(dist.reduce, data := c.tensor(), c.root, c.op)
    return [data] if c.rank == c.root else []


def reduce_scatter(c):
    c.call(dist.reduce_scatter, out := c.tensor(), c.tensors(), c.op)
    return [out]


def reduce_scatter_single(c):
    c.call(dist.reduce_scatter_single, out := c.tensor(), given := c.tensor(c.size), c.op)
    return [out, given]


def broadcast(c):
    c.call(dist.broadcast, data := c.tensor(), c.root)
    return [data]


def all_gather(c):
    c.call(dist.all_gather, out := c.tensors(), given := c.tensor())
    return [*out, given]


def all_gather_single(c):
    c.call(dist.all_gather_single, out := c.tensor(c.size), given := c.tensor())
    return [out, given]


def all_gather_coalesced(c):
    out = [[c.tensor(), c.tensor(2)] for _ in range(c.size)]
    c.call(dist.all_gather_coalesced, out, [c.tensor(), c.tensor(2)])
    return sum(out, [])


def gather(c):
    out = c.tensors() if c.rank == c.root else None
    c.call(dist.gather, given := c.tensor(), out, c.root)
    return [*(out or []), given]


def scatter(c):
    given = c.tensors() if c.rank == c.root else None
    c.call(dist.scatter, out := c.tensor(), given, c.root)
    return [out, *(given or [])]


def all_to_all(c):
    c.call(dist.all_to_all, out := c.tensors(), given := c.tensors())
    return out + given


def all_to_all_single(c):
    c.call(dist.all_to_all_single, out := c.tensor(c.size), given := c.tensor(c.size))
    return [out, given]


def all_to_all_uneven(c):
    sent = [(c.rank + 2 * peer) % 3 * c.rows for peer in range(c.size)]
    received = [(peer + 2 * c.rank) % 3 * c.rows for peer in range(c.size)]
    out = c.tensor(rows=sum(received))
    c.call(dist.all_to_all_single, out, c.tensor(rows=sum(sent)), received, sent)
    return [out]


REDUCING = [all_reduce, all_reduce_coalesced, reduce, reduce_scatter, reduce_scatter_single]
MOVING = [broadcast, all_gather, all_gather_single, all_gather_coalesced, gather, scatter,
          all_to_all, all_to_all_single, all_to_all_uneven]


def compare(gloo, collective, seed, dtype, op=ReduceOp.SUM, rows=5):
    """Gloo gets contiguous tensors, as it misreads some others."""
    wanted = collective(Case(gloo, seed, dtype, op, rows, ["contiguous"]))
    for layouts, async_op in (["contiguous"], False), (list(LAYOUTS), seed % 2 == 0):
        found = collective(Case(None, seed, dtype, op, rows, layouts, async_op=async_op))
        if dtype == torch.bool:  # Gloo adds the bytes
            wanted = [tensor.view(torch.uint8) != 0 for tensor in wanted]
        exact = {} if op == ReduceOp.AVG else {"rtol": 0, "atol": 0}
        torch.testing.assert_close(found, wanted, **exact, msg=lambda m: f"{dtype}, {op}: {m}")


@pytest.mark.parametrize("collective", REDUCING)
def test_every_dtype_and_op(gloo, collective):
    for seed, (dtype, op) in enumerate(REDUCTIONS):
        compare(gloo, collective, seed, dtype, op)


@pytest.mark.parametrize("collective", MOVING)
def test_every_dtype(gloo, collective):
    for seed, dtype in enumerate(INTEGERS + FLOATS + [torch.bool]):
        compare(gloo, collective, seed, dtype)
    if collective is not gather:  # which Gloo refuses
        compare(gloo, collective, 0, torch.complex64)


@pytest.mark.parametrize("collective", REDUCING + MOVING)
def test_sizes(gloo, collective):
    for seed, rows in enumerate([1, 81, 5471, 100_003]):
        compare(gloo, collective, seed, torch.float32, rows=rows)


@pytest.mark.parametrize("collective", REDUCING + MOVING)
def test_empty_tensors(collective):
    results = collective(Case(None, 0, torch.float32, ReduceOp.SUM, 0, ["contiguous"]))
    assert all(tensor.shape == (0, 3) for tensor in results)


def test_dtypes_that_gloo_lacks(rank, size):
    for dtype in torch.int16, torch.uint16, torch.uint32, torch.uint64:
        dist.all_reduce(data := torch.tensor([rank + 1, 300], dtype=dtype))
        assert data.tolist() == [size * (size + 1) // 2, 300 * size]
    out = torch.zeros(size).to(torch.float8_e4m3fn)
    dist.all_gather_single(out, torch.tensor([rank]).to(out.dtype))
    assert out.float().tolist() == list(range(size))


def test_uneven_lists(rank, size):
    out = [torch.empty(peer) for peer in range(size)]
    dist.all_gather(out, torch.full((rank,), float(rank)))
    assert [t.tolist() for t in out] == [[peer] * peer for peer in range(size)]

    dist.reduce_scatter(mine := torch.empty(rank), out)
    assert mine.tolist() == [rank * size] * rank

    out = [torch.empty(peer + 2 * rank) for peer in range(size)]
    dist.all_to_all(out, [torch.full((rank + 2 * peer,), float(rank)) for peer in range(size)])
    assert [t.tolist() for t in out] == [[peer] * (peer + 2 * rank) for peer in range(size)]


def test_gather_single(rank, size):
    out = torch.empty(2, size).t() if rank == size - 1 else None
    dist.gather_single(torch.tensor([rank, -rank]).float(), out, dst=size - 1)
    assert out is None or out.tolist() == [[peer, -peer] for peer in range(size)]


@pytest.mark.parametrize("length", [1, 70_000])
def test_input_and_output_share_memory(rank, size, length):
    ranks = torch.arange(size).repeat_interleave(length)
    for block in rank, 0:
        data = torch.zeros_like(ranks)
        dist.all_gather_single(data, data.chunk(size)[block].fill_(rank))
        assert torch.equal(data, ranks)

    dist.reduce_scatter_single(data.chunk(size)[rank], data)
    assert torch.equal(data, torch.where(ranks == rank, rank * size, ranks))

    data = ranks + 10 * rank
    dist.all_to_all_single(data, data)
    assert torch.equal(data, 10 * ranks + rank)


def test_unusual_tensors(rank, size):
    dist.all_reduce(scalar := torch.tensor(1.5))
    assert scalar.item() == 1.5 * size

    dist.all_gather_single(out := torch.empty(size, 4), torch.tensor(float(rank)).expand(4))
    assert out.tolist() == [[peer] * 4 for peer in range(size)]

    dist.reduce_scatter_single(out := torch.zeros(1) * 1j, (torch.ones(size) * 1j).conj())
    assert out.item() == -1j * size

    parameter = torch.nn.Parameter(torch.ones(3, 2).t())
    dist.all_reduce(parameter, async_op=True).wait()
    assert parameter.eq(size).all() and parameter.grad_fn is None

    with torch.inference_mode():
        inferred = torch.ones(3, 2).t()
        work = dist.all_reduce(inferred, async_op=True)
    work.wait()
    assert inferred.eq(size).all()


def test_coalescing_manager(rank, size):
    gathered = [torch.empty(size), torch.empty(2 * size, dtype=torch.int64)]
    with dist._coalescing_manager():
        for out in gathered:
            dist.all_gather_single(out, out.new_full((len(out) // size,), rank))
    shares = [torch.empty(1), torch.empty(2, dtype=torch.int64)]
    with dist._coalescing_manager(async_ops=True) as manager:
        for out, given in zip(shares, gathered):
            dist.reduce_scatter_single(out, given)
    manager.wait()
    assert [share.tolist() for share in shares] == [[rank * size], [rank * size] * 2]


def test_several_tensors_a_rank(gloo, rank, size):
    def calls(group):
        summed, spread, given = ([torch.tensor([rank * 2.0 + i]) for i in (0, 1)] for _ in range(3))
        gathered = [[torch.empty(1) for _ in range(2 * size)] for _ in range(2)]
        options = dist.BroadcastOptions()
        options.rootRank, options.rootTensor = size - 1, 1
        works = [group.allreduce(summed), group.broadcast(spread, options),
                 group.allgather(gathered, given)]
        return [work.get_future().wait() for work in works]

    torch.testing.assert_close(calls(dist.group.WORLD), calls(gloo))


@pytest.mark.parametrize("sparse_dims", [1, 2])
def test_sparse_sum(gloo, rank, sparse_dims):
    dense = (torch.arange(24.0).view(6, 4) - 3) * (torch.arange(6) < 2 * rank).view(6, 1)
    found, wanted = dense.to_sparse(sparse_dims), dense.to_sparse(sparse_dims)
    dist.all_reduce(found)
    dist.all_reduce(wanted, group=gloo)
    assert found.is_coalesced()
    torch.testing.assert_close(found, wanted)


def test_objects(rank, size):
    def of(peer):
        return {"rank": peer, "text": "x" * 1000 * peer}

    everyone = [of(peer) for peer in range(size)]
    dist.all_gather_object(found := [None] * size, of(rank))
    assert found == everyone
    dist.gather_object(of(rank), found := [None] * size if rank == 0 else None)
    assert found == (everyone if rank == 0 else None)
    dist.broadcast_object_list(found := [of(rank)], src=size - 1)
    assert found == everyone[-1:]
    dist.scatter_object_list(found := [None], everyone if rank == 0 else None)
    assert found == [of(rank)]
