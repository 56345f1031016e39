#include "models/asr/whisper/window_search.h"

#include "kernels/runtime/transfer.h"
#include "kernels/softmax.h"
#include "models/asr/whisper/loops.h"
#include "models/asr/whisper/timestamps.h"
#include "models/objectives/likelihood.h"
#include "models/search/generation.h"

namespace lockstep {
namespace {

using Prefixes = std::span<const std::span<const int>>;

// These are the thresholds of Radford et al. (2022), section 4.5.
constexpr double kMinMeanScore = -1;
constexpr double kMaxNoSpeech = 0.6;
constexpr std::array kTemperatures = {0.2, 0.4, 0.6, 0.8, 1.0};

struct Attempt {
  Tokens tokens;
  double mean_score;  // It is the mean log-probability of the tokens and their end.
  bool loops;

  bool IsGood() const { return !loops && mean_score >= kMinMeanScore; }
  bool IsBetterThan(const Attempt& other) const {
    return loops == other.loops ? mean_score > other.mean_score : !loops;
  }
};

void KeepToTimestamps(const WhisperSettings& settings, const at::Tensor& scores,
                      Prefixes prefixes) {
  const SpecialTokens& tokens = settings.tokens;
  for (int64_t row = 0; row < std::ssize(prefixes); ++row) {
    for (const auto [begin, end] :
         BreakTheGrammar(prefixes[row], tokens, settings.max_first_timestamp))
      scores[row].slice(0, begin, end).fill_(-INFINITY);
  }
  // A time is spread over many tokens, so their sum competes with the best other token.
  const at::Tensor times = scores.slice(1, tokens.first_timestamp, tokens.last_timestamp + 1);
  const at::Tensor others = scores.slice(1, 0, tokens.first_timestamp);
  const auto best = [](const at::Tensor& x) { return x.amax(1, /*keepdim=*/true); };
  const at::Tensor all_times = best(times) - best(kernels::LogSoftmax(times));
  others.masked_fill_(all_times > best(others), -INFINITY);
}

// A decoder whose targets and outputs come after each window's prefix. Its steps also follow
// `prompt`, which stands before the start token.
class AfterPrefixes final : public Conditioned {
 public:
  AfterPrefixes(const Conditioned& decoder, std::span<const std::string> languages,
                bool has_timestamps, Tokens prompt, const WhisperSettings& settings)
      : decoder_(decoder),
        has_timestamps_(has_timestamps),
        opening_(std::move(prompt)),
        settings_(settings) {
    opening_.push_back(settings.tokens.start);
    for (const std::string& language : languages)
      prefixes_.push_back(settings.Prefix(language, has_timestamps));
  }

  at::Tensor Logits(std::span<const Tokens> targets,
                    std::span<const int64_t> counts) const override {
    std::vector<Tokens> whole;
    std::vector<int64_t> own_rows;
    for (int64_t window = 0, row = 0; window < std::ssize(prefixes_); ++window) {
      const size_t count = counts.empty() ? targets.size() / prefixes_.size() : counts[window];
      for (const Tokens& target : targets.subspan(whole.size(), count)) {
        std::ranges::copy(target, std::back_inserter(whole.emplace_back(prefixes_[window])));
        row += std::ssize(prefixes_[window]);
        for (size_t i = 0; i < target.size(); ++i) own_rows.push_back(row++);
      }
    }
    const at::Tensor logits = decoder_.Logits(whole, counts);
    return logits.index_select(0, kernels::Indices(own_rows, logits.device()));
  }

  std::unique_ptr<StepDecoder> StartDecoding() const override {
    std::vector<Tokens> prompts = prefixes_;
    for (Tokens& prompt : prompts) prompt.insert(prompt.begin(), opening_.begin(), opening_.end());
    return AfterPrompts(decoder_.StartDecoding(), std::move(prompts));
  }

  GenerationOptions Options(double temperature) const {
    GenerationOptions options{.end_token = settings_.tokens.end,
                              .max_new_tokens = settings_.sizes.max_tokens - std::ssize(opening_) -
                                                std::ssize(prefixes_[0]),
                              .temperature = temperature,
                              .num_beams = settings_.num_beams,
                              .suppressed = settings_.suppressed,
                              .suppressed_first = settings_.suppressed_first};
    if (has_timestamps_) options.forbid = std::bind_front(KeepToTimestamps, std::cref(settings_));
    return options;
  }

 private:
  const Conditioned& decoder_;
  bool has_timestamps_;
  Tokens opening_;
  const WhisperSettings& settings_;
  std::vector<Tokens> prefixes_;
};

class Searcher {
 public:
  Searcher(const AfterPrefixes& decoder, int64_t windows, const WhisperSettings& settings)
      : decoder_(decoder), windows_(windows), settings_(settings) {}

