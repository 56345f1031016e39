# shellcheck shell=bash
# For the shell tests to source.

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Leaves in a metrics.jsonl only what equal runs share.
drop_timings() { sed -i 's/,"timings":{[^}]*}//' "$@"; }

# Requires the text $1 in the output of the command that follows, whether or not that fails.
says() {
  local output
  output=$("${@:2}" 2>&1) || true
  [[ $output == *"$1"* ]] || fail "${*:2} does not say $1:"$'\n'"${output:0:2000}"
}
