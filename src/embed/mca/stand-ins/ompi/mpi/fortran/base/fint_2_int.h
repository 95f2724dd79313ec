/* Open MPI does not install this header, which its ompi/op/op.h includes. */
#define OMPI_INT_2_FINT(value) (value)
