// Whisper's network (Radford et al. 2022), with the parameter names of transformers'
// WhisperForConditionalGeneration.
#pragma once

#include "models/asr/whisper/log_mel.h"
#include "models/asr/whisper/whisper_settings.h"
#include "models/network.h"
#include "models/nn/decoder.h"

namespace lockstep {

class Whisper final : public Network {
 public:
  // Refuses a config that describes what this network does not compute.
  static absl::StatusOr<std::unique_ptr<Whisper>> Create(const ModelSource& source,
                                                         const WhisperSettings& settings,
                                                         bool recompute);

  Whisper(const WhisperSettings& settings, const TransformerShape& encoder,
          const TransformerShape& decoder);

  const LogMel& log_mel() const { return log_mel_; }

  // `features` are [window, frame, bin], on the CPU.
  std::unique_ptr<Aligning> Encode(const at::Tensor& features, Dropout dropout = {}) const;

  absl::Status Initialize(const std::optional<std::filesystem::path>& folder, RandomKey) override;
  absl::Status Save(const std::filesystem::path& folder, Json& config) override;

 private:
  LogMel log_mel_;
  const WeightAndBias* first_convolution_;
  const WeightAndBias* second_convolution_;
  at::Tensor encoder_positions_;
  Transformer encoder_;
  const LayerNorm* encoder_norm_;
  Decoder decoder_;
};

}  // namespace lockstep
