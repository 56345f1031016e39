#include "models/search/generation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/portable_math.h"
#include "base/progress.h"
#include "kernels/choose_tokens.h"
#include "kernels/runtime/transfer.h"
#include "kernels/softmax.h"

namespace lockstep {
namespace {

using Prefixes = std::vector<std::span<const int>>;

Tokens ForbiddenAfter(std::span<const int> prefix, const GenerationOptions& options) {
  Tokens forbidden;
  if (std::ssize(prefix) < options.min_new_tokens) {
    forbidden = options.other_end_tokens;
    forbidden.push_back(options.end_token);
  }
  if (prefix.empty()) std::ranges::copy(options.suppressed_first, std::back_inserter(forbidden));
  const int64_t size = options.no_repeat_ngram_size;
  if (size == 0) return forbidden;
  Tokens all{static_cast<int>(options.start_token)};
  all.insert(all.end(), prefix.begin(), prefix.end());
  for (int64_t start = 0; start + size <= std::ssize(all); ++start) {
    if (std::equal(all.end() - (size - 1), all.end(), all.begin() + start)) {
      forbidden.push_back(all[start + size - 1]);
    }
  }
  return forbidden;
}

int64_t ForcedAfter(std::span<const int> prefix, const GenerationOptions& options) {
  const bool is_last = std::ssize(prefix) + 1 == options.max_new_tokens;
  if (is_last && options.forced_last_token != kNoToken) return options.forced_last_token;
  return prefix.empty() ? options.forced_first_token : kNoToken;
}

// Gives a forbidden token the score -inf. A forced token gets 0, and forbids all others.
at::Tensor Constrain(const at::Tensor& scores, std::span<const std::span<const int>> prefixes,
                     const GenerationOptions& options, bool in_place = false) {
  std::vector<int64_t> forbidden;
  std::vector<int64_t> forced_rows;
  std::vector<int64_t> forced;
  for (int64_t row = 0; row < std::ssize(prefixes); ++row) {
    if (const int64_t token = ForcedAfter(prefixes[row], options); token != kNoToken) {
      forced_rows.push_back(row);
      forced.push_back(row * scores.size(1) + token);
      continue;
    }
    for (const int token : ForbiddenAfter(prefixes[row], options))
      forbidden.push_back(row * scores.size(1) + token);
  }
  if (forbidden.empty() && forced.empty() && options.suppressed.empty() && !options.forbid)
    return scores;
  const auto fill = [](const at::Tensor& view, std::span<const int64_t> places, double value,
                       int64_t dimension = 0) {
    if (!places.empty())
      view.index_fill_(dimension, kernels::Indices(places, view.device()), value);
  };
  at::Tensor result = in_place ? scores.contiguous() : scores.clone(at::MemoryFormat::Contiguous);
  fill(result, options.suppressed, -INFINITY, /*dimension=*/1);
  fill(result, forced_rows, -INFINITY);
  fill(result.view(-1), forced, 0);
  fill(result.view(-1), forbidden, -INFINITY);
  if (options.forbid) options.forbid(result, prefixes);
  return result;
}

// The beams of one source.
class Beams {
 public:
  struct Candidate {
    float log_probability;
    int64_t beam;
    int token;
  };

  explicit Beams(const GenerationOptions& options) : options_(options) {}

  const std::vector<Sequence>& running() const { return running_; }
  std::vector<Sequence> List() const {
    std::vector<Sequence> list(finished_.size());
    std::ranges::transform(finished_, list.begin(), &Finished::sequence);
    return list;
  }

  // Returns the earlier beam that each of the running ones continues.
  std::vector<int64_t> Advance(std::vector<Candidate> candidates) {
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::log_probability);
    std::vector<Sequence> next;
    std::vector<int64_t> parents;
    for (int64_t place = 0; place < std::ssize(candidates) && std::ssize(next) < options_.num_beams;
         ++place) {
      const Candidate& candidate = candidates[place];
      Sequence sequence{running_[candidate.beam].tokens, candidate.log_probability};
      sequence.tokens.push_back(candidate.token);
      if (!options_.Ends(candidate.token) &&
          std::ssize(sequence.tokens) < options_.max_new_tokens) {
        next.push_back(std::move(sequence));
        parents.push_back(candidate.beam);
      } else if (place < options_.num_beams) {
        Finish(std::move(sequence));
      }
    }
    running_ = std::move(next);
    if (!running_.empty() && std::ssize(finished_) == options_.num_beams && !CanImprove()) {
      running_.clear();
      parents.clear();
    }
    return parents;
  }

 private:
  struct Finished {
    double score;
    Sequence sequence;
  };

  double Score(const Sequence& sequence, size_t length) const {
    return sequence.log_probability / portable::Pow(length, options_.length_penalty);
  }

  bool CanImprove() const {
    const Sequence& best = running_.front();
    const bool may_grow =
        options_.stop == BeamStop::kUnlessBetterLater && options_.length_penalty > 0;
    return options_.stop != BeamStop::kAtOnce &&
           Score(best, may_grow ? options_.max_new_tokens : best.tokens.size()) >
               finished_.back().score;
  }

  void Finish(Sequence sequence) {
    const double score = Score(sequence, sequence.tokens.size());
    finished_.insert(std::ranges::upper_bound(finished_, score, std::greater(), &Finished::score),
                     {score, std::move(sequence)});
    if (std::ssize(finished_) > options_.num_beams) finished_.pop_back();
  }

