// What //tools:check_data finds in speech corpora.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "data/corpora/speech_corpus.h"

namespace lockstep {

class CorpusSurvey {
 public:
  // With `decode`, reads all the audio. `warn` hears of usable records that look wrong.
  static CorpusSurvey Of(const std::string& path, SpeechCorpusOptions options, bool decode,
                         const BadRecordVisitor& warn);

  const SpeechCorpus& corpus() const { return corpus_; }
  int64_t problems() const { return problems_; }

  Json ToJson() const;
  // How many of its utterances have something in common with `other`, and how many words do not.
  Json Overlap(const CorpusSurvey& other) const;

 private:
  using Counts = std::map<std::string, int64_t, std::less<>>;

  void Count(const Utterance& utterance, const TextRules& rules);

  SpeechCorpus corpus_;
  std::vector<uint64_t> audio_hashes_;  // Of each utterance's samples, or else of where they lie.
  int64_t problems_ = 0;
  Counts words_;
  Counts characters_;
  Counts sample_rates_;
  Counts speakers_;
};

std::string SurveyAsText(const Json& survey);
std::string OverlapAsText(const Json& overlap);

}  // namespace lockstep
