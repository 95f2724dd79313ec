"""Models train to the same losses as with Gloo."""

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def ddp(model, group):
    return DistributedDataParallel(model, process_group=group, bucket_cap_mb=0.01)


def ddp_with_unused_parameters(model, group):
    model.unused = nn.Parameter(torch.ones(3))
    return DistributedDataParallel(model, process_group=group, find_unused_parameters=True)


def ddp_with_sparse_gradients(model, group):
    model[0].sparse = True
    return ddp(model, group)


def ddp_with_a_hook(model, group):
    model = ddp(model, group)
    model.register_comm_hook(group, default_hooks.allreduce_hook)
    return model


def ddp_with_power_sgd(model, group):
    model = DistributedDataParallel(model, process_group=group)
    state = powerSGD_hook.PowerSGDState(group, start_powerSGD_iter=2)
    model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
    return model


def zero(model, group):
    return ddp(model, group)


def fsdp1(model, group):
    return FullyShardedDataParallel(model, group, device_id=torch.device("cpu"))


def fsdp2(model, group):
    mesh = DeviceMesh.from_group(group, "cpu")
    fully_shard(model[2], mesh=mesh)
    return fully_shard(model, mesh=mesh)


def train(wrap, group):
    torch.manual_seed(0)
    words = torch.randint(50, (64 * group.size(), 4))
    data = TensorDataset(words, words[:, :1] / 50)
    batches = DataLoader(data, 8, sampler=DistributedSampler(data), num_workers=2,
                         multiprocessing_context="fork")
    layers = nn.Embedding(50, 16), nn.Flatten(), nn.Linear(64, 129), nn.Tanh(), nn.Linear(129, 1)
    model = wrap(nn.Sequential(*layers), group)
    if wrap is zero:
        optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, group, lr=0.02)
    else:
        optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
    losses = []
    for _ in range(2):
        for given, wanted in batches:
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(given), wanted)
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
    return torch.stack(losses)


@pytest.mark.parametrize("wrap", [ddp, ddp_with_unused_parameters, ddp_with_sparse_gradients,
                                  ddp_with_a_hook, ddp_with_power_sgd, zero, fsdp1, fsdp2])
def test_same_losses(gloo, wrap):
    losses = train(wrap, dist.group.WORLD)
    torch.testing.assert_close(losses, train(wrap, gloo), rtol=1e-4, atol=1e-6)
    assert losses[8:].mean() < losses[:8].mean()
