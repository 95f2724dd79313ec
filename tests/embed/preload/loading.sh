# shellcheck shell=bash disable=SC2154
# Sourced by check: how the library is loaded, and how it lives beside other libraries.

# build_sum OUTPUT FLAG...
build_sum() {
  local flags
  needs cc
  read -ra flags < <(pkg-config --cflags --libs "${abi/openmpi/ompi-c}")
  cc -D_GNU_SOURCE "-I$here" -o "$1" "$here/preload/sum.c" -Wl,--as-needed "${@:2}" "${flags[@]}" -lm
}

served_both_sums() { says '^strata: allreduce served=2 fallback=0'; }

test_tools() {
  build_sum program
  build_sum tool.so -DTOOL -shared -fPIC
  for order in "$PWD/tool.so:$library" "$library:$PWD/tool.so"; do
    job env "LD_PRELOAD=$order" ./program
    served_both_sums
    says '^the tool saw 1 init, 1 sum and 1 wait'
  done
}

# The MPI is loaded privately, under a name of its own, as a Python wheel's is.
test_renamed_mpi() {
  needs cc
  sed 's/libmpich\.so\.12/libown-1.so.12/g' "$(cc -print-file-name=libmpich.so.12)" >libown-1.so.12
  build_sum loader -DLOADER
  build_sum plug-in.so -DPLUG_IN -shared -fPIC libown-1.so.12 "-Wl,-rpath,$PWD"
  job "$strata_exec" ./loader ./plug-in.so
  served_both_sums
}

# In Open MPI 6, libmpi has the MPI functions, and a library that it needs has all else.
test_split_mpi() {
  local flags
  needs cc
  read -ra flags < <(pkg-config --libs ompi-c)
  cc -shared -fPIC -o libfront.so "$here/preload/front.c" -D_GNU_SOURCE -Wl,--no-as-needed "${flags[@]}"
  build_sum program -Wl,--no-as-needed libfront.so "-Wl,-rpath,$PWD"
  job "$strata_exec" ./program
  served_both_sums
}

test_sanitized_program() {
  unset ASAN_OPTIONS
  export LSAN_OPTIONS=detect_leaks=0
  build_sum program -fsanitize=address
  preloaded ./program
  served_both_sums
  build_sum program -fsanitize=address -rdynamic -DOWN_ASAN_OPTIONS
  job "$strata_exec" ./program
  served_both_sums
}

test_float_traps() {
  build_sum program
  TRAPS=1 preloaded ./program
  served_both_sums
}

# The arguments are the ranks that go without, one job each.
test_missing_preload() {
  for absent in "$@"; do
    # shellcheck disable=SC2016
    job bash -c '((${PMIX_RANK:-$PMI_RANK} == $0)) || export "LD_PRELOAD=$1"; exec "${@:2}"' \
      "$absent" "$library" "$scenarios" ring
    says_once '^strata: '
    says "^strata: leaving all collectives to the host: rank $absent has no Strata"
  done
}

# A rank that starts late must not be taken for one that is missing.
test_late_start() {
  # shellcheck disable=SC2016
  job bash -c '((${PMIX_RANK:-$PMI_RANK} == $0)) && sleep 2; exec "$@"' $((hosts - 1)) \
    "${under_strata[@]}" ring
  served allreduce
}

# Without a fence in MPI_Init the keys prove nothing, so only the time limit can tell.
test_missing_without_keys() {
  export OMPI_MCA_pmix_base_async_modex=1 OMPI_MCA_pmix_base_collect_data=0
  preloaded "$scenarios" ring
  served allreduce
  STRATA_TIMEOUT=1s attempt env "LD_PRELOAD=$library" "${on_rank_1[@]}" LD_PRELOAD= "$scenarios" sums
  ((status != 0)) || fail "the job went on"
  says '^strata: ending the job: .* some rank has not started Strata'
}

# as_if_bare SCENARIO OPTION...: the lines that start with "has" are those of a bare run.
as_if_bare() {
  unset STRATA_STATS
  job env LD_PRELOAD= STRATA_SERVE=all bash -c 'exec "$@"' - "$scenarios" "$1"
  grep '^has ' log | sort >bare
  job "$strata_exec" "${@:2}" "$scenarios" "$1"
  grep '^has ' log | sort | diff bare - || fail "the program can see Strata"
  never_says '^strata: '
}

test_invisible() {
  needs true
  as_if_bare surroundings --serve all
  as_if_bare resources --serve none
}

test_no_mpi() {
  needs nm
  [[ $(LD_BIND_NOW=1 LD_PRELOAD=$library sh -c 'echo hello' 2>&1) == hello ]] ||
    fail "a program without MPI is disturbed"
  nm -D --defined-only "$library" >log
  says ' T MPI_Allreduce$'
  says ' T PMPI_Ineighbor_alltoallw_c$'
  ! grep -Ev ' T (P?MPIX?_.*|PMIx_Commit|__asan_default_options)$' log ||
    fail "the library exports too much"
  ldd "$library" >log
  never_says 'libmpi|libpmix|libfabric|libhwloc'

  # A serial stand-in for MPI has no PMPI_ names.
  echo 'int MPI_Init(void *argc, void *argv) { return 42; }' | cc -shared -fPIC -xc - -o libserial.so
  echo 'int MPI_Init(void *, void *); int main(void) { return MPI_Init(0, 0) != 42; }' |
    cc -xc - -xnone ./libserial.so -o serial
  LD_PRELOAD=$library ./serial 2>log || fail "a stand-in for MPI is not called"
  never_says .
}

# Each name of version 1.0 serves either ABI.
test_old_names() {
  library=$build/src/embed/libstrata-$other_abi.so
  [[ -f $library ]] || skip "no library for $other_abi"
  preloaded "$scenarios" sums
  served allreduce
}

refuses() {
  ! "$strata_exec" "${@:2}" 2>log || fail "bad usage is accepted: ${*:2}"
  says "^strata-exec: $1"
}

test_exec() {
  "$strata_exec" --help >log
  says '^Usage: '
  "$strata_exec" --version >log
  says '^strata-exec [0-9]+\.[0-9]+\.[0-9]+$'
  [[ $("$strata_exec" --print "$scenarios") == "$library" ]] || fail "the wrong library"
  [[ $("$strata_exec" --mpi="$abi" --print) == */libstrata-$abi.so ]] || fail "--mpi is not obeyed"
  refuses "--mpi takes openmpi or mpich, not 'lam'" --mpi lam true
  refuses "--stats= takes table or json, not 'xml'" --stats=xml true
  refuses '--serve takes' --serve
  refuses 'no program'
  refuses './absent is not a program' ./absent

  mkdir 'a place' a:b
  cp "$strata_exec" "$library" a:b
  ! a:b/strata-exec true 2>log || fail "a path with a colon is accepted"
  says 'cannot take the path .*a:b'
  cp "$strata_exec" "$library" 'a place'
  STRATA_STATS=0 job 'a place/strata-exec' --stats --serve 'all but scan' "$scenarios" sums
  served allreduce
  says '^strata: scan served=0 fallback=7'
  job "$strata_exec" --verify --stats=json --stats-file stats.json "$scenarios" sums
  says '^strata: verify: 28 calls on 2 ranks .* 28 identical'
  grep -q '"allreduce"' stats.json || fail "no statistics were written"
}
