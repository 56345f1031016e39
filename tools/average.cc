#include <gflags/gflags.h>

#include <iostream>

#include "base/file.h"
#include "base/program/program.h"
#include "base/status.h"
#include "trainer/checkpoint/checkpoint_folder.h"
#include "trainer/checkpoint/model_average.h"

DEFINE_string(out, "", "The new model folder.");
DEFINE_string(base_model, "", "Where the adapters' base model is now, if they name another place.");

namespace lockstep {
namespace {

constexpr std::string_view kUsage = R"(Averages the weights of model folders or checkpoints.

  tools/bazel run //tools:average -- --out=runs/an4/mean runs/an4/checkpoints/step-*[0-9])";

absl::Status Main(const Arguments& folders) {
  if (FLAGS_out.empty() || folders.empty())
    return BadInput("--out and the folders to average are needed; see --help");
  const std::filesystem::path out = (std::filesystem::path(FLAGS_out) / "").parent_path();
  if (Exists(out)) return BadInput(FLAGS_out, " exists; choose another --out");
  const std::vector<std::filesystem::path> paths(folders.begin(), folders.end());
  for (const std::filesystem::path& path : paths) {
    if (Exists(path / kChecksumsFile)) RETURN_IF_ERROR(VerifyCheckpoint(path));
  }
  RETURN_IF_ERROR(AverageModels(paths, out, FLAGS_base_model));
  std::cout << "The mean of " << folders.size() << " models is " << out.string() << "\n";
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main,
                              lockstep::Operands::kTaken);
}