  std::vector<Attempt> Likeliest() const {
    std::vector<Draw> draws;
    draws.reserve(windows_);
    for (int64_t window = 0; window < windows_; ++window) draws.push_back({window, std::nullopt});
    const std::unique_ptr<StepDecoder> steps = decoder_.StartDecoding();
    std::vector<Attempt> attempts;
    for (Sequence& sequence : settings_.num_beams > 1
                                  ? BeamSearch(*steps, windows_, decoder_.Options(1))
                                  : DrawSequences(*steps, draws, decoder_.Options(1)))
      attempts.push_back(Judge(std::move(sequence)));
    return attempts;
  }

  std::vector<Attempt> Sample(std::span<const Draw> draws, double temperature) const {
    std::vector<Sequence> sequences =
        DrawSequences(*decoder_.StartDecoding(), draws, decoder_.Options(temperature));
    // A sample is judged by its probability without the temperature.
    std::vector<Tokens> targets(draws.size());
    std::ranges::transform(sequences, targets.begin(), &Sequence::tokens);
    std::vector<int64_t> counts(windows_);
    for (const Draw& draw : draws) ++counts[draw.source];
    const at::Tensor scores =
        PickTokens(kernels::LogSoftmax(decoder_.Logits(targets, counts)), targets).cpu();
    const float* next = scores.const_data_ptr<float>();
    std::vector<Attempt> attempts;
    for (Sequence& sequence : sequences) {
      const float* first = std::exchange(next, next + sequence.tokens.size());
      sequence.log_probability = std::accumulate(first, next, 0.0);
      attempts.push_back(Judge(std::move(sequence)));
    }
    return attempts;
  }

 private:
  Attempt Judge(Sequence sequence) const {
    const double mean_score =
        sequence.log_probability / std::max<size_t>(sequence.tokens.size(), 1);
    std::erase(sequence.tokens, settings_.tokens.end);
    const bool loops = Loops(settings_.tokenizer->Decode(sequence.tokens));
    return {std::move(sequence.tokens), mean_score, loops};
  }

  const AfterPrefixes& decoder_;
  int64_t windows_;
  const WhisperSettings& settings_;
};

}  // namespace

std::string Impression::BestLanguage() const {
  return std::ranges::max_element(languages, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

std::vector<Impression> Listen(const Conditioned& decoder, int64_t windows,
                               const SpecialTokens& tokens) {
  const at::Tensor probabilities =
      kernels::Softmax(decoder.Logits(std::vector(windows, Tokens{tokens.end}), {})).cpu();
  std::vector<Impression> impressions(windows);
  for (int64_t window = 0; window < windows; ++window) {
    const float* own = probabilities.const_data_ptr<float>() + window * probabilities.stride(0);
    impressions[window].no_speech = own[tokens.no_speech];
    for (const auto& [code, token] : tokens.languages)
      impressions[window].languages[code] = own[token];
  }
  return impressions;
}

std::vector<Tokens> SearchWindows(const Conditioned& decoder,
                                  std::span<const WindowRequest> windows, bool has_timestamps,
                                  const WhisperSettings& settings) {
  std::vector<std::string> languages(windows.size());
  std::ranges::transform(windows, languages.begin(), &WindowRequest::language);
  const AfterPrefixes prefixed(decoder, languages, has_timestamps, settings.prompt, settings);
  const Searcher search(prefixed, std::ssize(windows), settings);
  std::vector<Attempt> best = search.Likeliest();
  for (size_t window = 0; window < best.size() && settings.options.fallback; ++window) {
    if (windows[window].no_speech > kMaxNoSpeech && !best[window].IsGood()) best[window] = {};
  }
  for (size_t round = 0; round < kTemperatures.size() && settings.options.fallback; ++round) {
    std::vector<Draw> draws;
    for (int64_t window = 0; window < std::ssize(best); ++window) {
      if (!best[window].IsGood()) draws.push_back({window, windows[window].key.With(round)});
    }
    if (draws.empty()) break;
    for (auto draw = draws.begin(); Attempt& attempt : search.Sample(draws, kTemperatures[round])) {
      Attempt& own = best[draw++->source];
      if (attempt.IsBetterThan(own)) own = std::move(attempt);
    }
  }
  std::vector<Tokens> texts(best.size());
  std::ranges::transform(best, texts.begin(), &Attempt::tokens);
  return texts;
}

Policy WindowPolicy(const std::shared_ptr<const Conditioned>& decoder,
                    std::span<const std::string> languages, double temperature,
                    const WhisperSettings& settings) {
  // The deleter keeps the inner decoder alive.
  const std::shared_ptr<const AfterPrefixes> prefixed(
      new AfterPrefixes(*decoder, languages, /*has_timestamps=*/false, /*prompt=*/{}, settings),
      [decoder](const AfterPrefixes* own) { delete own; });
  return DecoderPolicy(prefixed, std::ssize(languages), prefixed->Options(temperature));
}

}  // namespace lockstep
