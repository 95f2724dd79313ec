# shellcheck shell=bash
# What Strata promises when a job goes wrong, for the preload libraries and the coll component
# alike. The caller sets `under_strata` to the command that runs scenarios, and sources expect.sh.
# A test's arguments are scenarios to run first, such as one that chooses the calling form.
: "${under_strata:?}" "${hosts:?}"

ends_the_job() {
  attempt "${under_strata[@]}" "$@"
  # shellcheck disable=SC2154
  ((status != 0)) || fail "the default handler did not end the job"
}

# Launchers end the job when a rank dies, so a shell outlives each rank and hides its death.
survivors_of() {
  local dead=$1 rank
  shift
  rm -f ended.*
  # shellcheck disable=SC2016
  attempt bash -c '"$@"; touch "ended.$$"; for _ in {1..300}; do
      ended=(ended.*); ((${#ended[@]} == $0)) && break; sleep 0.1; done' "$((hosts))" \
    "${under_strata[@]}" "$@"
  says "^strata: .*rank $dead on [^ ]+ has died"
  for ((rank = 0; rank < hosts; rank++)); do ((rank == dead)) || says "^rank $rank survived"; done
}

test_mismatch() {
  job "${under_strata[@]}" "$@" mismatch
  local call='^strata: .*mismatch in call [0-9]+: '
  says "$call.*allreduce\(3 x float64, sum\).*allreduce\(40000 x float64, sum\)"
  says "$call.*allreduce\(1 x float64, max\).*allreduce\(1 x float64, sum\)"
  says "$call.*barrier.*allreduce\(1 x float64, sum\)"
}

test_fatal_mismatch() {
  ends_the_job fatal-mismatch
  says '^strata: .*mismatch in call [0-9]+: .*max'
  ends_the_job two-roots
  says '^strata: .*mismatch in call [0-9]+: .*broadcast.*broadcast'
}

test_stall() {
  STRATA_WARN_AFTER=200ms job "${under_strata[@]}" "$@" stall
  says '^strata: call [0-9]+, allreduce\(2 x float64, sum\), has waited .*not arrived: rank 1 on '
}

test_timeout() {
  STRATA_TIMEOUT=2 job "${under_strata[@]}" "$@" timeout
  says '^strata: .*timed out after .*not arrived: rank 1 on '
}

test_dead_peer() { survivors_of $((hosts - 1)) "$@" dead-peer; }

test_failed_team() { survivors_of 0 death-before-first-call; }
