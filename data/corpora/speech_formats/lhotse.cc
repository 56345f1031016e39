#include "data/corpora/speech_formats/lhotse.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "base/file.h"
#include "base/random.h"
#include "base/status.h"
#include "base/text/text.h"
#include "data/records/records.h"

namespace lockstep {
namespace {

constexpr double kMaxSeconds = 1e9;
constexpr double kRoundingSeconds = 0.01;
constexpr std::string_view kBeyondItsCut =
    "the supervision reaches beyond its cut, so its text does too";

const Json& FieldOrNull(const Json& object, const char* name) {
  static const Json null;
  return object.contains(name) ? object[name] : null;
}

absl::StatusOr<double> ReadSpeed(const Json& recording) {
  double speed = 1;
  for (const Json& transform : FieldOrNull(recording, "transforms")) {
    ASSIGN_OR_RETURN(const std::string name, At("a transform", StringField(transform, "name")));
    if (name == "Resample") continue;  // All audio goes to the model's rate anyway.
    if (name != "Speed")
      return BadInput("has the transform ", Quoted(name), "; only Speed and Resample are applied");
    ASSIGN_OR_RETURN(const double factor,
                     At(name, NumberField(FieldOrNull(transform, "kwargs"), "factor", 0.25, 4)));
    speed *= factor;
  }
  if (speed < 0.25 || speed > 4) return BadInput("its speed, ", speed, ", is not from 0.25 to 4");
  return speed;
}

// `wanted` is a channel of the recording, a list of them, or null for all.
absl::Status ChooseSource(const Json& recording, const Json& wanted, SpeechRecord& utterance) {
  const Json channels = wanted.is_array() || wanted.is_null() ? wanted : Json::array({wanted});
  const Json& sources = FieldOrNull(recording, "sources");
  for (const Json& source : sources) {
    const Json& held = FieldOrNull(source, "channels");
    const bool is_whole = held == channels || (channels.is_null() && sources.size() == 1);
    if (!is_whole) {
      if (channels.size() != 1 || !held.is_array()) continue;
      const auto found = std::ranges::find(held, channels[0]);
      if (found == held.end()) continue;
      utterance.channel = static_cast<int>(found - held.begin());
    }
    ASSIGN_OR_RETURN(const std::string type, StringField(source, "type"));
    if (type != "file" && type != "command" && type != "url")
      return BadInput("its audio is of the type ", Quoted(type), ", not a file or a command");
    utterance.audio.is_command = type == "command";
    ASSIGN_OR_RETURN(utterance.audio.path, StringField(source, "source"));
    return absl::OkStatus();
  }
  return BadInput("the channels ", wanted.dump(), " are neither one nor all of one source");
}

// `cut` is null for a supervision that stands alone.
absl::Status ReadSupervision(const Json& supervision, const Json& cut, const Json& recording,
                             SpeechRecord& utterance) {
  ASSIGN_OR_RETURN(utterance.text, StringField(supervision, "text"));
  utterance.speaker = TextField(supervision, "speaker").value_or("");
  utterance.language = TextField(supervision, "language").value_or("");
  ASSIGN_OR_RETURN(double start, NumberField(supervision, "start", -kMaxSeconds, kMaxSeconds));
  ASSIGN_OR_RETURN(const double duration, NumberField(supervision, "duration", 0, kMaxSeconds));
  if (!cut.is_null()) {
    ASSIGN_OR_RETURN(const double cut_start, NumberField(cut, "start", 0, kMaxSeconds));
    ASSIGN_OR_RETURN(const double room, NumberField(cut, "duration", 0, kMaxSeconds));
    if (start < -kRoundingSeconds || start + duration > room + kRoundingSeconds)
      return absl::OutOfRangeError(kBeyondItsCut);
    start = cut_start + std::max(start, 0.0);
  }
  if (start < -kRoundingSeconds) return BadInput("the supervision starts before its recording");
  start = std::max(start, 0.0);
  utterance.segment = {start, duration};
  ASSIGN_OR_RETURN(utterance.speed, ReadSpeed(recording));
  // In a cut of several channels, a supervision may be of one.
  const bool cut_decides =
      FieldOrNull(cut, "channel").is_number() || !HasField(supervision, "channel");
  return ChooseSource(recording, FieldOrNull(cut_decides ? cut : supervision, "channel"),
                      utterance);
}

absl::StatusOr<SpeechRecord> Utterance(const std::string& id, const Json& supervision,
                                       const Json& cut, const Json& recording) {
  SpeechRecord utterance{.id = id};
  RETURN_IF_ERROR(At(Quoted(id), ReadSupervision(supervision, cut, recording, utterance)));
  return utterance;
}

// Equal for a supervision in each cut that has it, and different in a copy at another speed.
uint64_t HashOf(const Json& supervision, const Json& cut) {
  RandomKey hash(0);
  for (const char* name : {"id", "recording_id", "duration", "text"})
    hash = hash.With(FieldOrNull(supervision, name).dump());
  return (HasField(supervision, "id") ? hash : hash.With(cut["id"].dump()).With(supervision.dump()))
      .bits();
}

}  // namespace

bool LhotseReader::Knows(const Json& record) {
  return record.contains("supervisions") || record.contains("tracks") ||
         record.contains("sources") || FieldOrNull(record, "type") == "PaddingCut" ||
         (record.contains("recording_id") && record.contains("start"));
}

absl::Status LhotseReader::Add(const Json& record, const std::string& file, int64_t line) {
  if (record.contains("sources"))
    return BadInput(file, " has Lhotse's recordings, without text; name its supervisions or cuts");
  if (!record.contains("recording_id")) {
    if (const absl::Status status = AddCut(record, file, line); !status.ok())
      visit_(status, file, line);
    return absl::OkStatus();
  }
  if (std::exchange(recordings_beside_, file) != file) RETURN_IF_ERROR(LoadRecordings(file));
  const auto read = [&]() -> absl::StatusOr<SpeechRecord> {
    ASSIGN_OR_RETURN(const std::string id, TextField(record, "id"));
    ASSIGN_OR_RETURN(const std::string name, TextField(record, "recording_id"));
    const auto recording = recordings_.find(name);
    if (recording == recordings_.end() || recording->second.empty()) {
      return BadInput(Quoted(id), ": ", recording == recordings_.end() ? "no" : "more than one",
                      " recording has the id ", Quoted(name));
    }
    return Utterance(id, record, Json(), Json::parse(recording->second));
  };
  visit_(read(), file, line);
  return absl::OkStatus();
}

absl::Status LhotseReader::AddCut(const Json& cut, const std::string& file, int64_t line) {
  ASSIGN_OR_RETURN(const std::string id, TextField(cut, "id"));
  if (cut.contains("tracks") || FieldOrNull(cut, "type") == "PaddingCut")
    return BadInput(Quoted(id),
                    ": a mixed or padded cut; write its audio with Lhotse's save_audios");
  if (!HasField(cut, "recording"))
    return BadInput(Quoted(id), ": the cut has no recording, and stored features are not read");
  const Json& supervisions = FieldOrNull(cut, "supervisions");
  if (!supervisions.is_array() || supervisions.empty())
    return BadInput(Quoted(id), ": the cut has no supervisions, and so no text");
  // trim_to_supervisions names each cut after its own supervision.
  const bool is_trimmed = std::ranges::any_of(
      supervisions, [&](const Json& one) { return FieldOrNull(one, "id") == id; });
  for (int number = 1; const Json& supervision : supervisions) {
    const std::string numbered = supervisions.size() == 1 ? id : absl::StrCat(id, "/", number++);
    const std::string own_id =
        is_trimmed ? TextField(supervision, "id").value_or(numbered) : numbered;
    const uint64_t hash = HashOf(supervision, cut);
    if (whole_.contains(hash)) continue;
    absl::StatusOr<SpeechRecord> utterance = Utterance(own_id, supervision, cut, cut["recording"]);
    if (absl::IsOutOfRange(utterance.status())) {
      partial_.try_emplace(hash, own_id, file, line);
      continue;
    }
    whole_.insert(hash);
    partial_.erase(hash);
    visit_(std::move(utterance), file, line);
  }
  return absl::OkStatus();
}

void LhotseReader::Finish() {
  std::vector<Partial> left;
  for (auto& [hash, partial] : std::exchange(partial_, {})) left.push_back(std::move(partial));
  std::ranges::stable_sort(left, {},
                           [](const Partial& one) { return std::tie(one.file, one.line); });
  for (const auto& [id, file, line] : left)
    visit_(BadInput(Quoted(id), ": ", kBeyondItsCut), file, line);
}

absl::Status LhotseReader::LoadRecordings(const std::filesystem::path& supervisions) {
  const std::filesystem::path beside =
      supervisions.parent_path() /
      absl::StrReplaceAll(supervisions.filename().native(), {{"supervisions", "recordings"}});
  if (beside == supervisions || !Exists(beside)) {
    return BadInput(supervisions.string(),
                    " has Lhotse's supervisions, and their recordings are missing: ",
                    "the two files' names must differ in those words alone");
  }
  recordings_.clear();
  absl::Status status;
  const auto add = [&](const absl::StatusOr<Json>& record, const std::string& file, int64_t line) {
    const absl::StatusOr<std::string> id = record.ok() ? TextField(*record, "id") : record.status();
    status.Update(At(absl::StrCat(file, ":", line), id.status()));
    if (id.ok() && !recordings_.emplace(*id, record->dump()).second) recordings_[*id].clear();
  };
  RETURN_IF_ERROR(ForEachRecord(beside, {}, add));
  return status;
}

}  // namespace lockstep
