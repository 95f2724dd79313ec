! Fortran's own types and sentinels, through the old and the new bindings.
module checks
  implicit none
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop 'wrong result of '//what
  end subroutine
end module

subroutine blocking_calls(rank, ranks)
  use checks
  use mpi
  use, intrinsic :: iso_fortran_env, only: int64
  implicit none
  integer, intent(in) :: rank, ranks
  integer :: total, count, error, i, counts(ranks)
  integer(int64) :: large
  real :: lowest
  double precision :: pair(2)
  complex(kind(1d0)) :: z
  logical :: flags(2)
  character(5) :: word

  total = ranks*(ranks + 1)/2
  call MPI_Allreduce(rank + 1, count, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call check(count == total, 'an integer sum')
  large = (rank + 1)*2_int64**40
  call MPI_Allreduce(MPI_IN_PLACE, large, 1, MPI_INTEGER8, MPI_SUM, MPI_COMM_WORLD, error)
  call check(large == total*2_int64**40, 'an integer*8 sum')
  call MPI_Allreduce(-real(rank), lowest, 1, MPI_REAL, MPI_MIN, MPI_COMM_WORLD, error)
  call check(nint(lowest) == 1 - ranks, 'a real minimum')
  z = cmplx(rank + 1, -1, kind(z))
  call MPI_Allreduce(MPI_IN_PLACE, z, 1, MPI_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD, error)
  call check(nint(z%re) == total .and. nint(z%im) == -ranks, 'a complex sum')
  flags = [.true., rank /= 1]
  call MPI_Allreduce(MPI_IN_PLACE, flags, 2, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, error)
  call check(flags(1) .and. .not. flags(2), 'a logical and')
  pair = [min(rank, 1), rank]
  call MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, MPI_COMM_WORLD, &
                     error)
  call check(all(nint(pair) == 1), 'a maximum with its place')

  word = merge('right', 'wrong', rank == 1)
  call MPI_Bcast(word, len(word), MPI_CHARACTER, 1, MPI_COMM_WORLD, error)
  call check(word == 'right', 'a broadcast')
  counts(rank + 1) = rank
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, counts, 1, MPI_INTEGER, MPI_COMM_WORLD, &
                     error)
  call check(all(counts == [(i, i=0, ranks - 1)]), 'an allgather in place')
end subroutine

program fortran
  use checks
  use mpi_f08
  use mpi_f08_ext
  implicit none
  integer :: rank, ranks, round
  double precision, asynchronous :: mine, total
  type(MPI_Request) :: request

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call blocking_calls(rank, ranks)

  mine = 2
  call MPI_Iscan(mine, total, 1, MPI_DOUBLE_PRECISION, MPI_PROD, MPI_COMM_WORLD, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(nint(total) == 2**(rank + 1), 'a nonblocking scan')

  call MPIX_Reduce_init(mine, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 1, MPI_COMM_WORLD, &
                        MPI_INFO_NULL, request)
  do round = 1, 3
    mine = round
    call MPI_Start(request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(rank /= 1 .or. nint(total) == round*ranks, 'a persistent reduce')
  end do
  call MPI_Request_free(request)
  call MPI_Finalize()
end program
