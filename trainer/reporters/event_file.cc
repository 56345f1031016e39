#include "trainer/reporters/event_file.h"

#include <absl/crc/crc32c.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>
#include <fcntl.h>
#include <google/protobuf/unknown_field_set.h>

#include <bit>

#include "base/file.h"
#include "base/status.h"
#include "base/text.h"

namespace lockstep {
namespace {

// A protocol buffer by field numbers. The comments below name them as TensorBoard's .proto files
// do.
class Message {
 public:
  Message& Integer(int field, uint64_t value) {
    fields_.AddVarint(field, value);
    return *this;
  }
  Message& Float(int field, float value) {
    fields_.AddFixed32(field, std::bit_cast<uint32_t>(value));
    return *this;
  }
  Message& Double(int field, double value) {
    fields_.AddFixed64(field, std::bit_cast<uint64_t>(value));
    return *this;
  }
  Message& Text(int field, std::string_view value) {
    fields_.AddLengthDelimited(field, value);
    return *this;
  }
  Message& Part(int field, const Message& value) { return Text(field, value.Bytes()); }

  std::string Bytes() const {
    std::string bytes;
    fields_.SerializeToString(&bytes);
    return bytes;
  }

 private:
  google::protobuf::UnknownFieldSet fields_;
};

// What an Event holds, beside wall_time (1) and step (2).
constexpr int kFileVersion = 3;
constexpr int kGraphDef = 4;
constexpr int kSummary = 5;
constexpr int kSessionLog = 7;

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
  RETURN_IF_ERROR(events.Add(first_step, kFileVersion, "brain.Event:2"));
  // SessionLog {status: START}
  RETURN_IF_ERROR(events.Add(first_step, kSessionLog, Message().Integer(1, 1).Bytes()));
  return events;
}

absl::Status EventFile::AddGraph(std::span<const GraphNode> nodes) {
  Message graph;
  for (const GraphNode& node : nodes) {
    // NodeDef {name, op, input, attr {key, value {list {shape {dim {size}}}}}}
    Message definition;
    definition.Text(1, node.name).Text(2, node.kind);
    for (const std::string& input : node.inputs) definition.Text(3, input);
    Message shape;
    for (const int64_t size : node.shape) shape.Part(2, Message().Integer(1, size));
    if (!node.shape.empty())
      definition.Part(
          5,
          Message().Text(1, "_output_shapes").Part(2, Message().Part(1, Message().Part(7, shape))));
    graph.Part(1, definition);
  }
  return Add(first_step_, kGraphDef, graph.Bytes());
}

absl::Status EventFile::AddScalars(int64_t step, const std::map<std::string, double>& values) {
  Message summary;
  // Value {tag, simple_value}
  for (const auto& [tag, value] : values) summary.Part(1, Message().Text(1, tag).Float(2, value));
  return Add(step, kSummary, summary.Bytes());
}

absl::Status EventFile::AddOutputs(int64_t step, const std::string& tag,
                                   std::span<const DevOutput> outputs) {
  std::string text;
  for (const DevOutput& output : outputs) {
    absl::StrAppend(&text, Verbatim("id:        ", output.id),
                    Verbatim("reference: ", output.reference), Verbatim("model:     ", output.text),
                    "\n");
  }
  // Value {tag, tensor {dtype: DT_STRING, string_val}, metadata {plugin_data {plugin_name}}}
  Message value;
  value.Text(1, tag)
      .Part(8, Message().Integer(1, 7).Text(8, text))
      .Part(9, Message().Part(1, Message().Text(1, "text")));
  return Add(step, kSummary, Message().Part(1, value).Bytes());
}

absl::Status EventFile::Add(int64_t step, int field, const std::string& contents) {
  const double seconds = absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch());
  const std::string event =
      Message().Double(1, seconds).Integer(2, step).Text(field, contents).Bytes();
  return WriteAll(file_, path_,
                  WithChecksum(BytesOf<uint64_t>(event.size())) + WithChecksum(event));
}

}  // namespace lockstep
