#include "models/rewards/reward.h"

#include <absl/base/no_destructor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <glog/logging.h>

#include <cmath>
#include <map>
#include <set>

#include "base/status.h"
#include "base/text/text.h"
#include "models/rewards/reward_program.h"
#include "models/rewards/text_measures.h"

namespace lockstep {
namespace {

using Functions = std::map<std::string, std::function<double(const RewardInput&)>>;

// A weight or a value of this size already makes gradients too large to be summed.
constexpr double kMaxSize = 1e6;

Functions& CustomRewards() {
  static absl::NoDestructor<Functions> rewards;
  return *rewards;
}

Functions BuiltInRewards() {
  return {{"length", RelativeLength}, {"repetition", Repetition}, {"support", Support}};
}

absl::Status UnknownPart(std::string_view found) {
  std::set<std::string> names;
  for (const Metric& metric : RegisteredMetrics()) names.insert(metric.name);
  for (const Functions& functions : {BuiltInRewards(), CustomRewards()}) {
    for (const auto& [name, function] : functions) names.insert(name);
  }
  return BadInput("expected one of ", absl::StrJoin(names, ", "), " and ", kCommandReward,
                  ", or several with weights, as in rouge1:2,rougeL,length:-0.5; found ",
                  Quoted(found));
}

// A corpus's error rate is its errors over a fixed count, so there every error costs the same.
double RewardOf(const Tally& tally, const Metric& metric) {
  const double value =
      tally.sum / (metric.sum_name.empty() ? std::max<int64_t>(tally.count, 1) : 1);
  return metric.lower_is_better ? -value : value;
}

}  // namespace

bool RegisterReward(CustomReward reward) {
  CHECK(reward.value) << reward.name << " has no value";
  CHECK(CustomRewards().emplace(reward.name, std::move(reward.value)).second)
      << reward.name << " is registered twice";
  return true;
}

absl::StatusOr<Reward> Reward::Parse(std::string_view mix, const RewardContext& context) {
  Reward reward;
  reward.flags_ = {{"rl_reward", mix}, {"rl_reward_command", context.command}};
  std::vector<Part>& parts = reward.parts_;
  for (const std::string_view typed : absl::StrSplit(mix, ',')) {
    const std::vector<std::string_view> pieces = absl::StrSplit(typed, absl::MaxSplits(':', 1));
    const std::string name(absl::StripAsciiWhitespace(pieces[0]));
    double weight = 1;
    if (pieces.size() == 2 &&
        (!absl::SimpleAtod(pieces[1], &weight) || !(std::abs(weight) <= kMaxSize)))
      return UnknownPart(typed);
    const auto earlier = std::ranges::find(parts, name, &Part::name);
    (earlier == parts.end() ? parts.emplace_back(name) : *earlier).weight += weight;
  }
  if (std::ranges::count(parts, 0, &Part::weight) == std::ssize(parts))
    return BadInput("all its weights are 0");
  std::vector<std::string> metrics;
  for (Part& part : parts) {
    RETURN_IF_ERROR(reward.Resolve(part, context));
    if (part.metric) metrics.push_back(part.name);
  }
  if (!context.command.empty() && !reward.program_)
    return BadInput("it leaves out the answers of --rl_reward_command; add ", kCommandReward,
                    " to it, as in ", Printable(mix), ",", kCommandReward, ":0.5");
  ASSIGN_OR_RETURN(reward.scorer_,
                   Scorer::Create(metrics, context.rouge, context.rules, context.score_rules));
  return reward;
}

// Users' names come first, so that no later release changes what they mean.
absl::Status Reward::Resolve(Part& part, const RewardContext& context) {
  const std::vector<Metric> metrics = RegisteredMetrics();
  const auto metric = std::ranges::find(metrics, part.name, &Metric::name);
  if (part.name == kCommandReward && !context.command.empty()) {
    program_ = std::make_shared<RewardProgram>(context.command, context.command_timeout);
    part.value = [program = program_](const RewardInput& input) {
      return At("--rl_reward_command", program->Ask(input));
    };
  } else if (CustomRewards().contains(part.name)) {
    part.value = CustomRewards().at(part.name);
  } else if (metric != metrics.end()) {
    part.metric = *metric;
  } else if (part.name == "support" && context.is_of_speech) {
    return BadInput("support compares a summary with its document, and a recognizer has none");
  } else if (BuiltInRewards().contains(part.name)) {
    part.value = BuiltInRewards().at(part.name);
  } else {
    return part.name == kCommandReward ? BadInput(kCommandReward, " needs --rl_reward_command")
                                       : UnknownPart(part.name);
  }
  return absl::OkStatus();
}

std::vector<std::string> Reward::names() const {
  std::vector<std::string> names(parts_.size());
  std::ranges::transform(parts_, names.begin(), &Part::name);
  return names;
}

bool Reward::reads_sources() const {
  return std::ranges::any_of(parts_, [](const Part& part) { return !part.metric; });
}

absl::StatusOr<Reward::Value> Reward::Of(const RewardInput& input) const {
  const std::vector<Tally> tallies = scorer_.Tallies(input.references, input.output);
  Value result;
  double positive_weights = 0;
  for (auto tally = tallies.begin(); const Part& part : parts_) {
    absl::StatusOr<double> value =
        part.metric ? RewardOf(*tally++, *part.metric) : part.value(input);
    if (value.ok() && !(std::abs(*value) <= kMaxSize))
      value =
          BadInput("the reward ", part.name, " is ", *value, ", and must lie between -1e6 and 1e6");
    if (!value.ok()) {
      return absl::Status(
          value.status().code(),
          absl::StrCat(value.status().message(), ". The text to judge was ", Quoted(input.output)));
    }
    result.total += part.weight * result.parts.emplace_back(*value);
    positive_weights += std::max(part.weight, 0.0);
  }
  if (positive_weights > 0) result.total /= positive_weights;
  return result;
}

absl::StatusOr<Reward::Value> Reward::Try(const RewardInput& input) const {
  absl::StatusOr<Value> value = Of(input);
  absl::Status end = program_ ? At("--rl_reward_command", program_->Finish()) : absl::OkStatus();
  if (value.ok() && !end.ok()) return end;
  return value;
}

bool Reward::CanBeEarned(std::span<const std::string> references) const {
  const auto is_to_rise = [](const Part& part) {
    return part.metric && !part.metric->lower_is_better && part.weight > 0;
  };
  if (std::ranges::none_of(parts_, is_to_rise)) return true;
  return std::ranges::any_of(references, [&](const std::string& reference) {
    const std::vector<Tally> tallies = scorer_.Tallies(references, reference);
    double sum = 0;
    for (auto tally = tallies.begin(); const Part& part : parts_) {
      const double value = part.metric ? RewardOf(*tally++, *part.metric) : 0;
      if (is_to_rise(part)) sum += part.weight * value;
    }
    return sum > 0;
  });
}

}  // namespace lockstep
