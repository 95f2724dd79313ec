# shellcheck shell=bash
# What demo, test, coverage and .ci/run share. It moves to the top of the checkout.
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.." || exit

passed=0 failed=0 skipped=0

# Prints $BUILD, or else build/, or else a folder in the user's cache if the checkout is another's.
build_folder() {
  if [[ ${BUILD:-} ]]; then
    echo "$BUILD"
  elif [[ -w build || (! -e build && -w .) ]]; then
    echo build
  else
    echo "${XDG_CACHE_HOME:-$HOME/.cache}/strata-build-$(pwd | cksum | cut -d' ' -f1)"
  fi
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  echo "$output" >&2
  return 1
}

# configure FOLDER [MESON_OPTION...]: looks for dependencies afresh, as some may just have come.
configure() {
  local again=()
  [[ -f $1/build.ninja ]] && again=(--reconfigure)
  mkdir -p "$1"
  quietly meson setup "${again[@]}" "$@"
}

# run_tests FOLDER [MESON_TEST_OPTION...]: adds to the counts that summarize prints.
run_tests() {
  local log=$1/meson-logs/testlog.json status=0 all good skips
  rm -f "$1"/meson-logs/testlog*.json
  meson test --no-rebuild --print-errorlogs -C "$@" || status=$?
  # A wrapper adds its name to the log's.
  mv "$1"/meson-logs/testlog-*.json "$log" 2>/dev/null || touch "$log"
  all=$(wc -l <"$log")
  good=$(grep -cE '"result": "(OK|EXPECTEDFAIL)"' "$log" || true)
  skips=$(grep -c '"result": "SKIP"' "$log" || true)
  sed -nE '/"result": "SKIP"/ { s/^\{"name": "([^"]*)".*"stdout": "(([^"\\]|\\.)*)"(.*"stderr": "(([^"\\]|\\.)*)")?.*/Skipped \1: \2\5/; s/\\n/ /g; p }' "$log"
  passed=$((passed + good)) skipped=$((skipped + skips)) failed=$((failed + all - good - skips))
  if ((all == good + skips && (status != 0 || all == 0))); then failed=$((failed + 1)); fi
}

summarize() {
  echo "$passed passed, $failed failed, $skipped skipped"
  ((failed == 0))
}
