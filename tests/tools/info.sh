#!/usr/bin/env bash
# Runs strata-info as its users do.
#
#   info.sh STRATA_INFO LAUNCH
set -euo pipefail
info=$1 launch=$2
# shellcheck source=tests/tools/expect_json.sh
source "$(dirname "$0")/expect_json.sh"

described=(env "HWLOC_SYNTHETIC=package:2 l3:2 core:4 pu:1" STRATA_INTERFACE=lo "$info")
tree=("${described[@]}" --show tree)

expect 0 "Usage: strata-info" "$info" --help
expect 0 "strata-info 1." "$info" --version
while IFS='|' read -r status arguments words; do
  # shellcheck disable=SC2086
  expect "$status" "$words" "${described[@]}" $arguments
done <<'CASES'
2|--layout 0x3|0x3
2|--show tre|tree
2|--layout 2x2 --rank 4 barrier|rank 4 is not among the 4 ranks
2|--bytes 1M|name a collective
2|--rank 1|name a collective
2|--dot --json|takes no --json
2|--set BUFFER_SIZE=1|BUFFER_SIZE
2|--layout 2x16 --set BUFFER_SIZE=256 --set BUFFERS_PER_BANK=1 --set ALLTOALL_ALGORITHM=bruck alltoall|cannot fit
0||an imagined job of 16 ranks on 1 node
0||a job on one node loads no libfabric
0|--set LAYOUT=3+2 --show tree|5 ranks on 2 nodes
0|--layout 2x32|64 ranks are crowded: 0-63
0|--layout 2x2 --show network|interface lo
0|--layout 1000x16 --show tree|ranks 16-15999; led by 16-15984/16
0|--layout 4x4 --set LEVELS=flat --show tree|16 ranks on 4 nodes
0|--layout 2x16 allreduce|the built-in rule
0|--layout 2x16 --rank 16 reduce|8 B of slot[16] to rank 0
CASES
expect 2 "missing.xml" env HWLOC_XMLFILE="$folder/missing.xml" "$info"

lines=$("${tree[@]}" --layout 4096x16 | wc -l)
((lines < 20)) || { echo "65,536 ranks took $lines lines" && exit 1; }
expect 0 "node4 " "${tree[@]}" --layout 5x16 --full
expect_json '[.tree | .. | .ranks? // empty | .[]] | sort == [range(22)]' true \
  "${tree[@]}" --layout 16+1+5 --json
expect_json '[.tree | recurse(.groups[0]; . != null) | [.level, .size]]' \
  '[["network",32],["node",16],["socket",8],["l3",4]]' "${tree[@]}" --layout 2x16 --json
expect_json .warnings '[]' "${tree[@]}" --layout 2x16 --json

expect_json '.settings | [.STRATA_BANKS, .STRATA_DEPTH, .STRATA_STRICT] | map([.value, .source])' \
  '[["2","environment"],["3","option"],["off","default"]]' \
  env STRATA_BANKS=2 "${described[@]}" --set DEPTH=3 --json
expect_json '.settings | all(.help | length > 0)' true "${described[@]}" --json
expect_json '[.kernels.long_double.sum, .kernels.float32.bit_and]' '["portable",null]' "${described[@]}" --json
expect_json '.memory | .small_shared_bytes <= 32768 and .shared_bytes <= 4227072 and .node_shared_bytes == 16 * .shared_bytes' true \
  "${described[@]}" --json
expect_json .call.fragments 1000001 "${tree[@]}" --set FRAGMENT=1024 --bytes 1024000001 --json broadcast

printf '[tuning]\nversion = 1\n\n[mine]\ncollective = broadcast\nalgorithm = nary:3\n' >"$folder/tuning.ini"
expect_json '.call | [.algorithm, (.chosen_by | test("mine.*tuning.ini:4")), .levels[-1].algorithm]' \
  '["nary:3",true,"nary:3 among the leaders"]' \
  "${tree[@]}" --layout 9x4 --set "TUNING=$folder/tuning.ini" --json broadcast

printf '[placement]\nversion = 1\n[switches]\nleft = node[0-1]\nright = node[2-3]\n' >"$folder/places.ini"
picture=("${described[@]}" --layout 4x16 --set "PLACEMENT=$folder/places.ini" --dot)
expect_json '[.tree.name, .tree.groups[].name, .tree.groups[0].groups[0].name]' \
  '[null,"left","right","node0"]' "${tree[@]}" --layout 4x16 --set "PLACEMENT=$folder/places.ini" --json
expect 0 "switch right" "${picture[@]}"
if command -v dot >/dev/null; then
  "${picture[@]}" >"$folder/tree.dot"
  expect 0 "led by 32" dot -Tsvg "$folder/tree.dot"
fi

# Real jobs: one rank prints, and it knows the real bindings and the real network.
expect 2 "strata-info: the option BANKS" "$launch" -n 2 "$info" --set BANKS=0
expect 0 "2 ranks are unbound: 0-1" "$launch" -n 2 "$info" --show tree
expect_json '[.job.imagined, .network.interface, [.tree.groups[].size], .warnings[-1].kind]' \
  '[false,"lo",[2,1],"crowded"]' \
  "$launch" --layout 2+1 taskset -c "$(grep -oP 'Cpus_allowed_list:\s*\K\d+' /proc/self/status)" "$info" --json