  const GenerationOptions& options_;
  std::vector<Sequence> running_ = {Sequence()};
  std::vector<Finished> finished_;  // The best first.
};

class PromptedDecoder final : public StepDecoder {
 public:
  PromptedDecoder(std::unique_ptr<StepDecoder> decoder, std::vector<Tokens> prompts)
      : decoder_(std::move(decoder)), prompts_(std::move(prompts)) {}

  at::Tensor Next(std::span<const int64_t> parents, std::span<const int64_t> tokens) override {
    NoteProgress();
    if (prompts_.empty()) return decoder_->Next(parents, tokens);
    const std::vector<Tokens> prompts = std::exchange(prompts_, {});
    std::vector<int64_t> rows(parents.size());
    std::iota(rows.begin(), rows.end(), 0);
    at::Tensor logits;
    for (size_t place = 0; place < prompts[0].size(); ++place) {
      std::vector<int64_t> inputs;
      for (const int64_t source : parents) inputs.push_back(prompts[source][place]);
      logits = decoder_->Next(place == 0 ? parents : rows, inputs);
    }
    return logits;
  }

 private:
  std::unique_ptr<StepDecoder> decoder_;
  std::vector<Tokens> prompts_;  // They are dropped once they have been read.
};

}  // namespace

std::unique_ptr<StepDecoder> AfterPrompts(std::unique_ptr<StepDecoder> decoder,
                                          std::vector<Tokens> prompts) {
  return std::make_unique<PromptedDecoder>(std::move(decoder), std::move(prompts));
}

at::Tensor PolicyLogProbabilities(const at::Tensor& logits,
                                  std::span<const std::span<const int>> prefixes,
                                  const GenerationOptions& options) {
  const at::Tensor scores = logits.to(at::kFloat);
  return kernels::LogSoftmax(Constrain(
      options.temperature == 1 ? scores : scores / options.temperature, prefixes, options));
}

std::vector<Sequence> DrawSequences(StepDecoder& decoder, std::span<const Draw> draws,
                                    const GenerationOptions& options) {
  const at::NoGradGuard no_grad;
  std::vector<Sequence> sequences(draws.size());
  std::vector<int64_t> running(draws.size());
  std::iota(running.begin(), running.end(), 0);
  std::vector<int64_t> parents(draws.size());
  std::ranges::transform(draws, parents.begin(), &Draw::source);
  std::vector<int64_t> inputs(draws.size(), options.start_token);
  for (int64_t position = 0; position < options.max_new_tokens && !running.empty(); ++position) {
    Prefixes prefixes;
    std::vector<std::optional<RandomKey>> keys;
    for (const int64_t draw : running) {
      prefixes.emplace_back(sequences[draw].tokens);
      const std::optional<RandomKey>& key = draws[draw].key;
      keys.push_back(key ? std::optional(key->With(position)) : std::nullopt);
    }
    const std::vector<kernels::ChosenToken> chosen =
        kernels::ChooseTokens(kernels::ToProbabilities(PolicyLogProbabilities(
                                  decoder.Next(parents, inputs), prefixes, options)),
                              keys);
    parents.clear();
    inputs.clear();
    for (int64_t row = 0; const int64_t draw : std::exchange(running, {})) {
      auto [token, probability] = chosen[row++];
      if (token < 0) token = options.end_token;
      sequences[draw].tokens.push_back(token);
      sequences[draw].log_probability += portable::Log(probability);
      if (options.Ends(token)) continue;
      running.push_back(draw);
      parents.push_back(row - 1);
      inputs.push_back(token);
    }
  }
  return sequences;
}

std::vector<std::vector<Sequence>> BeamLists(StepDecoder& decoder, int64_t sources,
                                             const GenerationOptions& options) {
  const at::NoGradGuard no_grad;
  std::vector<Beams> searches(sources, Beams(options));
  std::vector<int64_t> parents(sources);
  std::iota(parents.begin(), parents.end(), 0);
  while (!parents.empty()) {
    Prefixes prefixes;
    std::vector<int64_t> inputs;
    for (const Beams& beams : searches) {
      for (const Sequence& beam : beams.running()) {
        prefixes.emplace_back(beam.tokens);
        inputs.push_back(beam.tokens.empty() ? options.start_token : beam.tokens.back());
      }
    }
    // Forbidden tokens' probability is not shared out, and a row's best may include each end token.
    const auto best = kernels::LikeliestTokens(
        Constrain(kernels::LogSoftmax(decoder.Next(parents, inputs)), prefixes, options,
                  /*in_place=*/true),
        options.num_beams + 1 + std::ssize(options.other_end_tokens));
    parents.clear();
    for (int64_t first_row = 0; Beams& beams : searches) {
      const int64_t rows = std::ssize(beams.running());
      std::vector<Beams::Candidate> candidates;
      for (int64_t beam = 0; beam < rows; ++beam) {
        for (const auto [token, score] : best[first_row + beam]) {
          const float sum = beams.running()[beam].log_probability + score;
          if (std::isfinite(sum)) candidates.push_back({sum, beam, token});
        }
      }
      for (const int64_t beam : beams.Advance(std::move(candidates)))
        parents.push_back(first_row + beam);
      first_row += rows;
    }
  }
  std::vector<std::vector<Sequence>> lists(sources);
  std::ranges::transform(searches, lists.begin(), &Beams::List);
  return lists;
}

std::vector<Sequence> BeamSearch(StepDecoder& decoder, int64_t sources,
                                 const GenerationOptions& options) {
  std::vector<Sequence> sequences;
  for (const std::vector<Sequence>& list : BeamLists(decoder, sources, options))
    sequences.push_back(list.empty() ? Sequence() : list[0]);
  return sequences;
}

}  // namespace lockstep
