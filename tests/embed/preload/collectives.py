"""Collectives through mpi4py, which loads MPI late and asks for MPI_THREAD_MULTIPLE."""
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, ranks = world.Get_rank(), world.Get_size()

values = array("d", [rank + 1.0] * 1000)
world.Allreduce(MPI.IN_PLACE, values)
assert set(values) == {ranks * (ranks + 1) / 2}

assert world.bcast({"from": rank}, root=ranks - 1) == {"from": ranks - 1}
assert world.allgather("x" * rank) == ["x" * r for r in range(ranks)]
assert world.alltoall([(rank, r) for r in range(ranks)]) == [(r, rank) for r in range(ranks)]
assert world.scatter(list(range(ranks)) if rank == 0 else None) == rank
assert world.gather(rank) == (list(range(ranks)) if rank == 0 else None)

backwards = world.Split(0, -rank)
for _ in range(10):
    total = array("i", [0])
    backwards.Scan(array("i", [1]), total)
    assert total[0] == ranks - rank
backwards.Free()
