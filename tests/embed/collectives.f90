! Collectives through the Fortran bindings, with their own MPI_IN_PLACE and types.
program collectives
  use mpi
  implicit none
  integer :: rank, ranks, error, i, total, best(2)
  integer :: half
  integer, allocatable :: everyone(:)
  double precision :: value
  logical :: all_even

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)

  value = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  if (nint(value) /= ranks*(ranks + 1)/2) error stop 'sum'

  best = [rank, rank]
  call MPI_Allreduce(MPI_IN_PLACE, best, 1, MPI_2INTEGER, MPI_MAXLOC, MPI_COMM_WORLD, error)
  if (any(best /= ranks - 1)) error stop 'maxloc'

  all_even = mod(rank, 2) == 0
  call MPI_Allreduce(MPI_IN_PLACE, all_even, 1, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, error)
  if (all_even .neqv. ranks == 1) error stop 'land'

  allocate (everyone(ranks))
  call MPI_Allgather(rank, 1, MPI_INTEGER, everyone, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
  if (any(everyone /= [(i, i=0, ranks - 1)])) error stop 'allgather'

  call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), 0, half, error)
  do i = 1, 10
    total = 1
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, half, error)
    if (total /= (ranks + 1 - mod(rank, 2))/2) error stop 'split'
  end do
  call MPI_Comm_free(half, error)
  call MPI_Finalize(error)
end program
