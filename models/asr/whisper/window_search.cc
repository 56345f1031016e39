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

void KeepToTimestamps(const at::Tensor& scores, Prefixes prefixes,
                      const WhisperSettings& settings) {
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

class Searcher {
 public:
  Searcher(const Conditioned& decoder, std::span<const WindowRequest> windows, bool has_timestamps,
           const WhisperSettings& settings)
      : decoder_(decoder), windows_(windows), has_timestamps_(has_timestamps), settings_(settings) {
    for (const WindowRequest& window : windows) {
      Tokens& prompt = prompts_.emplace_back(settings.prompt);
      prompt.push_back(settings.tokens.start);
      std::ranges::copy(settings.Prefix(window.language, has_timestamps),
                        std::back_inserter(prompt));
    }
  }

  std::vector<Attempt> Likeliest() const {
    std::vector<Draw> draws;
    draws.reserve(windows_.size());
    for (int64_t window = 0; window < std::ssize(windows_); ++window)
      draws.push_back({window, std::nullopt});
    std::vector<Attempt> attempts;
    for (Sequence& sequence : settings_.num_beams > 1
                                  ? BeamSearch(*Start(), std::ssize(windows_), Options(1))
                                  : DrawSequences(*Start(), draws, Options(1)))
      attempts.push_back(Judge(std::move(sequence)));
    return attempts;
  }

  std::vector<Attempt> Sample(std::span<const Draw> draws, double temperature) const {
    std::vector<Sequence> sequences = DrawSequences(*Start(), draws, Options(temperature));
    // A sample is judged by its probability without the temperature.
    std::vector<Tokens> targets;
    std::vector<int64_t> counts(windows_.size());
    for (size_t i = 0; i < draws.size(); ++i) {
      Tokens& target = targets.emplace_back(
          settings_.Prefix(windows_[draws[i].source].language, has_timestamps_));
      std::ranges::copy(sequences[i].tokens, std::back_inserter(target));
      ++counts[draws[i].source];
    }
    const at::Tensor scores =
        PickTokens(kernels::LogSoftmax(decoder_.Logits(targets, counts)), targets).cpu();
    const float* end = scores.const_data_ptr<float>();
    std::vector<Attempt> attempts;
    for (size_t i = 0; i < draws.size(); ++i) {
      end += targets[i].size();
      sequences[i].log_probability = std::accumulate(end - sequences[i].tokens.size(), end, 0.0);
      attempts.push_back(Judge(std::move(sequences[i])));
    }
    return attempts;
  }

 private:
  std::unique_ptr<StepDecoder> Start() const {
    return AfterPrompts(decoder_.StartDecoding(), prompts_);
  }

  GenerationOptions Options(double temperature) const {
    const auto forbid = [this](const at::Tensor& scores, Prefixes prefixes) {
      const auto suppress = [&](const std::vector<int64_t>& tokens) {
        if (!tokens.empty())
          scores.index_fill_(1, kernels::Indices(tokens, scores.device()), -INFINITY);
      };
      suppress(settings_.suppressed);
      if (prefixes[0].empty()) suppress(settings_.suppressed_first);
      if (has_timestamps_) KeepToTimestamps(scores, prefixes, settings_);
    };
    return {.end_token = settings_.tokens.end,
            .max_new_tokens = settings_.sizes.max_tokens - std::ssize(prompts_[0]),
            .temperature = temperature,
            .num_beams = settings_.num_beams,
            .forbid = forbid};
  }

  Attempt Judge(Sequence sequence) const {
    const double mean_score =
        sequence.log_probability / std::max<size_t>(sequence.tokens.size(), 1);
    std::erase(sequence.tokens, settings_.tokens.end);
    const bool loops = Loops(settings_.tokenizer->Decode(sequence.tokens));
    return {std::move(sequence.tokens), mean_score, loops};
  }

  const Conditioned& decoder_;
  std::span<const WindowRequest> windows_;
  bool has_timestamps_;
  const WhisperSettings& settings_;
  std::vector<Tokens> prompts_;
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
  const Searcher search(decoder, windows, has_timestamps, settings);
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

}  // namespace lockstep
