# shellcheck shell=bash
# Sourced by tests of MPI jobs, which set $mpi and $hosts as for mpi-run. Enters a scratch folder.
: "${mpi:?}" "${hosts:?}"
embed_tests=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit

# Only rank 0 keeps statistics, so it takes the general path while the others take the straight one.
export STRATA_STATS=1
# An MPI library's plug-ins may load a GPU runtime.
export STRATA_IGNORE_GPU=1
# The MPI libraries leak, and a preloaded library comes before the sanitizer's.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0:verify_asan_link_order=0

skip() {
  echo "skipped: $*"
  exit 77
}

fail() {
  echo "FAILED: $*"
  exit 1
}

# For programs that are not built here, and so have no sanitizer's runtime.
needs() {
  [[ ${SANITIZED:-} ]] && skip "$1 cannot load a sanitized library"
  command -v "$1" >/dev/null || [[ -e $1 ]] || skip "no $1"
}

# Runs a job, keeping its output in `log` and its exit status in $status.
attempt() {
  status=0
  "$embed_tests/mpi-run" "$mpi" "$hosts" "$@" >log 2>&1 || status=$?
  cat log
  ((status != 77)) || exit 77
  ((status != 124)) || fail "the job hung"
  ! grep -q 'FAILED: ' log || fail "a rank's check"
}

job() {
  attempt "$@"
  ((status == 0)) || fail "the job ended with status $status"
}

# Runs an OpenSHMEM program, keeping its output in `log`, and returns its exit status.
shmem_job() {
  local place=(-n "$hosts") status=0
  # The symmetric heap's usual address lies in the sanitizer's shadow memory.
  [[ ${SANITIZED:-} ]] && export OMPI_MCA_sshmem_base_start_address=0x200000000000
  [[ $hosts == *+* ]] && place=(--hosts "$hosts")
  "$embed_tests/../support/launch" --with oshrun "${place[@]}" "$@" >log 2>&1 || status=$?
  cat log
  ((status != 77)) || exit 77
  ((status != 124)) || fail "the job hung"
  return $status
}

use_components_in() {
  local own
  command -v ompi_info >/dev/null || skip "no ompi_info (Debian's openmpi-bin)"
  own=$(env -u OMPI_MCA_mca_base_component_path ompi_info --path pkglibdir --parsable |
    sed -n '1s/.*://p')
  export OMPI_MCA_mca_base_component_path=$own:$1
}

says() { grep -Eq -- "$1" log || fail "no line matches: $1"; }
says_once() { (($(grep -Ec -- "$1" log) == 1)) || fail "not just one line matches: $1"; }
never_says() { ! grep -Eq -- "$1" log || fail "a line matches: $1"; }

served() {
  for name in "$@"; do says_once "^strata: $name served=[1-9][0-9]* fallback=[0-9]+ algorithms="; done
}
