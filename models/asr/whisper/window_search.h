// Finds the languages and the texts of a batch of encoded windows.
#pragma once

#include "models/asr/whisper/whisper_settings.h"
#include "models/objectives/policy.h"

namespace lockstep {

// What the decoder makes of a window before it writes anything.
struct Impression {
  std::map<std::string, double> languages;  // It has the probability of each code.
  double no_speech;

  std::string BestLanguage() const;
};

std::vector<Impression> Listen(const Conditioned& decoder, int64_t windows,
                               const SpecialTokens& tokens);

struct WindowRequest {
  std::string language;
  double no_speech;
  RandomKey key;  // It decides the samples of the fallback.
};

// Returns each window's tokens, without the prefix and the end token. With the fallback, a text
// that loops or is unlikely is sampled again at rising temperatures, and a window without speech
// has none.
std::vector<Tokens> SearchWindows(const Conditioned& decoder,
                                  std::span<const WindowRequest> windows, bool has_timestamps,
                                  const WhisperSettings& settings);

// Returns the policy that writes each window's text in its language, without timestamps.
Policy WindowPolicy(const std::shared_ptr<const Conditioned>& decoder,
                    std::span<const std::string> languages, double temperature,
                    const WhisperSettings& settings);

}  // namespace lockstep
