#!/usr/bin/env bash
# Runs the example host, which needs no launcher:  example.sh HOST
set -euo pipefail
host=$1
isolated=("$(dirname "$(realpath "$0")")/../../../bench/on-hosts" 0)
"${isolated[@]}" true 2>/dev/null || isolated=()

prints() {
  local output
  output=$("${isolated[@]}" timeout 30 "${@:2}" 2>&1) || output+=" (status $?)"
  echo "$output"
  # shellcheck disable=SC2053
  [[ $output == $1 ]] || { echo "FAILED: expected $1" && exit 1; }
}

prints 'ranks=1 nodes=1 sum=0 even_sum=0' "$host" 1
prints 'ranks=5 nodes=1 sum=10 even_sum=6' "$host" 5
prints 'ranks=5 nodes=2 sum=10 even_sum=6' env STRATA_LAYOUT=3+2 "$host" 5
prints 'usage: * (status 1)' "$host" many
prints 'host: *BANKS* (status 1)' env STRATA_BANKS=many "$host" 3
