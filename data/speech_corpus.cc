#include "data/speech_corpus.h"

#include <absl/strings/str_format.h>

#include <cmath>

#include "base/json.h"
#include "base/lines.h"
#include "base/status.h"
#include "base/text.h"
#include "data/record_audit.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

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
  if (record.contains("id")) return IdField(record, "id");
  ASSIGN_OR_RETURN(std::string path, StringField(record, "audio_filepath"));
  const auto offset = record.find("offset");
  return offset != record.end() && offset->is_number() ? path + "@" + offset->dump() : path;
}

absl::StatusOr<std::string> ReadText(const Json& record) {
  ASSIGN_OR_RETURN(std::string text, StringField(record, "text"));
  RETURN_IF_ERROR(At("\"text\"", CheckScorable(text)));
  text = Composed(SingleSpaced(text));
  if (Printable(text) == text) return text;
  return BadInput("\"text\" holds a control character: ", Quoted(text));
}

absl::Status ReadTextAndAudio(const Json& record, const fs::path& manifest,
                              const SpeechCorpusOptions& options, Utterance& utterance) {
  ASSIGN_OR_RETURN(utterance.text, ReadText(record));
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
  if (path.empty()) return Quoted(utterance.id);
  return absl::StrCat(path, ":", utterance.line, ": ", Quoted(utterance.id));
}

absl::StatusOr<SpeechCorpus> ReadSpeechCorpus(const fs::path& manifest,
                                              const SpeechCorpusOptions& options) {
  SpeechCorpus corpus{.path = manifest};
  RecordAudit audit(manifest, options.slice);
  const auto add = [&](std::string_view line, int64_t number) -> absl::Status {
    ASSIGN_OR_RETURN(const Json record, ParseJsonObject(line));
    Utterance utterance{.line = number};
    ASSIGN_OR_RETURN(utterance.id, ReadId(record));
    RETURN_IF_ERROR(audit.ClaimId(utterance.id, number));
    RETURN_IF_ERROR(
        At(Quoted(utterance.id), ReadTextAndAudio(record, manifest, options, utterance)));
    corpus.utterances.push_back(std::move(utterance));
    return absl::OkStatus();
  };
  int64_t records = 0;
  RETURN_IF_ERROR(ForEachLine(manifest, [&](std::string_view line, int64_t number) {
    if (options.slice.Holds(records++)) {
      audit.Note(number, add(line, number));
    } else if (options.other_text) {
      // A bad record is reported with its own slice.
      options.other_text(ReadText(ParseJsonObject(line).value_or(Json::object())).value_or(""));
    }
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(
      corpus.skipped,
      audit.Conclude(options.skip_bad_records,
                     R"(Each line should be a JSON object with "audio_filepath" and "text".)"));
  return corpus;
}

absl::StatusOr<SpeechCorpus> ListAudioFiles(std::span<const std::string> files,
                                            const SpeechCorpusOptions& options) {
  SpeechCorpus corpus;
  for (const std::string& file : files) {
    Utterance& utterance = corpus.utterances.emplace_back(file);
    RETURN_IF_ERROR(
        ReadTextAndAudio({{"audio_filepath", file}, {"text", ""}}, "", options, utterance));
  }
  return corpus;
}

}  // namespace lockstep
