#!/usr/bin/env bash
# Runs strata-sim as its users do.
#
#   sim.sh STRATA_SIM
set -euo pipefail
sim=$1
# shellcheck source=tests/tools/expect_json.sh
source "$(dirname "$0")/expect_json.sh"

expect 0 "Usage: strata-sim" "$sim" --help
expect 0 "strata-sim 1." "$sim" --version
while IFS='|' read -r status arguments words; do
  # shellcheck disable=SC2086
  expect "$status" "$words" "$sim" $arguments
done <<'CASES'
2|--layout 2x2|name a collective
2|barrier|give a layout
2|--layout 2x2 alreduce|allreduce
2|--layout 2x2 barrier gather|name one collective
2|--layout 2y2 barrier|2y2
2|--layout 99999x99999 barrier|ranks
2|--layout 2x2 --bytes 12 allreduce|not a whole number of float64
2|--layout 2x2 --bytes lots allreduce|--bytes
2|--layout 2x2 --root 4 reduce|root 4 is not among the 4 ranks
2|--layout 2x2 --type flaot32 reduce|float32
2|--layout 2x2 --op bit_and reduce|bit_and
2|--layout 2x2 --op average scan|cannot average
2|--layout 2x2 --latency soon barrier|--latency
2|--layout 2x2 --bandwidth 0 barrier|not a rate
2|--layout 2x2 --bandwidth 100Gb barrier|such as 12GiB/s or 100Gbit/s
2|--layout 2x2 --copy-rate nan barrier|not a rate
2|--layout 2x2 --set BANSK=1 barrier|BANKS
2|--layout 2x2 --bogus barrier|--help
2|--layout 2x5000 barrier|at most 4096 ranks
1|--layout 512x2x64 --bytes 16G allreduce|too many steps
1|--layout 64x64 --memory 1M barrier|needs more than 1 MiB
1|--layout 2x2 --timeline /nonexistent/t.json barrier|cannot write /nonexistent/t.json
1|--layout 2x2 --timeline /dev/full barrier|cannot write /dev/full
0|--layout 4x2x4 allreduce|Proved: every input counts once
0|--layout 4x2x4 barrier|nobody leaves before all have entered
0|--layout 4x2x4 --bytes 0 gather|in 0 fragments
0|--layout 1 barrier|on 1 rank in 1 node
0|--layout 3+2 --in-place alltoallv|equal blocks of 8 B, in place
0|--layout 4x4 --set LEVELS=flat barrier|Flat: 
0|--layout 3+2 --ordered --bytes 1M reduce_scatter|in rank order
CASES

# Recursive doubling: 4 rounds in which each of 16 leaders sends once, or 6 for each of 64 ranks.
doubling=(--layout 16x2x2 --set ALLREDUCE_ALGORITHM=recursive_doubling --json allreduce)
expect_json '[.run.levels[] | [.name, .groups, .ranks, .messages, .sent_bytes]]' \
  '[["socket",32,64,0,0],["node",16,32,0,0],["network",1,16,64,512]]' "$sim" "${doubling[@]}"
expect_json '[.run.levels[2].rounds, .run.busiest.sends, .run.chosen_by]' \
  '[4,4,"STRATA_ALLREDUCE_ALGORITHM"]' "$sim" "${doubling[@]}"
expect_json '[.flat.levels[] | [.rounds, .messages]]' '[[1,64],[1,64],[4,256]]' "$sim" "${doubling[@]}"
expect_json .flat null "$sim" --no-flat "${doubling[@]}"

expect_json '.model | [.wire_bytes_per_second / 1e9, .copy_bytes_per_second, .latency_seconds * 1e9]' \
  '[12.5,1610612736,500]' \
  "$sim" --bandwidth 100Gbit/s --copy-rate '1.5 GiB/s' --latency 500ns --layout 2 --json barrier

# Times that can be worked out on paper, in microseconds.
model=(--latency 10us --overhead 1us --gap 0 --bandwidth 1000000000 --step 0 --flag-latency 3us --json)
time='.run.modelled_seconds * 1e6 | round'
expect_json "$time" 12 "$sim" "${model[@]}" --layout 2x1 barrier
expect_json "$time" 3 "$sim" "${model[@]}" --layout 1x2 barrier
expect_json "$time" 112 "$sim" "${model[@]}" --layout 2x1 --bytes 100000 broadcast
expect_json "$time" 36 "$sim" "${model[@]}" --layout 8x1 --set BARRIER_ALGORITHM=knomial:2 barrier
# Four messages leave through one card, 50 us apart.
expect_json "$time" 162 "$sim" "${model[@]}" --gap 50us --layout 5x1 --set BROADCAST_ALGORITHM=direct broadcast

trace=$folder/trace.json
expect 0 "Modelled time" "$sim" --layout 3x2 --bytes 400K --timeline "$trace" --timeline-ranks 4 allreduce
expect_json '[.traceEvents[] | select(.name == "process_name") | .args.name] | unique' \
  '["node0","node1"]' cat "$trace"
# A viewer drops slices that overlap on a track.
# shellcheck disable=SC2016 # the variables are jq's
expect_json '[.traceEvents[] | select(.ph == "X")] | group_by(.tid) |
  length > 4 and all(. as $track | all(range(1; length); $track[. - 1] as $before |
    $track[.].ts + 1e-6 >= $before.ts + $before.dur))' true cat "$trace"
