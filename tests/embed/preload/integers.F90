! Built with -fdefault-integer-8, on six ranks. MPI's own arguments have four bytes and the data is
! MPI_INTEGER8, or with -DILP64 they have eight and it is MPI_INTEGER, as in Intel's libmpi_ilp64.
program integers
  implicit none
  include 'mpif.h'
#ifdef ILP64
  integer, parameter :: k = 8, type = MPI_INTEGER
#else
  integer, parameter :: k = 4
  integer(k), parameter :: type = MPI_INTEGER8
#endif
  integer(k), parameter :: world = MPI_COMM_WORLD, op = MPI_SUM
  integer(k) :: rank, error, counts(6), places(6)
  integer :: mine(6), total, everyone(21), r, i

  call MPI_Init(error)
  call MPI_Comm_rank(world, rank, error)
  mine = 2**32 + rank
  call MPI_Allreduce(mine, total, 1_k, type, op, world, error)
  if (total /= 6*2**32 + 15) error stop 'FAILED: the sum'
  counts = [(r + 1, r=0, 5)]
  places = [(r*(r + 1)/2, r=0, 5)]
  call MPI_Allgatherv(mine, rank + 1_k, type, everyone, counts, places, type, world, error)
  if (any(everyone /= [((2**32 + r, i=0, r), r=0, 5)])) error stop 'FAILED: the blocks'
  call MPI_Finalize(error)
end program
