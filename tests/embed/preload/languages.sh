# shellcheck shell=bash disable=SC2154
# Sourced by check: Fortran's bindings, and the standard ABI.

# fortran OUTPUT SOURCE FLAG...: Intel's package has no headers, and takes MPICH's.
fortran() {
  local compiler=("mpif90.$abi")
  [[ $mpi == ompi4 ]] && compiler+=(-DEXTENSIONS)
  [[ $mpi == ompi5 ]] && compiler=(gfortran "-I$peer/include" "-I$peer/lib" "-L$peer/lib"
    "-Wl,-rpath-link,$peer/lib,--no-as-needed" -lmpi_usempif08 -lmpi_usempi_ignore_tkr -lmpi_mpifh -lmpi)
  needs "${compiler[0]}"
  "${compiler[@]}" -w -fallow-argument-mismatch -o "$1" "$here/preload/$2" "${@:3}" 2>log ||
    fail "$(<log)"
}

# The arguments are MPIF, MPI or F08.
test_fortran() {
  for binding in "$@"; do
    fortran program bindings.F90 "-D$binding"
    job "$strata_exec" ./program
    served allreduce allgather broadcast alltoallw scan
    never_says 'fallback=[1-9]'
  done
}

# One rank of each binding, and one of C.
test_mixed_languages() {
  local n=0
  build_sum program-0
  for binding in "$@"; do fortran program-$((++n)) bindings.F90 "-D$binding"; done
  # shellcheck disable=SC2016
  job "$strata_exec" bash -c 'exec ./program-${PMIX_RANK:-$PMI_RANK} mixed'
  says '^strata: allreduce served=2 fallback=0'
}

test_long_integers() {
  fortran program integers.F90 -fdefault-integer-8
  job "$strata_exec" ./program
  served allreduce allgatherv
  [[ $mpi == impi ]] || return 0
  fortran program integers.F90 -fdefault-integer-8 -DILP64 "-Wl,-rpath-link,$peer/lib" \
    "$peer/lib/libmpi_ilp64.so"
  job "$strata_exec" ./program
  served allreduce allgatherv
}

# Each constant of our header for the standard ABI must have the value in MPICH's.
check_standard_constants() {
  local name
  {
    printf '#include <mpi.h>\n#include <stdio.h>\nint main(void) {\n'
    sed -nE 's/^(#define|   ) (MPI_[A-Z0-9_]+) .*/\2/p' "$standard/mpi.h" | while read -r name; do
      printf 'printf("%s %%ld\\n", (long)%s);\n' "$name" "$name"
    done
    printf 'printf("%%zu %%zu\\n", sizeof(MPI_Status), sizeof(MPI_Count));\n}\n'
  } >constants.c
  cc "-I$standard" constants.c -o ours && cc -DMPI_ABI "-I$peer/include" constants.c -o theirs
  (($(./ours | wc -l) > 100)) || fail "too few constants were found"
  diff <(./ours) <(./theirs) || fail "our constants differ from MPICH's"
}

test_standard_abi() {
  local standard=$here/../../src/embed/preload/standard
  local compile=(cc -D_GNU_SOURCE -DMPI_ABI "-I$peer/include" "-I$here" -pthread -rdynamic)
  local link=("-L$peer/lib" "-Wl,-rpath-link,$peer/lib" -lmpi_abi -lm)
  needs "$peer/include/mpi_abi.h"
  check_standard_constants
  scenarios=$PWD/standard-scenarios differential=$PWD/standard-differential
  "${compile[@]}" '-DMORE_SCENARIOS_HEADER="preload/scenarios.h"' -o "$scenarios" \
    "$here"/{communicators,data,datatypes,errors,loose,scenarios,preload/{calls,guest,requests}}.c "${link[@]}"
  "${compile[@]}" -o "$differential" "$here"/{arena,differential,issue,moves,reductions}.c "${link[@]}"
  test_requests bad-requests
  test_legal sums # not bad-arguments, as this build of MPICH checks none
  test_differential 400
}
