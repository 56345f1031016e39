#include "models/objectives/reward_objective.h"

#include <map>
#include <numeric>

#include "base/progress.h"
#include "base/status_error.h"
#include "kernels/runtime/transfer.h"
#include "kernels/softmax.h"
#include "kernels/sums.h"
#include "models/rewards/text_measures.h"

namespace lockstep {
namespace {

// Added to a log-probability, this leaves no probability, and yet keeps all products finite.
constexpr float kNoChance = -1e30F;

// The host knows these numbers of each output. The reward's parts follow them.
enum Column { kOffset, kAdvantage, kGreedyReward, kReward, kLength, kRepetition, kFirstPart };

// The outputs for one source.
struct Group {
  Tokens greedy;  // A list's best output stands in for it.
  std::vector<Tokens> outputs;
};

std::vector<Group> DrawGroups(const Policy& policy, std::span<const Target> targets,
                              const RewardOptions& options) {
  std::vector<Group> groups;
  if (options.lists) {
    for (const std::vector<Tokens>& list : policy.list(options.samples))
      groups.push_back({list[0], list});
    return groups;
  }
  std::vector<Draw> draws;
  for (int64_t source = 0; source < std::ssize(targets); ++source) {
    draws.push_back({.source = source});
    for (int i = 0; i < options.samples; ++i)
      draws.push_back({source, targets[source].key.With(i)});
  }
  const std::vector<Tokens> drawn = policy.draw(draws);
  for (auto next = drawn.begin(); next != drawn.end(); next += 1 + options.samples)
    groups.push_back({*next, {next + 1, next + 1 + options.samples}});
  return groups;
}

class RewardSums {
 public:
  RewardSums(RewardOptions options, Reward reward, Speller spell,
             std::shared_ptr<StartingWeights> start)
      : options_(std::move(options)),
        reward_(std::move(reward)),
        spell_(std::move(spell)),
        start_(std::move(start)) {}

  std::vector<LossTerm> Terms() const {
    std::vector<LossTerm> terms = {{"rl", options_.weight}};
    if (options_.kl > 0) terms.push_back({"kl", options_.weight * options_.kl});
    terms.push_back(LossTerm::Detail("greedy_reward"));
    terms.push_back(LossTerm::Measure("sample_reward"));
    for (const char* name :
         {"sample_log_prob", "sample_length", "sample_entropy", "sample_repetition"})
      terms.push_back(LossTerm::Detail(name));
    for (const std::string& part : reward_.names())
      terms.push_back(LossTerm::Detail("reward_" + part));
    return terms;
  }

  std::vector<at::Tensor> operator()(const ForwardPass& pass,
                                     std::span<const Target> targets) const {
    const Policy policy = pass.policy();
    std::vector<Tokens> outputs;
    std::vector<float> rows;
    for (auto target = targets.begin(); Group& group : DrawGroups(policy, targets, options_)) {
      Judge(*target++, group, rows);
      std::ranges::move(group.outputs, std::back_inserter(outputs));
    }
    // From here on, tensors are [source, output].
    const std::array<int64_t, 2> shape = {std::ssize(targets), options_.samples};
    at::Tensor at_start;
    if (options_.kl > 0)
      at_start = start_->Run([&] { return pass.policy().score(outputs); }).view(shape);
    const at::Tensor scores = policy.score(outputs).view(shape);
    const at::Tensor columns =
        kernels::ToDevice(at::tensor(rows).view({shape[0], shape[1], -1}), scores.device())
            .permute({2, 0, 1});

    // A list's policy chooses among the list, so an output counts by its probability there.
    const auto among_outputs = [&](const at::Tensor& own) {
      return options_.lists ? kernels::LogSoftmax(own + columns[kOffset]) : own;
    };
    const at::Tensor log_p = among_outputs(scores);
    const at::Tensor counts =
        options_.lists ? kernels::Softmax(log_p) * options_.samples : at::ones_like(log_p);
    std::vector<at::Tensor> sums = {-kernels::Sum(counts * columns[kAdvantage] * log_p)};
    if (options_.kl > 0) sums.push_back(Divergence(log_p, among_outputs(at_start), counts));

    const at::Tensor log_probs = scores.detach().unsqueeze(0);
    const at::Tensor lengths = columns[kLength].unsqueeze(0);
    const at::Tensor measures =
        at::cat({columns.slice(0, kGreedyReward, kLength), log_probs, lengths,
                 -log_probs / lengths.clamp_min(1), columns.slice(0, kRepetition)});
    std::ranges::copy(kernels::SumAlong((measures * counts).flatten(1), 1).squeeze(1).unbind(),
                      std::back_inserter(sums));
    return sums;
  }

