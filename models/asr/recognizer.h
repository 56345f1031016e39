// A family of recognizers supplies a network. The task brings corpora, text rules, vocabularies,
// the losses, the searches, long recordings and the model folder.
#pragma once

#include "data/audio/audio.h"
#include "data/tokenizers/vocabulary.h"
#include "models/network.h"
#include "models/nn/conditioned.h"

namespace lockstep {

// How a network takes its audio. Samples are mono, at 16 kHz.
struct SpeechFrontEnd {
  int64_t min_samples;    // A shorter clip is a bad record, or padded if a high speed made it so.
  int64_t frame_samples;  // The distance from one output frame to the next.
  std::function<int64_t(int64_t samples)> output_frames;
  // Returns one clip's features as [time, ...]. In training there is a key, which stands for one
  // use of that clip. Any thread may call it.
  std::function<at::Tensor(std::span<const float> samples, std::optional<RandomKey> key)> features;
};

struct EncodedSpeech {
  at::Tensor logits;  // CTC's, as [clip, frame, token].
  // A network with an attention decoder sets this. CTC's blank starts and ends its sequences.
  std::shared_ptr<const Conditioned> decoder = nullptr;
};

class Recognizer : public Network {
 public:
  virtual SpeechFrontEnd FrontEnd() const = 0;
  virtual bool has_decoder() const { return false; }

  // Adds the layers. The task calls it once, when it has the tokenizer.
  virtual void Build(const Tokenizer& tokenizer) = 0;

  // `features` are [clip, time, ...] on the network's device, with zeros past each clip's length.
  // In training there is a key, for dropout and the like.
  virtual EncodedSpeech Encode(const at::Tensor& features, std::span<const int64_t> lengths,
                               std::optional<RandomKey> key) const = 0;

  // A family with its own kind of tokenizer overrides these two. The characters in `added`
  // become tokens after those of the folder.
  virtual TokenizerOr ReadTokenizer(const std::filesystem::path& folder,
                                    std::span<const std::string> added) const {
    return LoadVocabulary(folder, added);
  }
  virtual TokenizerOr MakeTokenizer(const VocabularyOptions& options,
                                    const std::vector<std::string>& texts) const {
    return BuildVocabulary(options, texts);
  }

  // After Initialize, a preset may take statistics from a sample of the training clips.
  virtual absl::Status Measure(std::span<const AudioClip>, SharedMap) { return absl::OkStatus(); }

  // Says that the task's settings are at the top of config.json, and not under kSettingsKey.
  virtual bool has_flat_config() const { return false; }
};

// Call it before main. Returns true.
bool RegisterRecognizer(NetworkFamily<Recognizer> family);

}  // namespace lockstep
