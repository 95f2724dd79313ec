# shellcheck shell=bash
# What compare and traffic share.
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../scripts/common.sh"
unset OMP_NUM_THREADS OMP_THREAD_LIMIT # nproc would take them for the number of cores

usage() {
  sed -n '2,/^set /s/^# \?//p' "bench/$(basename "$0")"
  exit "$1"
}

build_layers() {
  build=$(build_folder)
  scripts/install-packages build test
  configure "$build"
  quietly meson compile -C "$build" strata-openmpi strata-mpich
}

layer_for() {
  local abi=openmpi
  [[ $1 == mpich5 || $1 == impi ]] && abi=mpich
  find "$build/src" -name "libstrata-$abi.so" | grep .
}