 private:
  // Adds a row of columns for each output. A short list is filled up with outputs that have no
  // chance.
  void Judge(const Target& target, Group& group, std::vector<float>& rows) const {
    std::map<std::string, Reward::Value> by_text;
    const auto judged = [&](const Tokens& output) -> const auto& {
      const auto [entry, is_new] = by_text.try_emplace(spell_(output));
      if (!is_new) return *entry;
      absl::StatusOr<Reward::Value> value =
          reward_.Of({target.source, target.references, entry->first});
      if (!value.ok()) throw ResumableError(value.status());
      entry->second = *std::move(value);
      NoteProgress();
      return *entry;
    };
    const double greedy = judged(group.greedy).second.total;
    std::vector<double> rewards;
    rewards.reserve(group.outputs.size());
    for (const Tokens& output : group.outputs) rewards.push_back(judged(output).second.total);
    // All outputs of a list share one baseline, which then changes nothing but the logged loss.
    const bool shares_baseline = options_.lists && options_.baseline == Baseline::kLeaveOneOut;
    std::vector<double> advantages =
        Advantages(rewards, greedy, shares_baseline ? Baseline::kGreedy : options_.baseline);
    advantages.resize(options_.samples);
    group.outputs.resize(options_.samples, group.greedy);
    for (size_t i = 0; i < group.outputs.size(); ++i) {
      const auto& [text, value] = judged(group.outputs[i]);
      const std::array<double, kFirstPart> row = {i < rewards.size() ? 0 : kNoChance,
                                                  advantages[i],
                                                  greedy,
                                                  value.total,
                                                  static_cast<double>(group.outputs[i].size()),
                                                  Repetition({.output = text})};
      rows.insert(rows.end(), row.begin(), row.end());
      rows.insert(rows.end(), value.parts.begin(), value.parts.end());
    }
  }

  // Returns a sum whose value and gradient are both unbiased estimates, of KL(p || start) and of
  // its gradient. The outputs depend on the weights too, so the gradient is that of a reward.
  at::Tensor Divergence(const at::Tensor& log_p, const at::Tensor& log_start,
                        const at::Tensor& counts) const {
    const at::Tensor ratios = log_p.detach() - log_start;
    at::Tensor centred = ratios;
    if (!options_.lists && options_.samples > 1)
      centred = ratios - (kernels::SumAlong(ratios, 1) - ratios) / (options_.samples - 1);
    return kernels::Sum(counts * (ratios + centred * (log_p - log_p.detach())));
  }

  RewardOptions options_;
  Reward reward_;
  Speller spell_;
  std::shared_ptr<StartingWeights> start_;
};

}  // namespace

Objective RewardObjective(const RewardOptions& options, Reward reward, Speller spell,
                          std::shared_ptr<StartingWeights> start) {
  const RewardSums sums(options, std::move(reward), std::move(spell), std::move(start));
  return {sums.Terms(), [samples = options.samples](const Target&) { return samples; }, sums};
}

std::vector<double> Advantages(std::span<const double> rewards, double greedy, Baseline baseline) {
  // TRL adds as much to the deviation.
  constexpr double kLeastDeviation = 1e-4;
  const double others = std::max<double>(std::ssize(rewards) - 1, 1);
  const double divisor = baseline == Baseline::kGroup ? std::ssize(rewards) : others;
  std::vector<double> advantages;
  for (const double reward : rewards) {
    // By differences, so that equal rewards give exactly 0.
    double lead = 0;
    for (const double other : rewards) lead += (reward - other) / divisor;
    advantages.push_back(baseline == Baseline::kGreedy ? reward - greedy : lead);
  }
  if (baseline != Baseline::kGroup) return advantages;
  const double squares =
      std::inner_product(advantages.begin(), advantages.end(), advantages.begin(), 0.0);
  for (double& advantage : advantages) advantage /= std::sqrt(squares / others) + kLeastDeviation;
  return advantages;
}

}  // namespace lockstep
