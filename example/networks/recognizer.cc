// A recognizer of one's own: a Transformer on a plain spectrogram. Lockstep adds the corpora, the
// vocabulary, CTC, the searches, long recordings and the model folder.

#include "api/models.h"

namespace example {
namespace {

using lockstep::AddLayer;
using lockstep::Linear;
using lockstep::RandomKey;

constexpr int64_t kFrameSamples = 640;
constexpr int64_t kWidth = 32;

// Returns [frame, frequency].
at::Tensor Spectrogram(std::span<const float> samples, std::optional<RandomKey>) {
  const at::Tensor clip = at::tensor(at::ArrayRef(samples.data(), samples.size()));
  return at::fft_rfft(clip.unfold(0, kFrameSamples, kFrameSamples)).abs().log1p();
}

class SpectrumRecognizer final : public lockstep::Recognizer {
 public:
  explicit SpectrumRecognizer(const lockstep::TaskOptions& options)
      : dropout_(options.dropout), recompute_(options.recompute_activations) {}

  lockstep::SpeechFrontEnd FrontEnd() const override {
    return {.min_samples = kFrameSamples,
            .frame_samples = kFrameSamples,
            .output_frames = [](int64_t samples) { return samples / kFrameSamples; },
            .features = Spectrogram};
  }

  void Build(const lockstep::Tokenizer& tokenizer) override {
    input_ = &AddLayer<Linear>(*this, "input", kFrameSamples / 2 + 1, kWidth);
    encoder_ = lockstep::AddTransformer(*this, {.blocks = 1,
                                                .width = kWidth,
                                                .heads = 2,
                                                .feed_forward_width = 64,
                                                .recompute = recompute_});
    output_ = &AddLayer<Linear>(*this, "output", kWidth, tokenizer.size());
  }

  lockstep::EncodedSpeech Encode(const at::Tensor& features, std::span<const int64_t> lengths,
                                 std::optional<RandomKey> key) const override {
    lockstep::Dropout dropout = key ? lockstep::Dropout(dropout_, *key) : lockstep::Dropout();
    const auto places = lockstep::Places::Of(lengths, features.device());
    const at::Tensor x = (*input_)(places.Pack(features)) + places.Waves(kWidth);
    return {.logits = places.Pad((*output_)(encoder_(x, places, dropout)))};
  }

 private:
  double dropout_;
  bool recompute_;
  const Linear* input_ = nullptr;
  lockstep::Transformer encoder_;
  const Linear* output_ = nullptr;
};

const bool recognizer_registered = lockstep::RegisterRecognizer(
    {.model_type = "spectrum-recognizer",
     .presets = {{"spectrum-tiny", lockstep::Json::object()}},
     .create = [](const lockstep::ModelSource&, const lockstep::TaskOptions& options) {
       return std::make_unique<SpectrumRecognizer>(options);
     }});

}  // namespace
}  // namespace example
