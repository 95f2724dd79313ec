"""Work objects, futures and threads."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional


def compute_until(done):
    """Runs Python, and makes no call that could move a collective along."""
    deadline = time.monotonic() + 60
    while not done():
        assert time.monotonic() < deadline


def test_work_completes_while_python_computes(size):
    data = torch.ones(2_000_000)
    work = dist.all_reduce(data, async_op=True)
    compute_until(work.is_completed)
    assert data.eq(size).all() and work.result()[0] is data


def test_callbacks_run_while_python_computes(size):
    seen = []
    future = dist.all_reduce(torch.ones(500_000), async_op=True).get_future()
    future.then(lambda done: seen.append(done.value()[0][-1].item()))
    compute_until(lambda: seen)
    assert seen == [size]


def test_posting_does_not_wait_for_peers(gloo, rank, size, several):
    if rank != 0:
        dist.barrier(gloo)
    work = dist.all_reduce(data := torch.ones(3), async_op=True)
    future = work.get_future()
    if rank == 0:
        assert not work.is_completed() and not future.done()
        dist.barrier(gloo)
    assert work.wait() and future.done() and data.eq(size).all()


def test_a_callback_may_wait_for_another_collective(size):
    def again(done):
        return dist.all_reduce(done.value()[0], async_op=True).get_future().wait()

    future = dist.all_reduce(torch.ones(200_000), async_op=True).get_future()
    assert future.then(again).then(again).wait()[0].eq(size**3).all()


def test_many_calls_at_once_keep_their_order(size):
    data = [torch.full((1 + i % 7 * 900,), float(i)) for i in range(500)]
    works = [dist.all_reduce(tensor, async_op=True) for tensor in data]
    futures = [work.get_future().then(lambda done: done.value()[0][0]) for work in works[::3]]
    dist.barrier()
    assert all(tensor.eq(i * size).all() for i, tensor in enumerate(data))
    assert torch.futures.wait_all(futures) == [i * size for i in range(0, 500, 3)]
    assert all(work.wait() for work in reversed(works))


def test_dropped_work_keeps_its_tensors(rank, size):
    outs = [torch.empty(size, 50_000) for _ in range(10)]
    for i, out in enumerate(outs):
        dist.all_gather_single(out, torch.full((50_000,), float(i + rank)), async_op=True)
    dist.barrier()
    assert [out[:, -1].tolist() for out in outs] == [list(range(i, i + size)) for i in range(10)]


@pytest.mark.parametrize("async_op", [False, True])
def test_other_threads_run_during_a_wait(gloo, rank, async_op, several):
    """The others come only when a second thread of rank 0 lets them."""
    helper = threading.Timer(0.1, dist.barrier, [gloo])
    helper.start()
    if rank != 0:
        helper.join()
    work = dist.barrier(async_op=async_op)
    assert work is None or work.wait()
    helper.join()


def test_a_group_for_each_thread(size):
    def sums(group):
        for i in range(100):
            dist.all_reduce(data := torch.full((1 + i * 97,), i), group=group)
            assert data.eq(i * size).all()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(sums, [dist.new_group() for _ in range(3)]))


def test_functional_collectives(rank, size):
    world = dist.group.WORLD
    gathered = functional.all_gather_single(torch.tensor([float(rank)]), 0, world)
    assert functional.all_reduce(gathered, "avg", world).tolist() == list(range(size))


def test_the_profiler_sees_calls():
    with torch.autograd.profiler.profile(record_shapes=True) as profile:
        dist.all_reduce(torch.ones(2, 3))
    events = [event for event in profile.function_events if event.name == "strata:all_reduce"]
    assert [event.input_shapes for event in events] == [[[2, 3]]]
