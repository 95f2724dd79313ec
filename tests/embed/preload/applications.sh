# shellcheck shell=bash disable=SC2154
# Sourced by check: real programs under the preload library.

test_mpi4py() {
  needs /usr/bin/python3
  /usr/bin/python3 -c 'import mpi4py' || skip "no python3-mpi4py"
  job "$strata_exec" /usr/bin/python3 "$here/preload/collectives.py"
  served allreduce broadcast allgatherv alltoallv scatterv gatherv scan
}

# The example input has a grid of 2 x 2.
test_hpcc() {
  needs hpcc
  needs /usr/share/doc/hpcc/examples/_hpccinf.txt
  sed 's/^1000 \( *Ns\)/240  \1/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
  OPENBLAS_NUM_THREADS=1 job "$strata_exec" hpcc
  served allreduce broadcast barrier alltoall
  cp hpccoutf.txt log
  says '^Success=1$'
  says '^MPIRandomAccess_ErrorsFraction=0$'
  says '^MPIFFT_maxErr=[0-9.]+e-1[0-9]$'
  never_says 'FAILED|[1-9][0-9]* tests completed and failed'
}

test_lammps() {
  local melt=/usr/share/lammps/examples/melt/in.melt
  needs lmp
  needs $melt
  export OMP_NUM_THREADS=1
  thermodynamics() { sed -n '/^ *Step /,/^Loop time/p' log | grep -E '^ *[0-9]+ '; }
  job lmp -in $melt -log none
  thermodynamics >expected
  (($(wc -l <expected) == 6)) || fail "no thermodynamics in the output"
  job "$strata_exec" lmp -in $melt -log none
  served allreduce broadcast
  thermodynamics | diff expected - || fail "the thermodynamics differ"
}

test_imb() {
  local imb
  imb=$("$here/../../scripts/peers" --prefix impi)/bin/IMB-MPI1
  needs "$imb"
  job "$strata_exec" "$imb" -iter 3 -msglog 2:14 -npmin "$((hosts))" "$@"
  says 'All processes entering MPI_Finalize'
  served barrier broadcast gather{,v} scatter{,v} allgather{,v} alltoall{,v} {,all}reduce \
    reduce_scatter{,v}
}
