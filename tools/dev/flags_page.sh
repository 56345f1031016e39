#!/usr/bin/env bash
# Makes docs/flags.md from the programs' --help. `bazel run` writes it, and `bazel test` compares.
set -euo pipefail

page() {
  cat <<'END'
# Flags

Each flag with its default, as `--help` gives it. `tools/bazel run //tools/dev:flags_page` writes this page.
END
  for program in trainer/train eval/evaluate eval/predict eval/score tools/compare_runs tools/check_data tools/average; do
    echo "program ${program#*/}"
    "$program" --help | sed '1,/^Flags, with their defaults:$/d'
  done | awk '
    # A group that an earlier program has, word for word, is only named.
    function flush() {
      if (body == "") return
      if (title != "" && (title body) in owner) shared = shared "\n- " title ", as for `" owner[title body] "`"
      else {
        owner[title body] = program
        printf "%s\n```text\n%s```\n", title == "" ? "" : "\n### " title "\n", body
      }
      body = ""
    }
    function finish() {
      flush()
      if (shared != "") print "\n### Further groups\n" shared
      shared = title = ""
    }
    /^program / { finish(); program = $2; print "\n## " program; next }
    /^[^ ].*:$/ { flush(); title = substr($0, 1, length($0) - 1); next }
    /./ { body = body substr($0, 3) "\n" }
    END { finish() }'
}

if [[ -z ${TEST_TMPDIR-} ]]; then
  page >"$BUILD_WORKSPACE_DIRECTORY/docs/flags.md"
elif ! page | diff docs/flags.md -; then
  echo "docs/flags.md is out of date: tools/bazel run //tools/dev:flags_page" >&2
  exit 1
fi
