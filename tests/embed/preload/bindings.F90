! Collectives through mpif.h (-DMPIF), the mpi module (-DMPI) or mpi_f08 (-DF08), on six ranks.
! With the argument "mixed" it makes only the calls of sum.c, for a job that has both.
! -DEXTENSIONS is for Open MPI 4, whose persistent calls start with MPIX_.
#ifdef F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

#ifdef EXTENSIONS
#define ALLTOALLW_INIT MPIX_Alltoallw_init
#else
#define ALLTOALLW_INIT MPI_Alltoallw_init
#endif

module calls
#if defined(F08)
  use mpi_f08
#ifdef EXTENSIONS
  use mpi_f08_ext
#endif
#elif defined(MPI)
  use mpi
#endif
  use, intrinsic :: iso_fortran_env, only: real128
  implicit none
#ifdef MPIF
  include 'mpif.h'
#endif
  integer :: rank, ranks, error
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop 'FAILED: '//what
  end subroutine

  subroutine same_calls_as_c()
    HANDLE(MPI_Comm) :: copy
    HANDLE(MPI_Request) :: request
    double precision, asynchronous :: mine, sums(2)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
    mine = rank + 1
    call MPI_Allreduce(mine, sums(1), 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    call MPI_Iallreduce(mine, sums(2), 1, MPI_DOUBLE_PRECISION, MPI_SUM, copy, request, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call check(all(nint(sums) == ranks*(ranks + 1)/2), 'the sums')
    call MPI_Comm_free(copy, error)
  end subroutine

  subroutine reductions()
    real(real128), parameter :: step = 2.0_real128**(-100)
    real(real128) :: quad, quads(2)
    complex(real128) :: z
    logical :: flags(3)
    integer :: best(2)
    quad = 1 + (rank + 1)*step
    call MPI_Allreduce(quad, quads(1), 1, MPI_REAL16, MPI_SUM, MPI_COMM_WORLD, error)
    call MPI_Allreduce(quad, quads(2), 1, MPI_REAL16, MPI_MAX, MPI_COMM_WORLD, error)
    call check(all(quads == [6 + 21*step, 1 + 6*step]), 'quadruple precision')
    z = cmplx(quad, -quad, real128)
    call MPI_Allreduce(MPI_IN_PLACE, z, 1, MPI_COMPLEX32, MPI_SUM, MPI_COMM_WORLD, error)
    call check(z == cmplx(quads(1), -quads(1), real128), 'a complex sum')

    flags = [.true., rank /= 1, .false.]
    call MPI_Allreduce(MPI_IN_PLACE, flags, 3, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, error)
    call check(all(transfer(flags, [0]) == transfer([.true., .false., .false.], [0])), 'an and')
    best = [min(rank, 2), rank]
    call MPI_Allreduce(MPI_IN_PLACE, best, 1, MPI_2INTEGER, MPI_MAXLOC, MPI_COMM_WORLD, error)
    call check(all(best == 2), 'a maximum with its place')
  end subroutine

  subroutine addresses_and_sections()
    HANDLE(MPI_Datatype) :: absolute
    integer(MPI_ADDRESS_KIND) :: address(1)
    integer, volatile :: word
    integer :: table(3, 6), i
    word = merge(42, 0, rank == 1)
    call MPI_Get_address(word, address(1), error)
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, error)
    call MPI_Type_commit(absolute, error)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, MPI_COMM_WORLD, error)
    call check(word == 42, 'a broadcast at MPI_BOTTOM')
    call MPI_Type_free(absolute, error)

    table = rank
    call MPI_Bcast(table(2, :), 6, MPI_INTEGER, 5, MPI_COMM_WORLD, error)
    call check(all(table(2, :) == 5) .and. all(table(1:3:2, :) == rank), 'a broadcast of a row')
    table(:, rank + 1) = rank
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, table, 3, MPI_INTEGER, MPI_COMM_WORLD, &
                       error)
    call check(all(table(3, :) == [(i, i=0, 5)]), 'an allgather in place')
  end subroutine

  subroutine requests()
    HANDLE(MPI_Request) :: both(2)
    HANDLE(MPI_Datatype) :: types(6)
    integer, asynchronous :: mine(6), got(6), total
    integer :: ones(6), places(6), round, which, i
    types = MPI_INTEGER
    ones = 1
    places = [(storage_size(total)/8*i, i=0, 5)]
    call ALLTOALLW_INIT(mine, ones, places, types, got, ones, places, types, MPI_COMM_WORLD, &
                        MPI_INFO_NULL, both(1), error)
    do round = 1, 3
      mine = [(100*round + 10*rank + i, i=0, 5)]
      call MPI_Start(both(1), error)
      call MPI_Iscan(round, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, both(2), error)
      if (round > 1) call MPI_Waitany(2, both, which, MPI_STATUS_IGNORE, error)
      call MPI_Waitall(2, both, MPI_STATUSES_IGNORE, error)
      call check(all(got == [(100*round + 10*i + rank, i=0, 5)]), 'a persistent alltoallw')
      call check(total == round*(rank + 1) .and. both(2) == MPI_REQUEST_NULL, 'a nonblocking scan')
    end do
    call MPI_Request_free(both(1), error)
  end subroutine
end module

program bindings
  use calls
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call same_calls_as_c()
  if (command_argument_count() == 0) then
    call reductions()
    call addresses_and_sections()
    call requests()
  end if
  call MPI_Finalize(error)
end program
