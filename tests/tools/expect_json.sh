# shellcheck shell=bash
# For tests of commands that print JSON.
# shellcheck source=tests/base/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/../base/expect.sh"
command -v jq >/dev/null || { echo "skipped: needs jq" && exit 77; }

# expect_json FILTER VALUE COMMAND...
expect_json() {
  local output got
  output=$("${@:3}")
  got=$(jq -c "$1" <<<"$output")
  [[ $got == "$2" ]] && return
  printf '%s\n%s is %s, not %s\n' "${*:3}" "$1" "$got" "$2"
  exit 1
}
