// What //tools:check_data finds in speech corpora.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "data/corpora/speech_corpus.h"

namespace lockstep {

class SpeechSurvey {
 public:
  // With `decode`, reads all the audio. `warn` hears of usable records that look wrong.
  static SpeechSurvey Of(const std::string& path, SpeechCorpusOptions options, bool decode,
                         const BadRecordVisitor& warn);

  int64_t size() const { return std::ssize(corpus_.utterances); }
  int64_t problems() const { return problems_; }

  // Prints each utterance as it was read, in JSON Lines.
  void PrintRecords() const;

  Json ToJson() const;
  // How many of its utterances have something in common with `other`, and how many words do not.
  Json Overlap(const SpeechSurvey& other) const;

  static std::string AsText(const Json& survey);
  static std::string OverlapAsText(const Json& overlap);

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

}  // namespace lockstep
