#include <gflags/gflags.h>

#include <iostream>
#include <sstream>

#include "base/machine.h"
#include "base/program/command_line.h"
#include "base/program/program.h"
#include "base/status.h"
#include "base/text/text.h"
#include "tools/speech_survey.h"
#include "tools/summary_survey.h"

DEFINE_string(normalize_text, "none",
              "For the transcripts: the rules of `train --normalize_text`.");
DEFINE_bool(read_audio, true,
            "Read all the audio, to find damage, silence and copies. Otherwise the headers alone.");
DEFINE_bool(json, false, "Print the figures as JSON.");
DEFINE_bool(list, false,
            "In place of the figures, print each usable record as it was read, in JSON Lines.");

namespace lockstep {
namespace {

constexpr std::string_view kUsage =
    R"(Describes corpora of speech or of summaries and their overlap, and lists every problem.
It fails if there is one.

  tools/bazel run //tools:check_data -- data/train data/dev data/test)";

// The Conformer's, which is the longest that a model needs.
constexpr double kMinSeconds = 0.085;

BadRecordVisitor Printer(const char* kind, std::ostream& out = std::cerr) {
  return [kind, &out](std::string_view where, std::string_view cause) {
    out << absl::StrCat(kind, ": ", where, where.empty() ? "" : ": ", cause, "\n");
  };
}

template <typename Survey>
absl::Status Report(const std::vector<Survey>& surveys) {
  Json report = {{"corpora", Json::array()}, {"overlaps", Json::array()}};
  std::string text;
  int64_t problems = 0;
  for (const Survey& survey : surveys) {
    problems += survey.problems();
    if (FLAGS_list) survey.PrintRecords();
    text += Survey::AsText(report["corpora"].emplace_back(survey.ToJson()));
  }
  for (size_t later = 1; later < surveys.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier)
      text += Survey::OverlapAsText(
          report["overlaps"].emplace_back(surveys[later].Overlap(surveys[earlier])));
  }
  if (!FLAGS_list) std::cout << (FLAGS_json ? JsonLine(report) : text);
  return problems == 0 ? absl::OkStatus() : BadInput("problems found: ", problems);
}

bool HoldsSummaries(const std::string& corpus, const FieldNames& fields) {
  const auto ignore = [](std::string_view, std::string_view) {};
  const absl::StatusOr<SummaryCorpus> read =
      ReadSummaryCorpus(corpus, {.fields = fields, .bad_record = ignore});
  // A speech corpus may have the fields "source" and "target" too, with paths as its sources.
  return read.ok() && std::ranges::any_of(read->documents, [](const Document& each) {
           const size_t extension = std::filesystem::path(each.source).extension().native().size();
           return CountWords(each.source) > 5 || extension < 2 || extension > 6;
         });
}

absl::Status Main(const Arguments& corpora) {
  if (corpora.empty()) return BadInput("name the corpora, the training split first; see --help");
  SpeechCorpusOptions options{.sources = {.header_cache = CacheFolder("audio_headers")},
                              .min_seconds = kMinSeconds};
  RETURN_IF_ERROR(ReadFlags({options.sources.fields.Settings(), options.sources.Settings()}));
  ASSIGN_OR_RETURN(options.text_rules,
                   At("--normalize_text", TextRules::Parse(FLAGS_normalize_text)));
  // The first corpus's problems wait until it is known to be speech.
  std::ostringstream held;
  options.bad_record = Printer("problem", held);
  std::vector<SpeechSurvey> speech;
  speech.push_back(SpeechSurvey::Of(corpora[0], options, FLAGS_read_audio, Printer("warning")));
  if (speech[0].size() == 0 && HoldsSummaries(corpora[0], options.sources.fields)) {
    std::vector<SummarySurvey> summaries;
    for (const std::string& corpus : corpora)
      summaries.push_back(SummarySurvey::Of(corpus, options.sources.fields, Printer("problem"),
                                            Printer("warning")));
    return Report(summaries);
  }
  std::cerr << held.view();
  options.bad_record = Printer("problem");
  for (const std::string& corpus : std::span(corpora).subspan(1))
    speech.push_back(SpeechSurvey::Of(corpus, options, FLAGS_read_audio, Printer("warning")));
  return Report(speech);
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  lockstep::DeclareFlags({lockstep::FieldNames().Settings(), lockstep::SpeechSources().Settings()});
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main,
                              lockstep::Operands::kTaken);
}
