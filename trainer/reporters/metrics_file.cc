#include "trainer/reporters/metrics_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "base/progress.h"
#include "base/status.h"

namespace lockstep {

absl::Status ForEachMetricsRecord(const std::filesystem::path& path,
                                  absl::FunctionRef<void(const Json&, int64_t end)> visit) {
  std::ifstream file(path);
  int64_t end = 0;
  for (std::string line; std::getline(file, line) && !file.eof();) {
    end += std::ssize(line) + 1;
    const absl::StatusOr<Json> record = ParseJsonObject(line);
    if (record.ok() && IntegerField(*record, "step", 0, INT64_MAX).ok()) visit(*record, end);
    NoteProgress();
  }
  return file.eof() ? absl::OkStatus()
                    : absl::ErrnoToStatus(errno, path.string() + ": cannot read");
}

absl::StatusOr<MetricsFile> MetricsFile::Open(const std::filesystem::path& path, int64_t last_step,
                                              bool repeats_evaluation,
                                              absl::FunctionRef<void(const Json&)> visit) {
  MetricsFile metrics;
  metrics.path_ = path;
  ASSIGN_OR_RETURN(metrics.file_, OpenFile(path, O_WRONLY | O_CREAT | O_APPEND));
  int64_t kept_bytes = 0;
  RETURN_IF_ERROR(ForEachMetricsRecord(path, [&](const Json& record, int64_t end) {
    if (record["step"] > last_step) return;
    if (repeats_evaluation && record["step"] == last_step && record.value("split", Json()) == "dev")
      return;
    visit(record);
    kept_bytes = end;
    metrics.earlier_seconds_ =
        NumberField(record.value("timings", Json::object()), "seconds", 0, 1e12).value_or(0);
  }));
  if (ftruncate(metrics.file_.get(), kept_bytes) != 0)
    return absl::ErrnoToStatus(errno, path.string() + ": cannot cut");
  return metrics;
}

absl::Status MetricsFile::Add(Json record) {
  record["timings"]["seconds"] = earlier_seconds_ + stopwatch_.Seconds();
  return WriteAll(file_, path_, JsonLine(record));
}

}  // namespace lockstep
