#!/usr/bin/env bash
# Runs a test of --config=asan or tsan. A report from any of its processes fails it, even from one
# that the test expects to fail.
set -euo pipefail

symbolizer=$TEST_SRCDIR/lockstep_toolchain/prefix/bin/llvm-symbolizer
# Forked ranks would share the pipes of one symbolizer and hang, so frames are named afterwards.
common="log_path=$TEST_TMPDIR/sanitizer:symbolize=0:stack_trace_format='frame %n %o %m'"
export ASAN_OPTIONS=$common UBSAN_OPTIONS=$common:print_stacktrace=1
# Ranks are forked from a test that has had threads.
export TSAN_OPTIONS=$common:die_after_fork=0:suppressions=$TEST_SRCDIR/lockstep/third_party/libtorch/tsan.supp

name_frames() {
  local line
  while IFS= read -r line; do
    if [[ $line =~ ^frame\ ([0-9]+)\ (0x[0-9a-f]+)\ (/.*)$ ]]; then
      line="  #${BASH_REMATCH[1]} $("$symbolizer" --pretty-print --obj="${BASH_REMATCH[3]}" "${BASH_REMATCH[2]}")"
    fi
    printf '%s\n' "$line"
  done
}

status=0
"$@" || status=$?
for report in "$TEST_TMPDIR"/sanitizer.*; do
  grep -qsE 'ERROR|WARNING: ThreadSanitizer|runtime error' "$report" || continue
  name_frames <"$report"
  status=1
done
exit "$status"
