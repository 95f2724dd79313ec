#!/usr/bin/env bash
# Checks that strata-sim predicts exactly the messages and bytes of real calls on test hosts.
#
#   sim_traffic.sh LAUNCH REAL_TRAFFIC STRATA_SIM LAYOUT SIZE...
set -euo pipefail
launch=$1 real=$2 sim=$3 layout=$4
command -v jq >/dev/null || { echo "skipped: needs jq" && exit 77; }

calls=$("$launch" --hosts "$layout" --timeout 280 "$real" "${@:5}")
checked=0 total=0
while read -r collective bytes root messages sent; do
  predicted=$("$sim" --layout "$layout" --bytes "$bytes" --root "$root" --tcp --no-flat --json "$collective" |
    jq -r '.run.levels | "\(map(.messages) | add) \(map(.sent_bytes) | add)"')
  if [[ $predicted != "$messages $sent" ]]; then
    echo "$collective of $bytes on $layout sent $messages $sent, but strata-sim says $predicted"
    exit 1
  fi
  checked=$((checked + 1)) total=$((total + messages))
done <<<"$calls"
echo "$layout: $checked calls and $total messages, all as predicted"
((checked == 1 + 10 * ($# - 4) && total > 0))
