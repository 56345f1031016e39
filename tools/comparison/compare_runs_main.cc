#include <absl/strings/match.h>
#include <gflags/gflags.h>

#include <iostream>

#include "base/file.h"
#include "base/program/program.h"
#include "base/status.h"
#include "tools/comparison/comparison.h"

DEFINE_string(out, "comparison.html",
              "The page to write. If it is empty, the tables are only printed.");

namespace lockstep {
namespace {

constexpr std::string_view kUsage =
    R"(Compares runs: the flags that differ, their curves, and their scores with paired tests.
It takes the folders that `train` or `evaluate` wrote. The first is the baseline.

  tools/bazel run //tools:compare_runs -- runs/first runs/second runs/third
  tools/bazel run //tools:compare_runs -- --out=test.html runs/first/test runs/second/test)";

absl::Status WritePage(const std::string& page) {
  if (std::error_code ignored; std::filesystem::is_directory(FLAGS_out, ignored))
    return BadInput("--out names the page, such as comparison.html, but ", FLAGS_out,
                    " is a folder");
  const std::string earlier = ReadFile(FLAGS_out).value_or("");
  if (!IsOwnPage(earlier) || !absl::StrContains(earlier, absl::StrCat("<title>", kComparisonTitle)))
    RETURN_IF_ERROR(KeepEarlier(FLAGS_out, "is not a comparison"));
  RETURN_IF_ERROR(WriteFile(FLAGS_out, page));
  std::cout << "The page, with the curves, is " << FLAGS_out << ".\n";
  return absl::OkStatus();
}

absl::Status Main(const Arguments& folders) {
  if (folders.empty()) return BadInput("name the folders of the runs to compare; see --help");
  std::vector<RunRecords> runs;
  for (const std::string& folder : folders) {
    ASSIGN_OR_RETURN(runs.emplace_back(), RunRecords::Read(folder));
  }
  ASSIGN_OR_RETURN(const std::vector<ComparisonTable> tables, Compare(runs));
  std::cout << ComparisonAsText(tables);
  return FLAGS_out.empty() ? absl::OkStatus() : WritePage(ComparisonAsPage(tables, runs));
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main,
                              lockstep::Operands::kTaken);
}
