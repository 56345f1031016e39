#include <gflags/gflags.h>

#include <iostream>

#include "base/machine.h"
#include "base/program/command_line.h"
#include "base/program/program.h"
#include "base/status.h"
#include "tools/corpus_survey.h"

DEFINE_string(normalize_text, "none",
              "For the transcripts: the rules of `train --normalize_text`.");
DEFINE_bool(read_audio, true,
            "Read all the audio, to find damage, silence and copies. Otherwise the headers alone.");
DEFINE_bool(json, false, "Print the figures as JSON.");
DEFINE_bool(list, false,
            "In place of the figures, print each usable utterance as it was read, in JSON Lines.");

namespace lockstep {
namespace {

constexpr std::string_view kUsage =
    R"(Describes speech corpora and their overlap, and lists every problem. Fails if there is one.

  tools/bazel run //tools:check_data -- data/train data/dev data/test)";

// The Conformer's, which is the longest that a model needs.
constexpr double kMinSeconds = 0.085;

BadRecordVisitor Printer(const char* kind) {
  return [kind](std::string_view where, std::string_view cause) {
    std::cerr << absl::StrCat(kind, ": ", where, where.empty() ? "" : ": ", cause, "\n");
  };
}

void PrintUtterances(const SpeechCorpus& corpus) {
  for (const Utterance& utterance : corpus.utterances) {
    const AudioClip& clip = utterance.audio;
    Json json = {{"id", utterance.id},
                 {"audio", clip.source.Name()},
                 {"offset", clip.start / (clip.sample_rate * clip.speed)},
                 {"duration", clip.seconds()},
                 {"text", utterance.text}};
    if (clip.channel != kAllChannels) json["channel"] = clip.channel;
    if (!utterance.speaker.empty()) json["speaker"] = utterance.speaker;
    std::cout << JsonLine(json);
  }
}

void PrintFigures(const std::vector<CorpusSurvey>& surveys) {
  Json report = {{"corpora", Json::array()}, {"overlaps", Json::array()}};
  std::string text;
  for (const CorpusSurvey& survey : surveys)
    text += SurveyAsText(report["corpora"].emplace_back(survey.ToJson()));
  for (size_t later = 1; later < surveys.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier)
      text +=
          OverlapAsText(report["overlaps"].emplace_back(surveys[later].Overlap(surveys[earlier])));
  }
  std::cout << (FLAGS_json ? JsonLine(report) : text);
}

absl::Status Main(const Arguments& corpora) {
  if (corpora.empty()) return BadInput("name the corpora, the training split first; see --help");
  SpeechCorpusOptions options{.sources = {.header_cache = CacheFolder("audio_headers")},
                              .min_seconds = kMinSeconds,
                              .bad_record = Printer("problem")};
  RETURN_IF_ERROR(ReadFlags({options.sources.fields.Settings(), options.sources.Settings()}));
  ASSIGN_OR_RETURN(options.text_rules,
                   At("--normalize_text", TextRules::Parse(FLAGS_normalize_text)));
  std::vector<CorpusSurvey> surveys;
  int64_t problems = 0;
  for (const std::string& corpus : corpora) {
    surveys.push_back(CorpusSurvey::Of(corpus, options, FLAGS_read_audio, Printer("warning")));
    problems += surveys.back().problems();
    if (FLAGS_list) PrintUtterances(surveys.back().corpus());
  }
  if (!FLAGS_list) PrintFigures(surveys);
  return problems == 0 ? absl::OkStatus() : BadInput("problems found: ", problems);
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  lockstep::DeclareFlags({lockstep::FieldNames().Settings(), lockstep::SpeechSources().Settings()});
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main,
                              lockstep::Operands::kTaken);
}
