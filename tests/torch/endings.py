"""The ranks' side of test_endings.py: endings.py SCENARIO STORE RANK SIZE [ARGUMENT]"""

import os
import signal
import sys
import threading
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist

scenario, store, rank, size, *arguments = sys.argv[1:]
rank, size = int(rank), int(size)


def start(backend="strata", seconds=120):
    """There is no import of strata_torch here: PyTorch finds the backend by its name."""
    dist.init_process_group(backend, "file://" + store, timedelta(seconds=seconds), size, rank)


def announce(event):
    open(f"{store}.{event}", "w").close()


def await_event(event):
    while not os.path.exists(f"{store}.{event}"):
        time.sleep(0.01)


def prepare_wait(kind):
    """Gives a call in which this rank waits for rank 1."""
    if kind == "backward":
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
        return lambda: model(torch.ones(2)).sum().backward()
    return {
        "all_reduce": lambda: dist.all_reduce(torch.ones(4)),
        "work": lambda: dist.all_reduce(torch.ones(4), async_op=True).wait(),
        "recv": lambda: dist.recv(torch.ones(4), 1),
        "send": lambda: dist.send(torch.ones(20_000_000), 1),
    }[kind]


def interrupt_soon():
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()


def death(kind):
    start()
    wait = prepare_wait(kind)
    dist.barrier()
    if rank == 1:
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(RuntimeError, match="(all_reduce|recv|send).* failed .*rank 1 .*has died"):
        wait()
    dist.destroy_process_group()


def interrupt(kind):
    start()
    wait = prepare_wait(kind)
    if rank == 0:
        interrupt_soon()
        with pytest.raises(KeyboardInterrupt):
            try:
                wait()
            finally:
                time.sleep(0.01)  # a future fails first, and then Python handles the signal
        assert signal.set_wakeup_fd(-1) == -1
        announce("interrupted")
    await_event("interrupted")


def handled_signal(kind):
    start()
    wait = prepare_wait(kind)
    if rank == 0:
        signal.signal(signal.SIGINT, lambda *_: announce("handled"))
        interrupt_soon()
    elif kind == "backward":
        time.sleep(2)
    else:
        await_event("handled")
    wait()
    await_event("handled")


def absent_at_start():
    if rank == 0:
        with pytest.raises(RuntimeError, match="start-up .* timed out .*not arrived: rank 1$"):
            start(seconds=1)


def interrupt_at_start():
    if rank == 0:
        interrupt_soon()
        with pytest.raises(KeyboardInterrupt):
            start()


def bad_setting():
    os.environ["STRATA_BANKS"] = "many" if rank == 1 else "4"
    with pytest.raises(dist.DistBackendError, match="STRATA_BANKS"):
        start()


def exception():
    """Rank 1 fails with a call pending, and must not wait for rank 0 as it exits."""
    start()
    other = dist.new_group()
    if rank == 1:
        dist.barrier(other, async_op=True)
        raise ValueError("planned")
    with pytest.raises(RuntimeError, match="all_reduce failed.*rank 1"):
        dist.all_reduce(torch.ones(1))


def early_exit(destroy):
    """What a rank has sent arrives, although the rank is gone or going."""
    start()
    time.sleep(2 * rank)
    dist.broadcast(first := torch.tensor(7 - rank), 0)
    second = torch.tensor(8 - rank)
    (dist.recv if rank else dist.send)(second, 1 - rank)
    assert (first, second) == (7, 8)
    if destroy == "destroy":
        dist.destroy_process_group()


def exit_with_work_pending():
    start()
    time.sleep(0.5 * rank)
    for _ in range(20):
        dist.all_reduce(torch.ones(100_000), async_op=True).get_future().then(lambda _: None)
    dist.irecv(torch.ones(1))


def start_again():
    """The store keeps the keys of every earlier start, one of which was cut short."""
    shared = dist.FileStore(store, size)
    if rank == 1:
        with pytest.raises(RuntimeError, match="not arrived: rank 0"):
            dist.init_process_group("strata", None, timedelta(seconds=0.1), size, rank, shared)
        dist.distributed_c10d._world.group_count = 0
        announce("failed")
    await_event("failed")
    for _ in range(3):
        dist.init_process_group("strata", store=shared, rank=rank, world_size=size)
        dist.all_reduce(data := torch.ones(1))
        assert data == size
        dist.destroy_process_group()


def beside_gloo():
    start("gloo")
    for group in [dist.new_group(backend="strata") for _ in range(2)]:
        dist.all_reduce(data := torch.ones(1), group=group)
        assert data == size


def debug_wrapper():
    dist.set_debug_level(dist.DebugLevel.DETAIL)
    start()
    dist.all_reduce(data := torch.ones(1), group=dist.new_group())
    assert data == size
    dist.destroy_process_group()


globals()[scenario](*arguments)
