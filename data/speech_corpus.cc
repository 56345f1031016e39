#include "data/speech_corpus.h"

#include <absl/strings/str_format.h>

#include <cmath>
#include <iostream>
#include <unordered_map>

#include "base/json.h"
#include "base/lines.h"
#include "base/problems.h"
#include "base/status.h"
#include "base/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// Scoring takes time in the square of a transcript's length.
constexpr size_t kMaxTranscriptBytes = 64 << 10;

// From the manifest's folder, or else from the working folder.
fs::path FindAudio(const fs::path& manifest, const fs::path& stated) {
  fs::path beside = manifest.parent_path() / stated;
  std::error_code ignored;
  return fs::exists(beside, ignored) || !fs::exists(stated, ignored) ? beside : stated;
}

absl::StatusOr<double> Seconds(const Json& record, std::string_view key, double absent) {
  const auto field = record.find(key);
  if (field == record.end() || field->is_null()) return absent;
  if (field->is_number() && field->get<double>() >= 0) return field->get<double>();
  return BadInput("\"", key, "\" must be a number of seconds from 0");
}

// Only with an offset does the duration count: otherwise the audio's header is trusted.
absl::Status CutSegment(const Json& record, AudioClip& clip) {
  ASSIGN_OR_RETURN(const double offset, Seconds(record, "offset", -1));
  if (offset < 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const double duration, Seconds(record, "duration", clip.seconds() - offset));
  constexpr double kRoundingSeconds = 0.1;
  if (offset >= clip.seconds() || offset + duration > clip.seconds() + kRoundingSeconds) {
    return BadInput(absl::StrFormat("%s: lasts %g s, but the segment is %g s from %g s", clip.path,
                                    clip.seconds(), duration, offset));
  }
  clip.start = std::llround(offset * clip.sample_rate);
  clip.samples =
      std::min<int64_t>(std::llround(duration * clip.sample_rate), clip.samples - clip.start);
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadId(const Json& record) {
  const auto id = record.find("id");
  if (id != record.end()) return id->is_number_integer() ? id->dump() : StringField(record, "id");
  ASSIGN_OR_RETURN(std::string path, StringField(record, "audio_filepath"));
  const auto offset = record.find("offset");
  return offset != record.end() && offset->is_number() ? path + "@" + offset->dump() : path;
}

absl::Status ReadTextAndAudio(const Json& record, const fs::path& manifest,
                              const SpeechCorpusOptions& options, Utterance& utterance) {
  ASSIGN_OR_RETURN(const std::string text, StringField(record, "text"));
  if (text.size() > kMaxTranscriptBytes) {
    return BadInput("\"text\" is longer than the limit of ", kMaxTranscriptBytes, " bytes");
  }
  utterance.text = Composed(SingleSpaced(text));
  if (Printable(utterance.text) != utterance.text) {
    return BadInput("\"text\" holds a control character: ", Quoted(utterance.text));
  }
  ASSIGN_OR_RETURN(const std::string path, StringField(record, "audio_filepath"));
  if (path.empty() || path.find('\0') != std::string::npos) {
    return BadInput("\"audio_filepath\" is empty or holds a NUL");
  }
  ASSIGN_OR_RETURN(utterance.audio, ProbeAudio(FindAudio(manifest, path)));
  RETURN_IF_ERROR(CutSegment(record, utterance.audio));
  const double seconds = utterance.audio.seconds();
  if (seconds >= options.min_seconds && seconds <= options.max_seconds) return absl::OkStatus();
  return BadInput(absl::StrFormat("%s: too %s: %g s, and a clip takes %g to %g s",
                                  utterance.audio.path,
                                  seconds < options.min_seconds ? "short" : "long", seconds,
                                  options.min_seconds, options.max_seconds));
}

}  // namespace

std::string SpeechCorpus::Describe(const Utterance& utterance) const {
  return absl::StrCat(path, ":", utterance.line, ": ", Quoted(utterance.id));
}

absl::StatusOr<SpeechCorpus> ReadSpeechCorpus(const fs::path& manifest,
                                              const SpeechCorpusOptions& options) {
  SpeechCorpus corpus{.path = manifest};
  std::unordered_map<std::string, int64_t> lines_by_id;
  const auto add = [&](std::string_view line, int64_t number) -> absl::Status {
    ASSIGN_OR_RETURN(const Json record, ParseJsonObject(line));
    Utterance utterance{.line = number};
    ASSIGN_OR_RETURN(utterance.id, ReadId(record));
    if (const auto [first, is_new] = lines_by_id.emplace(utterance.id, number); !is_new) {
      return BadInput("the id ", Quoted(utterance.id), " is also on line ", first->second);
    }
    RETURN_IF_ERROR(
        At(Quoted(utterance.id), ReadTextAndAudio(record, manifest, options, utterance)));
    corpus.utterances.push_back(std::move(utterance));
    return absl::OkStatus();
  };
  Problems problems;
  RETURN_IF_ERROR(ForEachLine(manifest, [&](std::string_view line, int64_t number) {
    if (const absl::Status status = add(line, number); !status.ok()) {
      problems.Add(absl::StrCat(corpus.path, ":", number), Printable(status.message()));
    }
    return absl::OkStatus();
  }));
  corpus.skipped = problems.count();
  if (corpus.utterances.empty()) {
    return BadInput(corpus.path, " has no usable record. Each line should be a JSON object with ",
                    "\"audio_filepath\" and \"text\".", problems.List());
  }
  if (corpus.skipped == 0) return corpus;
  const std::string summary =
      absl::StrCat(corpus.skipped, " of the ", corpus.skipped + corpus.utterances.size(),
                   " records in ", corpus.path);
  if (!options.skip_bad_records) {
    return BadInput(summary, " cannot be used. Mend them, or pass --skip_bad_records.",
                    problems.List());
  }
  // Not through glog, which cuts long messages.
  std::cerr << absl::StrCat("warning: skipping ", summary, ":", problems.List(), "\n");
  return corpus;
}

}  // namespace lockstep
