# shellcheck shell=bash
# What the tests of installed trees share. It moves to a scratch folder outside the checkout.
set -euo pipefail
source=$(realpath "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset LD_LIBRARY_PATH

fail() {
  echo "failed: $*" >&2
  exit 1
}

need() {
  local tool
  for tool in "$@"; do
    command -v "$tool" >/dev/null || { echo "skipped: $tool is missing" && exit 77; }
  done
}

need_root() {
  unshare --mount true 2>/dev/null || { echo "skipped: this needs root" && exit 77; }
}

quietly() {
  "$@" >"$work/log" 2>&1 || { tail -n 40 "$work/log" && fail "$*"; }
}

# try_libraries LIBDIR: both offer exactly the header's functions.
try_libraries() {
  sed -nE 's/^STRATA_API .*[ *](strata_\w+)\(.*/\1/p' "$source/include/strata.h" | sort >declared
  nm -D --defined-only "$1/libstrata.so" | sed -nE 's/.* [^A] (\w+)(@@STRATA_.*)?/\1/p' | sort |
    diff declared - || fail "the shared library's symbols"
  nm -g --defined-only "$1/libstrata.a" | awk 'NF == 3 { print $3 }' | sort |
    diff declared - || fail "the static library's symbols"
  [[ $(readelf -d "$1/libstrata.so") == *'soname: [libstrata.so.1]'* ]] || fail "the soname"
}

try_manual() {
  local name page
  for name in $(<declared); do
    grep -q "$name(" "$1/share/man/man3/$name.3" || fail "the page of $name"
  done
  for name in $(cd "$1/bin" && echo strata-*); do
    [[ $("$1/bin/$name" --version) == "$name $version" ]] || fail "$name --version"
    grep -q 'SYNOPSIS' "$1/share/man/man1/$name.1" || fail "the page of $name"
  done
  command -v groff >/dev/null || return 0
  for page in "$1"/share/man/man1/*.1 "$1/share/man/man3/strata.3"; do
    [[ ! $(groff -man -ww -z "$page" 2>&1) ]] || fail "groff warns about $page"
  done
}

# try_prefix PREFIX: uses an installed tree, which may have been moved, as its users would.
try_prefix() {
  local pc version flags
  pc=$(find "$1" -name strata.pc)
  local config=(env "PKG_CONFIG_PATH=${pc%/*}" pkg-config "--define-variable=prefix=$1" strata)
  version=$("${config[@]}" --modversion)
  try_libraries "${pc%/*/*}"
  try_manual "$1"

  read -ra flags < <("${config[@]}" --cflags --libs)
  cc "$source/examples/hello.c" "${flags[@]}" -o hello
  read -ra flags < <("${config[@]}" --cflags --libs --static | sed 's/-lstrata/-l:libstrata.a/')
  cc "$source/tests/install/hosted.c" "${flags[@]}" -o hosted
  ./hosted || fail "a program with the static library"

  quietly cmake -G Ninja -S "$source/tests/install/cmake" -B cmake "-DCMAKE_PREFIX_PATH=$1"
  quietly cmake --build cmake
  cmake/with-strata || fail "a CMake program"
  cmake/with-static || fail "a CMake program with the static library"
  rm -r cmake

  "$source/tests/support/launch" -n 2 ./hello | tee said
  grep -q 'rank 1 of 2: the sum is 3' said || fail "hello"
  "$source/tests/support/launch" --layout 2+1 "$1/bin/strata-bench" --check --max-bytes 64 \
    --time 1ms allreduce
}
