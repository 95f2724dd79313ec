"""Making and destroying groups."""

import os

import pytest
import torch
import torch.distributed as dist
from torch.distributed import checkpoint
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor


def members_of(group):
    found = torch.empty(group.size(), dtype=torch.int64)
    group.all_gather_single(found, torch.tensor([dist.get_rank()])).wait()
    return found.tolist()


def test_overlapping_groups(rank, size):
    lists = [list(range(first, size, step)) for step in (1, 2) for first in range(size)] * 2
    groups = [dist.new_group(ranks) for ranks in lists]
    for ranks, group in zip(lists, groups):
        if rank in ranks:
            assert members_of(group) == ranks
            dist.destroy_process_group(group)


def test_ranks_in_another_order(size):
    backwards = list(reversed(range(size)))
    assert members_of(dist.new_group(backwards, sort_ranks=False)) == backwards


def test_split(rank, size):
    mine = list(range(rank % 2, size, 2))
    assert members_of(dist.group.WORLD.split_group(mine, group_name=f"half{rank % 2}")) == mine


def test_a_mesh_shards_and_checkpoints_a_tensor(size, tmp_path):
    mesh = init_device_mesh("cpu", (1, size), mesh_dim_names=("outer", "inner"))["inner"]
    assert dist.get_backend(mesh.get_group()) == "strata"
    whole = torch.arange(35.0).view(5, 7)
    rows = distribute_tensor(whole, mesh, [Shard(0)])
    assert torch.equal((rows.t() @ rows).full_tensor(), whole.t() @ whole)

    dist.broadcast_object_list(folder := [tmp_path], 0)
    checkpoint.save({"table": rows}, checkpoint_id=folder[0])
    columns = distribute_tensor(torch.zeros_like(whole), mesh, [Shard(1)])
    checkpoint.load({"table": columns}, checkpoint_id=folder[0])
    assert torch.equal(columns.full_tensor(), whole)


@pytest.mark.parametrize("backend", ["cpu:strata", "cpu:strata,cuda:gloo"])
def test_a_backend_for_each_device(size, backend):
    group = dist.new_group(backend=backend)
    assert group._get_backend(torch.device("cpu")).name() == "strata"
    assert members_of(group) == list(range(size))


def test_destroying_completes_pending_calls(size):
    group = dist.new_group()
    work = dist.all_reduce(data := torch.ones(500_000), group=group, async_op=True)
    dist.destroy_process_group(group)
    assert work.is_completed() and data.eq(size).all()
    with pytest.raises(RuntimeError, match="has been destroyed"):
        group.allreduce([data])


def test_groups_leave_nothing_behind(rank, size):
    def held():
        with open("/proc/self/maps") as maps:
            return len(os.listdir("/proc/self/fd")), sum("memfd" in line for line in maps)

    def use_groups(count):
        for _ in range(count):
            group = dist.new_group()
            if rank == 0 and size > 1:
                dist.send(torch.ones(1), 1, group)
            elif rank == 1:
                dist.recv(torch.ones(1), 0, group)
            dist.barrier(group)
            dist.destroy_process_group(group)

    use_groups(5)
    descriptors, mappings = held()
    use_groups(200)
    assert held()[0] <= descriptors and held()[1] <= mappings + 2


def test_a_child_of_fork_is_refused():
    child = os.fork()
    if child == 0:
        try:
            dist.barrier()
        except RuntimeError as error:
            dist.group.WORLD.shutdown()
            os._exit(0 if "child of fork" in str(error) else 1)
        os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    dist.barrier()
