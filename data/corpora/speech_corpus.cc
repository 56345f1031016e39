#include "data/corpora/speech_corpus.h"

#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include <cmath>

#include "base/file.h"
#include "base/progress.h"
#include "base/status.h"
#include "base/text/text.h"
#include "data/audio/header_cache.h"
#include "data/corpora/speech_formats/any_format.h"
#include "data/corpora/speech_formats/paths.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

absl::Status CutSegment(const Segment& segment, AudioClip& clip) {
  const double per_second = clip.sample_rate * clip.speed;
  const double scale = segment.in_samples ? 1 : per_second;
  const auto whole = static_cast<double>(clip.samples);
  const double start = segment.start * scale;
  const double length = segment.length ? *segment.length * scale : whole - start;
  // The file has been cut out already, and the times are those of its origin.
  constexpr double kRoundingSeconds = 0.02;
  const bool is_as_long =
      segment.length && std::abs(length - whole) <= kRoundingSeconds * per_second;
  if (is_as_long && start > kRoundingSeconds * per_second) return absl::OkStatus();
  // As in Kaldi.
  constexpr double kMaxOvershootSeconds = 0.5;
  if (!(start < whole && length > 0 &&
        start + length <= whole + kMaxOvershootSeconds * per_second)) {
    return BadInput(absl::StrFormat("%s: lasts %g s, but the segment is %g s from %g s",
                                    clip.source.Name(), clip.seconds(), length / per_second,
                                    start / per_second));
  }
  clip.start = std::llround(start);
  clip.samples = std::min<int64_t>(std::llround(length), clip.samples - clip.start);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Transcript(const std::string& stated, const TextRules& rules) {
  RETURN_IF_ERROR(At("the text", CheckScorable(stated)));
  const std::string spaced = SingleSpaced(stated);
  if (Printable(spaced) != spaced)
    return BadInput("the text holds a control character: ", Quoted(spaced));
  return rules.Apply(spaced);
}

class CorpusReader {
 public:
  CorpusReader(const std::string& paths, const SpeechCorpusOptions& options)
      : options_(options),
        corpus_{.path = paths},
        audit_(paths, options.slice, options.bad_record),
        headers_(options.sources.header_cache,
                 absl::StrCat(fs::absolute(paths).string(), " ", options.slice.index, "/",
                              options.slice.count)) {}

  absl::Status Read(const std::string& path, const std::string& id_prefix) {
    const int64_t before = records_;
    const auto visit = [&](absl::StatusOr<SpeechRecord> record, const std::string& file,
                           int64_t line) {
      NoteProgress();
      if (record.ok()) record->id.insert(0, id_prefix);
      if (options_.slice.Holds(records_++)) {
        const Place place = audit_.PlaceOf(file, line);
        audit_.Note(place, record.ok() ? Add(*record, file, place) : record.status());
      } else if (options_.other_text && record.ok()) {
        // A bad record is reported with its own slice.
        options_.other_text(Transcript(record->text, options_.text_rules).value_or(""));
      }
    };
    RETURN_IF_ERROR(ForEachSpeechRecord(
        path, {options_.sources.fields, options_.sources.data_root, options_.needs_text}, visit));
    return records_ > before ? absl::OkStatus() : BadInput(path, " has no records");
  }

  absl::StatusOr<SpeechCorpus> Finish() {
    headers_.Save();
    ASSIGN_OR_RETURN(corpus_.skipped,
                     audit_.Conclude(options_.skip_bad_records, "docs/data.md lists the formats."));
    corpus_.files = audit_.files();
    return std::move(corpus_);
  }

 private:
  absl::Status Add(const SpeechRecord& record, const std::string& file, Place place) {
    // A doubt may be the cause of the errors below.
    for (const std::string& doubt : record.doubts) audit_.Doubt(place, doubt);
    RETURN_IF_ERROR(audit_.ClaimId(record.id, place));
    const std::string name = Quoted(record.id);
    ASSIGN_OR_RETURN(std::string text, At(name, Transcript(options_.needs_text ? record.text : "",
                                                           options_.text_rules)));
    if (options_.check_text) RETURN_IF_ERROR(At(name, options_.check_text(text)));
    ASSIGN_OR_RETURN(AudioClip clip, At(name, FindClip(record, file, place)));
    corpus_.utterances.push_back(
        {record.id, std::move(text), record.speaker, std::move(clip), place, record.language});
    return absl::OkStatus();
  }

  absl::StatusOr<AudioClip> FindClip(const SpeechRecord& record, const std::string& file,
                                     Place place) {
    AudioSource source = record.audio;
    source.command_timeout = options_.sources.command_timeout;
    if (!source.is_command) {
      ASSIGN_OR_RETURN(source.path, FindStatedFile(source.path, file, options_.sources.data_root,
                                                   record.audio_folder));
    } else if (!options_.sources.run_commands) {
      return BadInput("its audio comes from ", source.Name(),
                      "; if you trust this corpus, pass --run_commands");
    }
    ASSIGN_OR_RETURN(const AudioHeader header, headers_.Probe(source));
    if (record.channel >= header.channels) {
      return BadInput(source.Name(), ": has no channel ", record.channel, "; it has ",
                      header.channels, ", counted from 0");
    }
    AudioClip clip = AudioClip::Whole(std::move(source), header);
    clip.channel = record.channel;
    clip.speed = record.speed;
    if (record.segment) RETURN_IF_ERROR(CutSegment(*record.segment, clip));
    RETURN_IF_ERROR(CheckLength(clip, options_));
    if (record.takes_first_channel && clip.channel == kAllChannels && header.channels > 1) {
      clip.channel = 0;
      audit_.Doubt(place,
                   "the audio has several channels, and channel 0 is read, as in Kaldi and WeNet");
    }
    if (const double stated = record.nemo_seconds.value_or(0);
        stated > 0 && std::abs(stated - clip.seconds()) > std::max(0.5, 0.05 * stated)) {
      audit_.Doubt(place,
                   "\"duration\" is far from the length of the audio, which is read whole; NeMo "
                   "reads just so many seconds, and with \"offset\": 0 Lockstep does too");
    }
    return clip;
  }

  const SpeechCorpusOptions& options_;
  SpeechCorpus corpus_;
  RecordAudit audit_;
  HeaderCache headers_;
  int64_t records_ = 0;  // Of all slices.
};

}  // namespace

