# shellcheck shell=bash
# For the shell tests to source.

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Leaves in a metrics.jsonl only what equal runs share.
drop_timings() { sed -i 's/,"timings":{[^}]*}//' "$@"; }

# Does the same for the folders of runs, whose reports also have their names.
drop_timings_and_names() {
  local run
  for run; do
    drop_timings "$run/metrics.jsonl"
    sed -i '/^<title>/d; /^<h1>/d' "$run/report.html"
  done
}

# Requires the exit code $1, and the text $2 in the output, of the command that follows.
ends_saying() {
  local output code=0
  output=$("${@:3}" 2>&1) || code=$?
  ((code == $1)) || fail "${*:3} ends with the code $code, not $1:"$'\n'"${output:0:2000}"
  [[ $output == *"$2"* ]] || fail "${*:3} does not say $2:"$'\n'"${output:0:2000}"
}

# The command must succeed.
says() { ends_saying 0 "$@"; }

# The command must report an error, which a crash is not.
refuses() { ends_saying 1 "$@"; }
