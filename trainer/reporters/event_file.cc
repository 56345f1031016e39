#include "trainer/reporters/event_file.h"

#include <absl/crc/crc32c.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>
#include <fcntl.h>

#include <bit>

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"
#include "trainer/reporters/tensorboard.pb.h"

namespace lockstep {
namespace {

template <typename Number>
std::string BytesOf(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string WithChecksum(const std::string& bytes) {
  const auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
  return bytes + BytesOf<uint32_t>(std::rotr(checksum, 15) + 0xa282ead8);
}

// TensorBoard reads text as Markdown, except in an indented block.
std::string Verbatim(std::string_view label, std::string_view text) {
  return absl::StrCat("    ", label, Printable(SingleSpaced(text)), "\n");
}

}  // namespace

absl::StatusOr<EventFile> EventFile::Create(const std::filesystem::path& folder,
                                            int64_t first_step) {
  RETURN_IF_ERROR(MakeFolder(folder));
  EventFile events;
  events.first_step_ = first_step;
  // TensorBoard reads the files in the order of their names, and clocks differ between machines.
  int number = 1;
  do {
    events.path_ = folder / absl::StrFormat("events.out.tfevents.%06d", number++);
  } while (Exists(events.path_));
  ASSIGN_OR_RETURN(events.file_, OpenFile(events.path_, O_WRONLY | O_CREAT | O_EXCL));
  tensorboard::Event version;
  version.set_file_version("brain.Event:2");
  RETURN_IF_ERROR(events.Add(first_step, version));
  tensorboard::Event start;
  start.mutable_session_log()->set_status(tensorboard::SessionLog::START);
  RETURN_IF_ERROR(events.Add(first_step, start));
  return events;
}

absl::Status EventFile::AddGraph(std::span<const GraphNode> nodes) {
  tensorboard::Event event;
  for (const GraphNode& node : nodes) {
    auto& added = *event.mutable_graph()->add_nodes();
    added.set_name(node.name);
    added.set_kind(node.kind);
    added.mutable_inputs()->Add(node.inputs.begin(), node.inputs.end());
    if (node.shape.empty()) continue;
    auto& attribute = *added.add_attributes();
    attribute.set_key("_output_shapes");
    auto& shape = *attribute.mutable_value()->mutable_list()->add_shapes();
    for (const int64_t size : node.shape) shape.add_dimensions()->set_size(size);
  }
  return Add(first_step_, event);
}

absl::Status EventFile::AddHyperparameters(const std::map<std::string, std::string>& flags) {
  tensorboard::Hyperparameters data;
  tensorboard::Hyperparameters::Session& session = *data.mutable_session();
  for (const auto& [name, text] : flags) {
    auto& entry = *session.add_entries();
    entry.set_key(name);
    if (const Json value = ValueOfText(text); value.is_number()) {
      entry.mutable_value()->set_number(value.get<double>());
    } else {
      entry.mutable_value()->set_text(AsValidUtf8(text));
    }
  }
  tensorboard::Event event;
  auto& added = *event.mutable_summary()->add_values();
  added.set_tag("_hparams_/session_start_info");
  added.mutable_tensor()->set_type(tensorboard::Summary::Tensor::FLOAT);
  added.mutable_tensor()->add_floats(0);
  auto& plugin = *added.mutable_metadata()->mutable_plugin();
  plugin.set_name("hparams");
  plugin.set_content(data.SerializeAsString());
  return Add(first_step_, event);
}

absl::Status EventFile::AddScalars(int64_t step, const std::map<std::string, double>& values) {
  tensorboard::Event event;
  tensorboard::Summary& summary = *event.mutable_summary();
  for (const auto& [tag, value] : values) {
    auto& added = *summary.add_values();
    added.set_tag(tag);
    added.set_simple_value(value);
  }
  return Add(step, event);
}

absl::Status EventFile::AddOutputs(int64_t step, const std::string& tag,
                                   std::span<const DevOutput> outputs) {
  std::string text;
  for (const DevOutput& output : outputs) {
    absl::StrAppend(&text, Verbatim("id:        ", output.id),
                    Verbatim("reference: ", output.reference), Verbatim("model:     ", output.text),
                    "\n");
  }
  tensorboard::Event event;
  auto& added = *event.mutable_summary()->add_values();
  added.set_tag(tag);
  added.mutable_tensor()->set_type(tensorboard::Summary::Tensor::STRING);
  added.mutable_tensor()->add_strings(text);
  added.mutable_metadata()->mutable_plugin()->set_name("text");
  return Add(step, event);
}

absl::Status EventFile::Add(int64_t step, tensorboard::Event& event) {
  event.set_wall_time(absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()));
  event.set_step(step);
  const std::string bytes = event.SerializeAsString();
  return WriteAll(file_, path_,
                  WithChecksum(BytesOf<uint64_t>(bytes.size())) + WithChecksum(bytes));
}

}  // namespace lockstep
