#!/usr/bin/env bash
# Runs strata-bench as its users do.
#
#   bench.sh LAUNCH STRATA_BENCH FAULTY_BENCH HELLO
set -euo pipefail
export LC_ALL=C # getopt translates its messages
launch=$1 bench=$2 faulty=$3 hello=$4

# expect STATUS COMMAND...: leaves what the command printed in $output.
expect() {
  local status=0
  command=${*:2}
  output=$("${@:2}" 2>&1) || status=$?
  ((status == 77)) && echo "$output" && exit 77
  ((status == $1)) || fail "exit status $status, not $1"
}

# lines COUNT PATTERN
lines() {
  [[ $(grep -cE -- "$2" <<<"$output") == "$1" ]] || fail "not $1 lines like: $2"
}

fail() {
  printf '%s\n%s\n%s\n' "$command" "$output" "$1"
  exit 1
}

expect 0 "$bench" --help
lines 1 '^Usage: strata-bench'
expect 0 "$bench" --version
lines 1 '^strata-bench [0-9]+\.[0-9]+\.[0-9]+$'

while IFS='|' read -r arguments message; do
  # shellcheck disable=SC2086
  expect 2 "$bench" $arguments
  lines 1 "$message"
done <<'CASES'
alreduce|allreduce
--max-bytes lots|--max-bytes.*lots
--max-bytes|requires an argument
--max-bytes 2|at least the first size
--min-bytes 6|multiple of 4
--step 1|at least 2
--forms blocking,persistant|persistent
--forms ,|form
--frobnicate|^strata-bench: unrecognized option '--frobnicate'
-x|invalid option
--setup barrier|name none
CASES
STRATA_BANKS=0 expect 2 "$bench"
lines 1 STRATA_BANKS

expect 0 "$bench" --time 1ms --check --max-bytes 100 --step 4 bcast
lines 1 '^# Strata .*1 rank on 1 node$'
lines 4 '^ +(4|16|64|100) +[0-9.]+  ok '

ASAN_OPTIONS=allocator_may_return_null=1 expect 1 "$bench" --min-bytes 1000000G --max-bytes 1000000G reduce
lines 1 'no memory for reduce'

quick=(--time 1ms --check --csv --min-bytes 8 --max-bytes 20K --step 4096)
expect 0 "$launch" --layout 2+1 "$bench" "${quick[@]}" --forms all
lines 1 '^collective,bytes,blocking_us,nonblocking_us,persistent_us,check,algorithm$'
lines 45 '^[a-z_]+,(0|8|20480)(,[0-9]+\.[0-9]{3}){3},ok,[a-z_]+$'

STRATA_ALLREDUCE_ALGORITHM=knomial:3 expect 0 "$launch" --layout 3x1 "$bench" "${quick[@]}" \
  --overlap --reproducible --unknown-root allreduce broadcast
lines 1 '^collective,bytes,blocking_us,reproducible_us,reproducible_ratio,overlap_percent,check,'
lines 2 '^allreduce,[0-9]+(,[0-9.]+){4},ok,knomial$'
lines 2 '^broadcast,.*,ok,'

expect 0 "$launch" -n 2 "$bench" --setup --csv
lines 6 '^[a-zA-Z0-9_+ ]+,[0-9.]+,[0-9]+,-?[0-9]+$'

expect 1 "$launch" -n 2 "$faulty" "${quick[@]}" allreduce allgather
lines 1 '^allreduce,20480,.*,WRONG,'
lines 3 ',ok,'
lines 1 'wrong result: allreduce of 20480 bytes, rank 1, element 5119'

expect 0 "$hello"
lines 1 '^rank 0 of 1: the sum is 1$'
expect 0 "$launch" -n 3 "$hello"
lines 3 '^rank [012] of 3: the sum is 6$'
