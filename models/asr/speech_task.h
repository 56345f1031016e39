// What all recognizers share: corpora, text, the losses and decoding. A model adds its network and
// its folder.
#pragma once

#include "models/asr/attention_decoder.h"
#include "models/asr/speech_dataset.h"

namespace lockstep {

struct EncodedSpeech {
  at::Tensor logits;            // [clip, frame, token], for CTC.
  std::vector<int64_t> frames;  // Of each clip.
  at::Tensor states;            // [clip, frame, width], if there is a decoder to attend to them.
};

class SpeechTask : public Task {
 public:
  std::vector<LossTerm> terms(Split split) const final;
  std::vector<std::string> metrics() const final;
  std::optional<TextRules> text_rules() const final { return settings_.text_rules; }
  Json DecodingSettings() const final { return settings_.Decoding(); }

  absl::StatusOr<std::unique_ptr<Dataset>> Open(const std::filesystem::path& path, Split split,
                                                Slice slice) final;
  absl::StatusOr<std::unique_ptr<Dataset>> OpenUnlabelled(std::span<const std::string> files) final;

  std::vector<LossSum> Loss(const Batch& batch, RandomKey key) final;
  Predictions Predict(const Batch& batch) final;

  // With a key, as in training.
  virtual EncodedSpeech Encode(const SpeechBatch& batch, std::optional<RandomKey> key) const = 0;

 protected:
  // Call first. `stored` has the settings of the model's folder, and `where` names them.
  absl::Status Configure(const TaskOptions& options, bool has_decoder, const Json& stored,
                         std::string_view where);
  // Call when the vocabulary is known: from the folder, or else in BuildFor.
  void SetVocabulary(std::unique_ptr<Vocabulary> vocabulary);

  const TaskOptions& options() const { return options_; }
  const Vocabulary& vocabulary() const { return *vocabulary_; }
  const Json& SettingsToStore() const { return settings_to_store_; }

 private:
  virtual SpeechFrontEnd FrontEnd() const = 0;
  virtual const AttentionDecoder* decoder() const { return nullptr; }
  // Makes a new vocabulary from `texts`, and the network for it.
  virtual absl::Status BuildFor(const SpeechCorpus& corpus,
                                const std::vector<std::string>& texts) = 0;

  SpeechModel Model() const {
    return {FrontEnd(), *vocabulary_, settings_, has_decoder_, options_.skip_bad_records};
  }
  Predictions PredictReadClips(const SpeechBatch& speech) const;
  std::vector<LossSum> Losses(const SpeechBatch& batch, const EncodedSpeech& encoded,
                              Dropout dropout, double smoothing) const;

  TaskOptions options_;
  bool has_decoder_ = false;
  SpeechSettings settings_;
  Json settings_to_store_;  // Without the letter case that a vocabulary implies.
  std::unique_ptr<Vocabulary> vocabulary_;
};

}  // namespace lockstep