std::string SpeechCorpus::Describe(const Utterance& utterance) const {
  if (files.empty()) return Quoted(utterance.id);
  return absl::StrCat(Printable(utterance.place.In(files)), ": ", Quoted(utterance.id));
}

absl::StatusOr<SpeechCorpus> ReadSpeechCorpus(const std::string& paths,
                                              const SpeechCorpusOptions& options) {
  std::vector<std::string> each = absl::StrSplit(paths, ',', absl::SkipEmpty());
  if (each.empty()) return BadInput("the path of a corpus is empty");
  if (Exists(paths)) each = {paths};
  CorpusReader reader(paths, options);
  for (size_t i = 0; i < each.size(); ++i)
    RETURN_IF_ERROR(reader.Read(each[i], each.size() == 1 ? "" : absl::StrCat(i + 1, "/")));
  return reader.Finish();
}

absl::Status CheckLength(const AudioClip& clip, const SpeechCorpusOptions& options) {
  const double seconds = clip.seconds();
  if (seconds >= options.min_seconds && seconds <= options.max_seconds) return absl::OkStatus();
  return BadInput(absl::StrFormat("%s: too %s: %g s, and a clip takes %g to %g s",
                                  clip.source.Name(),
                                  seconds < options.min_seconds ? "short" : "long", seconds,
                                  options.min_seconds, options.max_seconds));
}

}  // namespace lockstep
