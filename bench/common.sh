# shellcheck shell=bash
# What compare, traffic and everything share.
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../scripts/common.sh"
unset OMP_NUM_THREADS OMP_THREAD_LIMIT # nproc would take them for the number of cores

usage() {
  sed -n '2,/^set /s/^# \?//p' "bench/$(basename "$0")"
  exit "$1"
}

build_everything() {
  build=$(build_folder)
  scripts/install-packages build test
  configure "$build"
  quietly meson compile -C "$build"
}

layer() { echo "$build/src/embed/libstrata-mpi.so"; }
