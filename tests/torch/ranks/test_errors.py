"""Faults that a job survives. Those that end a process are in ../test_endings.py."""

import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist

SHORT = timedelta(seconds=1)


def backend():
    return dist.group.WORLD._get_backend(torch.device("cpu"))


def ones(*shape):
    return torch.ones(shape)


REFUSED = {
    "only supports CPU tensors.*cpu:strata,cuda:nccl":
        lambda n: backend().allreduce([torch.ones(1, device="meta")]),
    "ReduceOp.BAND with the dtype Float": lambda n: dist.all_reduce(ones(1), dist.ReduceOp.BAND),
    "ReduceOp.AVG with the dtype Int": lambda n: dist.all_reduce(ones(1).int(), dist.ReduceOp.AVG),
    "MAX with the dtype Complex": lambda n: dist.reduce(ones(1) * 1j, 0, dist.ReduceOp.MAX),
    "dtype Float8": lambda n: dist.all_reduce(ones(1).to(torch.float8_e5m2)),
    "only ReduceOp.SUM": lambda n: dist.all_reduce(ones(1).to_sparse(), dist.ReduceOp.MAX),
    "only supports dense": lambda n: backend().broadcast(ones(1).to_sparse(), 0),
    "expanded tensor": lambda n: dist.all_reduce(ones(1).expand(3)),
    "invalid root rank": lambda n: dist.broadcast(ones(1), group_src=n),
    "invalid tensor type": lambda n: dist.all_gather_single(ones(n).int(), ones(1)),
    "all_gather_single: invalid tensor size": lambda n: dist.all_gather_single(ones(n), ones(2)),
    "reduce_scatter_single: invalid": lambda n: dist.reduce_scatter_single(ones(2), ones(n)),
    "invalid output tensor list": lambda n: dist.all_gather([ones(1)] * (n + 1), ones(1)),
    "Split sizes": lambda n: dist.all_to_all_single(ones(n), ones(n), [2] * n, [1] * n),
    "not another rank": lambda n: dist.isend(ones(1), dist.get_rank()),
    "tag must not be negative": lambda n: dist.irecv(ones(1), 0, tag=-1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refused_call_leaves_the_group_usable(size, message):
    with pytest.raises(RuntimeError, match=message):
        REFUSED[message](size)
    dist.all_reduce(data := ones(1))
    assert data == size


def test_mismatched_sizes(rank, group):
    with pytest.raises(dist.DistBackendError, match="all_reduce failed.*mismatch") as caught:
        dist.all_reduce(ones(5 if rank == 1 else 3), group=group)
    assert "rank 1 called allreduce(5 x float32, sum)" in str(caught.value)
    with pytest.raises(dist.DistBackendError, match="barrier failed.*mismatch"):
        dist.barrier(group)
    dist.barrier()


def test_mismatched_calls_fail_the_future(rank, size, group):
    if rank == 0:
        work = dist.all_gather_single(ones(size), ones(1), group, async_op=True)
    else:
        work = dist.all_reduce(ones(1), group=group, async_op=True)
    with pytest.raises(RuntimeError, match="rank 0 called allgather"):
        work.get_future().wait()
    with pytest.raises(dist.DistBackendError, match="rank 0 called allgather"):
        work.wait()


def test_mismatched_sparse_tensors(rank, group):
    with pytest.raises(dist.DistBackendError, match="rank 0 and rank 1 differ"):
        dist.all_reduce(ones(2 + rank).to_sparse(), group=group)


@pytest.mark.parametrize("way", ["new_group", "set_timeout", "call", "future"])
def test_a_timeout_names_the_straggler(gloo, rank, size, several, way):
    group = dist.new_group(timeout=SHORT if way in ("new_group", "future") else None)
    if way == "set_timeout":
        dist.set_timeout(SHORT, group)
    dist.barrier(gloo)
    start = time.monotonic()
    if rank != size - 1:
        with pytest.raises(RuntimeError, match=f"barrier.*timed out.*rank {size - 1}"):
            work = dist.barrier(group, way == "future", timeout=SHORT if way == "call" else None)
            work.get_future().wait()
        assert 0.5 < time.monotonic() - start < 20
    dist.barrier(gloo)


def test_a_timeout_can_be_raised(rank, several):
    group = dist.new_group(timeout=timedelta(seconds=0.1))
    dist.set_timeout(timedelta(days=400_000), group)
    time.sleep(0.4 * (rank == 0))
    dist.barrier(group)


def test_errors_in_a_subgroup_give_the_global_ranks(gloo, rank, size, several):
    group = dist.new_group([size - 1, 0], SHORT, sort_ranks=False)
    if rank == 0:
        with pytest.raises(RuntimeError, match=f"rank 0.*global ranks are {size - 1}, 0"):
            dist.barrier(group)
    dist.barrier(gloo)


def test_abort_ends_pending_calls(rank, group):
    if rank == 0:
        works = [dist.barrier(group, async_op=True), dist.irecv(ones(1), 1, group)]
        group.abort()
        for work in works:
            with pytest.raises(dist.DistBackendError, match="rank 0 aborted"):
                work.wait()


@pytest.mark.parametrize("name_all", [False, True])
def test_monitored_barrier(gloo, rank, size, group, name_all):
    dist.monitored_barrier(group)
    if rank == 0:
        with pytest.raises(RuntimeError, match=f"Rank{'s' * name_all} {size - 1} failed to pass"):
            dist.monitored_barrier(group, SHORT, name_all)
    if rank == size - 1:
        dist.barrier(gloo)
    if rank != 0:
        with pytest.raises(RuntimeError, match=f"rank {size - 1} came too late"):
            dist.monitored_barrier(group, SHORT, name_all)
    if rank != size - 1:
        dist.barrier(gloo)
