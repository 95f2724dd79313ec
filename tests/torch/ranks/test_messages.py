"""Send and receive."""

import random
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist

pytestmark = pytest.mark.usefixtures("several")


@pytest.mark.parametrize("length", [0, 1, 1000, 3_000_001])
def test_all_send_at_once(rank, size, length):
    before, after = (rank - 1) % size, (rank + 1) % size
    out = torch.empty(length)
    operations = [dist.P2POp(dist.isend, torch.arange(length) + float(rank), after),
                  dist.P2POp(dist.irecv, out, before)]
    for work in dist.batch_isend_irecv(operations):
        work.wait()
    assert torch.equal(out, torch.arange(length) + float(before))


@pytest.mark.parametrize("seed", range(4))
def test_messages_match_by_tag_and_then_in_order(rank, size, seed):
    def messages(sender, receiver):
        draw = random.Random(f"{seed} {sender} {receiver}")
        return [(draw.randrange(4), torch.full((draw.choice([1, 300, 70_000]),), draw.random()))
                for _ in range(12)]

    peers = [peer for peer in range(size) if peer != rank]
    sends = [dist.isend(data, peer, tag=tag)
             for peer in peers for tag, data in messages(rank, peer)]
    receives = []
    for peer in peers:
        for tag, wanted in sorted(messages(peer, rank), key=lambda message: -message[0]):
            out = torch.empty_like(wanted)
            receives.append((dist.irecv(out, peer, tag=tag), out, wanted))
            if seed % 2:
                receives[-1][0].wait()
        dist.all_reduce(torch.ones(1))
    for work, out, wanted in reversed(receives):
        work.wait()
        assert torch.equal(out, wanted)
    for work in sends:
        work.wait()


def test_any_source(rank, size):
    for _ in range(3):
        if rank == 0:
            out = torch.empty(2)
            heard = {dist.recv(out): out.tolist() for _ in range(1, size)}
            assert heard == {peer: [peer, peer] for peer in range(1, size)}
        else:
            dist.send(torch.full((2,), float(rank)), 0)
        dist.barrier()


def test_tensors_that_are_not_contiguous(rank):
    table = torch.arange(12).view(3, 4) * (rank == 0)
    if rank == 0:
        dist.send(table[:, 1], 1)
    elif rank == 1:
        dist.recv(table[:, 2], 0)
        assert table.tolist() == [[0, 0, 1, 0], [0, 0, 5, 0], [0, 0, 9, 0]]


def test_objects(rank):
    if rank == 0:
        dist.send_object_list(["text", {1: 2}], 1)
    elif rank == 1:
        assert dist.recv_object_list(found := [None, None], 0) == 0
        assert found == ["text", {1: 2}]


def test_groups_keep_their_messages_apart(rank, group):
    if rank == 0:
        for work in [dist.isend(torch.tensor(1), 1), dist.isend(torch.tensor(2), 1, group)]:
            work.wait()
    elif rank == 1:
        dist.recv(second := torch.tensor(0), 0, group)
        dist.recv(first := torch.tensor(0), 0)
        assert (first, second) == (1, 2)


def test_a_posted_receive_outlasts_the_timeout(gloo, rank, group):
    dist.set_timeout(timedelta(seconds=0.1), group)
    if rank == 1:
        work = dist.irecv(out := torch.zeros(1), 0, group)
        with pytest.raises(RuntimeError, match="recv from rank 0 .* still running"):
            work.wait(timedelta(seconds=0.01))
        time.sleep(0.3)
    dist.barrier(gloo)
    if rank == 0:
        dist.isend(torch.ones(1), 1, group).wait(timedelta(seconds=60))
    elif rank == 1:
        work.wait(timedelta(seconds=60))
        assert out == 1


@pytest.mark.parametrize("length", [3, 5])
def test_wrong_size(rank, length):
    if rank == 0:
        dist.send(torch.ones(4), 1)
    elif rank == 1:
        with pytest.raises(RuntimeError, match=f"rank 0 sent 16 bytes .* has {4 * length}"):
            dist.recv(out := torch.zeros(length), 0)
        assert not out.any()


def test_nobody_sends(rank, group):
    dist.set_timeout(timedelta(seconds=0.2), group)
    if rank == 0:
        with pytest.raises(dist.DistBackendError, match="recv from rank 1 timed out after 0.2 s"):
            dist.recv(torch.zeros(1), 1, group)
