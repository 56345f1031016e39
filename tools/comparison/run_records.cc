#include "tools/comparison/run_records.h"

#include <absl/strings/str_split.h>

#include <set>

#include "base/file.h"
#include "base/program/command_line.h"
#include "base/program/flagfile.h"
#include "base/random.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "eval/scoring/bootstrap.h"
#include "trainer/reporters/metrics_file.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

absl::Status ReadFlagsOfRun(const fs::path& path, std::map<std::string, std::string>& flags) {
  return ForEachLine(path, [&](std::string_view line, int64_t) {
    for (const std::string& flag : FlagfileArguments(line)) {
      const std::pair<std::string, std::string> parts =
          absl::StrSplit(flag, absl::MaxSplits('=', 1));
      flags[std::string(FlagOfLine(flag))] = parts.second;
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<EvaluationFolder> ReadEvaluation(const fs::path& folder) {
  ASSIGN_OR_RETURN(Json scores, ReadJsonObject(folder / "scores.json"));
  RandomKey hash(0);
  std::vector<Tally> rewards;
  RETURN_IF_ERROR(ForEachLine(folder / "hypotheses.jsonl", [&](std::string_view line, int64_t) {
    ASSIGN_OR_RETURN(Json output, ParseJsonObject(line));
    hash = hash.With(output["id"].dump()).With(output["reference"].dump());
    if (scores.contains("rl_reward")) {
      ASSIGN_OR_RETURN(const double reward, NumberField(output, kRewardKey, -1e300, 1e300));
      rewards.push_back(TallyForMean(reward));
    }
    return absl::OkStatus();
  }));
  return EvaluationFolder{folder, std::move(scores), std::to_string(hash.bits()),
                          std::move(rewards)};
}

absl::Status AddEvaluations(const fs::path& folder, int levels,
                            std::vector<EvaluationFolder>& found) {
  if (Exists(folder / "scores.json") && Exists(folder / "hypotheses.jsonl")) {
    ASSIGN_OR_RETURN(found.emplace_back(), ReadEvaluation(folder));
  }
  if (levels == 0) return absl::OkStatus();
  std::error_code ignored;
  std::vector<fs::path> entries(fs::directory_iterator(folder, ignored), {});
  std::erase_if(entries, [](const fs::path& entry) { return entry.extension() == ".earlier"; });
  std::ranges::sort(entries, {}, [](const fs::path& entry) {
    return std::pair(entry.filename() != "dev_best", entry);
  });
  for (const fs::path& entry : entries) RETURN_IF_ERROR(AddEvaluations(entry, levels - 1, found));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RunRecords> RunRecords::Read(const fs::path& folder) {
  RunRecords run{.name = (folder / "").parent_path(), .is_finished = Exists(folder / "final")};
  const bool is_run = Exists(folder / "flags.txt") && Exists(folder / "metrics.jsonl");
  RETURN_IF_ERROR(AddEvaluations(run.name, is_run ? 2 : 0, run.evaluations));
  if (!is_run) {
    if (!run.evaluations.empty()) return run;
    return BadInput(run.name, Exists(folder)
                                  ? " is neither the --out of `train` nor that of `evaluate`"
                                  : " does not exist");
  }
  RETURN_IF_ERROR(ReadFlagsOfRun(folder / "flags.txt", run.flags));
  RETURN_IF_ERROR(ForEachMetricsRecord(folder / "metrics.jsonl", [&](const Json& record, int64_t) {
    AddToCurves(record, run.curves);
    run.last = record;
    if (record.value("best", Json()) == true) run.best = record;
  }));
  return run;
}

}  // namespace lockstep
