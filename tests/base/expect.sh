# shellcheck shell=bash
# For tests of commands: a scratch folder, and a check of status and output.
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# expect STATUS WORDS COMMAND...
expect() {
  local wanted=$1 words=$2 status=0 output
  shift 2
  output=$("$@" 2>&1) || status=$?
  ((status != 77)) || exit 77
  if ((status != wanted)) || [[ $output != *"$words"* ]]; then
    printf '%s\nexpected status %s and "%s", got %s and:\n%s\n' "$*" "$wanted" "$words" "$status" "$output"
    exit 1
  fi
}
