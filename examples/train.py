"""Trains a small classifier with DistributedDataParallel over Strata.

    torchrun --nproc-per-node 2 examples/train.py [BACKEND]
"""

import sys

import strata_torch  # noqa: F401
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def spirals(points: int) -> TensorDataset:
    """Three spiral arms, and the arm of each point."""
    arm, radius = torch.randint(3, (points,)), 0.1 + torch.rand(points)
    angle = arm * 2 * torch.pi / 3 + 4 * radius + 0.2 * torch.randn(points)
    return TensorDataset(torch.stack([radius * angle.cos(), radius * angle.sin()], 1), arm)


def main(backend: str = "strata") -> None:
    dist.init_process_group(backend)
    torch.manual_seed(0)
    data = spirals(4096)
    sampler: DistributedSampler[int] = DistributedSampler(data)
    layers = nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 3)
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    for epoch in range(4):
        sampler.set_epoch(epoch)
        totals = torch.zeros(2)
        for points, arms in DataLoader(data, batch_size=64, sampler=sampler):
            scores = model(points)
            loss = nn.functional.cross_entropy(scores, arms)
            optimizer.zero_grad()
            loss.backward()  # averages the gradients over the ranks
            optimizer.step()
            totals += torch.stack([loss.detach() * len(arms), scores.argmax(1).eq(arms).sum()])
        dist.all_reduce(totals)
        mean_loss, accuracy = (totals / len(data)).tolist()
        if dist.get_rank() == 0:
            print(f"epoch {epoch + 1}: loss {mean_loss:.4f}, accuracy {accuracy:.1%}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
