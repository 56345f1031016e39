// Every speech format, with the text rules.

#include <glog/logging.h>

#include "base/text/text.h"
#include "data/corpora/speech_corpus.h"
#include "tools/fuzz/fuzzer.h"

namespace lockstep {

void Fuzz(const std::filesystem::path&, std::span<const std::filesystem::path> files) {
  const TextRules rules{.nfkc = true, .lower = true, .no_punctuation = true, .cjk = true};
  const absl::StatusOr<SpeechCorpus> corpus =
      ReadSpeechCorpus(files[0], {.text_rules = rules,
                                  .min_seconds = 0.001,
                                  .skip_bad_records = true,
                                  .slice = {.already_checked = true}});
  if (!corpus.ok()) return;
  for (const Utterance& utterance : corpus->utterances) {
    CHECK(IsUtf8(rules.Spaced(utterance.text))) << corpus->Describe(utterance);
    CHECK(utterance.audio.start >= 0 && utterance.audio.samples > 0);
    ReadAudio(utterance.audio, 16'000).IgnoreError();
  }
}

}  // namespace lockstep
