#include "models/asr/whisper/word_times.h"

#include "kernels/softmax.h"
#include "kernels/sums.h"
#include "models/objectives/likelihood.h"

namespace lockstep {
namespace {

std::span<const float> ValuesOf(const at::Tensor& tensor) {
  return {tensor.const_data_ptr<float>(), static_cast<size_t>(tensor.numel())};
}

// Returns the median of each value of [row, frame] and its three neighbours on either side.
std::vector<float> Smoothed(std::span<const float> values, int64_t frames) {
  constexpr int64_t kReach = 3;
  std::vector<float> medians(values.size());
  for (int64_t cell = 0; cell < std::ssize(values); ++cell) {
    const int64_t frame = cell % frames;
    std::array<float, 2 * kReach + 1> near{};
    for (int64_t i = -kReach; i <= kReach; ++i)
      near[i + kReach] = values[cell + std::clamp(i, -frame, frames - 1 - frame)];
    std::ranges::nth_element(near, near.begin() + kReach);
    medians[cell] = near[kReach];
  }
  return medians;
}

// The warping gives every frame to some token. This takes the pauses off both ends of each word.
void TrimPauses(std::vector<TimedWord>& words, const at::Tensor& features) {
  constexpr float kPauseBelowPeak = 0.75;  // That is 30 dB.
  const at::Tensor loudness = features.unflatten(0, {-1, 2}).amax({1, 2});
  const std::span<const float> levels = ValuesOf(loudness);
  for (TimedWord& word : words) {
    int64_t begin = std::llround(word.start / kWhisperFrameSeconds);
    int64_t end = std::llround(word.end / kWhisperFrameSeconds);
    if (begin >= end) continue;
    const float quiet = std::ranges::max(levels.subspan(begin, end - begin)) - kPauseBelowPeak;
    while (levels[begin] < quiet) ++begin;
    while (levels[end - 1] < quiet) --end;
    word.start = begin * kWhisperFrameSeconds;
    word.end = end * kWhisperFrameSeconds;
  }
}

}  // namespace

std::vector<TimedWord> AlignWords(const Aligning& decoder, int64_t source,
                                  const at::Tensor& features, const std::string& language,
                                  const Tokens& text, const WhisperSettings& settings) {
  if (text.empty()) return {};
  const int64_t frames = features.size(0) / 2;
  Tokens target = settings.Prefix(language, /*has_timestamps=*/false);
  const int64_t first = std::ssize(target);
  std::ranges::copy(text, std::back_inserter(target));
  target.push_back(settings.tokens.end);
  std::vector<SourceHead> heads;
  heads.reserve(settings.alignment_heads.size());
  for (const auto [block, head] : settings.alignment_heads) heads.push_back({block, head});
  const auto [logits, scores] = decoder.Read(source, target, heads);
  // Each frame's weights are scaled across the tokens, since some frames draw all tokens'
  // attention.
  using kernels::MeanAlong;
  const at::Tensor weights = kernels::Softmax(scores.slice(2, 0, frames));
  const at::Tensor centred = weights - MeanAlong(weights, 1);
  const at::Tensor scaled = centred * MeanAlong(centred * centred, 1).rsqrt();
  const at::Tensor pull =
      MeanAlong(scaled.nan_to_num(0, 0, 0), 0)[0].slice(0, first).contiguous().cpu();
  const at::Tensor confidences =
      PickTokens(kernels::LogSoftmax(logits), {&target, 1}).slice(0, first).nan_to_num(-1e30).cpu();
  std::vector<TimedWord> words =
      TimeWords(*settings.tokenizer, text, WarpTokens(Smoothed(ValuesOf(pull), frames), frames),
                ValuesOf(confidences), kWhisperFrameSeconds);
  TrimPauses(words, features);
  ShortenStretched(words);
  return words;
}

}  // namespace lockstep
