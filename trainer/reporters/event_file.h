// A TensorBoard event file.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "trainer/reporters/dev_summary.h"

namespace lockstep {

namespace tensorboard {
class Event;
}  // namespace tensorboard

struct GraphNode {
  std::string name;  // TensorBoard nests nodes by the slashes in it.
  std::string kind;
  std::vector<std::string> inputs;
  std::vector<int64_t> shape;  // Only a parameter has a shape.
};

class EventFile {
 public:
  // Starts a new file in `folder`, which makes TensorBoard forget what the earlier ones have from
  // `first_step` on.
  static absl::StatusOr<EventFile> Create(const std::filesystem::path& folder, int64_t first_step);

  absl::Status AddGraph(std::span<const GraphNode> nodes);
  // Fills the run's row in the HParams dashboard.
  absl::Status AddHyperparameters(const std::map<std::string, std::string>& flags);
  absl::Status AddScalars(int64_t step, const std::map<std::string, double>& values);
  absl::Status AddOutputs(int64_t step, const std::string& tag, std::span<const DevOutput> outputs);

 private:
  absl::Status Add(int64_t step, tensorboard::Event& event);

  std::filesystem::path path_;
  Descriptor file_;
  int64_t first_step_ = 0;
};

}  // namespace lockstep
