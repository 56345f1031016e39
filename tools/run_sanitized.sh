#!/usr/bin/env bash
# Runs a test of --config=asan or tsan. A report from any of its processes fails it, even from one
# that the test expects to fail.
set -euo pipefail

runfiles=$TEST_SRCDIR
common="log_path=$TEST_TMPDIR/sanitizer:external_symbolizer_path=$runfiles/lockstep_toolchain/prefix/bin/llvm-symbolizer"
export ASAN_OPTIONS=$common UBSAN_OPTIONS=$common:print_stacktrace=1
# Ranks are forked from a test that has had threads.
export TSAN_OPTIONS=$common:die_after_fork=0:suppressions=$runfiles/lockstep/third_party/libtorch/tsan.supp

status=0
"$@" || status=$?
for report in "$TEST_TMPDIR"/sanitizer.*; do
  grep -qsE 'ERROR|WARNING: ThreadSanitizer|runtime error' "$report" || continue
  cat "$report"
  status=1
done
exit "$status"
