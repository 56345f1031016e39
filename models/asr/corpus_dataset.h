// What the datasets of all recognizers share: an example for each utterance of a corpus.
#pragma once

#include <iostream>

#include "base/text/text.h"
#include "data/corpora/speech_corpus.h"
#include "data/features/filter_bank.h"
#include "models/task.h"

namespace lockstep {

// Says whether a clip that could not be read is left out, and if so warns of it. `name` starts the
// warning.
inline bool SkipsClip(const absl::Status& status, bool skips_damaged_clips, std::string_view name) {
  if (!skips_damaged_clips || !absl::IsInvalidArgument(status)) return false;
  std::cerr << absl::StrCat("warning: skipping ", name, ": ", Printable(status.message()), "\n");
  return true;
}

// Its lengths count samples at 16 kHz.
class CorpusDataset : public Dataset {
 public:
  CorpusDataset(SpeechCorpus corpus, double batch_seconds)
      : corpus_(std::move(corpus)), budget_(std::llround(batch_seconds * kFeatureSampleRate)) {
    for (const Utterance& utterance : corpus_.utterances)
      lengths_.push_back(ResampledLength(utterance.audio, kFeatureSampleRate, 1));
  }

  std::span<const int64_t> lengths() const override { return lengths_; }
  int64_t budget() const override { return budget_; }
  LengthUnit unit() const override { return {"audio_seconds", kFeatureSampleRate}; }
  const std::string& id(int64_t example) const override { return corpus_.utterances[example].id; }
  std::string_view speaker(int64_t example) const override {
    return corpus_.utterances[example].speaker;
  }
  std::span<const std::string> references(int64_t example) const override {
    return {&corpus_.utterances[example].text, 1};
  }
  Json Omissions() const override { return {{"skipped_records", corpus_.skipped}}; }

 protected:
  const SpeechCorpus corpus_;

 private:
  int64_t budget_;
  std::vector<int64_t> lengths_;
};

}  // namespace lockstep
