// The estimators' expected gradients, over every group of outputs that a toy policy can draw.

#include "base/status_error.h"
#include "base/testing/status_matchers.h"
#include "models/objectives/toy_policies.h"

namespace lockstep {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using Distribution = std::map<Tokens, at::Tensor>;

constexpr double kTemperature = 0.8;

double Arbitrary(std::string_view text) { return 3 * RandomKey(0).With(text).Uniform(); }
double Passes(std::string_view text) { return text.starts_with('2') ? 1 : 0; }

const bool has_rewards =
    RegisterReward({"arbitrary", [](const RewardInput& in) { return Arbitrary(in.output); }}) &&
    RegisterReward({"passes", [](const RewardInput& in) { return Passes(in.output); }}) &&
    RegisterReward({"broken", [](const RewardInput&) { return NAN; }});

// The parameter says whether the policy is CTC's. Outputs have up to two of three tokens.
class Toy : public testing::TestWithParam<bool> {
 protected:
  static at::Tensor Random(int seed) {
    torch::manual_seed(seed);
    return at::randn({1, GetParam() ? 2 : 3, 3});
  }

  // It works in fp64, with none of the code under test.
  static Distribution Enumerate(const at::Tensor& table) {
    const at::Tensor p = (table[0].to(at::kDouble) / kTemperature).softmax(1);
    Distribution all;
    for (int first = 0; first < 3; ++first) {
      for (int second = 0; second < 3; ++second) {
        Tokens output = {first, second};
        if (GetParam() ? first == second : first == 1) output.pop_back();
        if (GetParam()) std::erase(output, 0);
        at::Tensor& sum = all.try_emplace(output, p.new_zeros({})).first->second;
        sum = sum + p[0][first] * p[GetParam() ? 1 : first][second];
      }
    }
    return all;
  }

  static at::Tensor MeanReward(const Distribution& p, double (*reward)(std::string_view)) {
    at::Tensor mean = at::zeros({}, at::kDouble);
    for (const auto& [output, chance] : p) mean = mean + chance * reward(SpellNumbers(output));
    return mean;
  }

  static at::Tensor Divergence(const Distribution& p, const Distribution& q) {
    at::Tensor sum = at::zeros({}, at::kDouble);
    for (const auto& [output, chance] : p) sum = sum + chance * (chance / q.at(output)).log();
    return sum;
  }

  // Returns each term's mean, by its name. If `drawn` is not empty, the policy draws that.
  std::map<std::string, at::Tensor> Terms(RewardOptions options,
                                          const std::vector<Tokens>& drawn = {}) const {
    options.weight = options.kl = 1;
    options.temperature = kTemperature;
    const auto held = std::make_shared<StartingWeights>();
    held->Add(weights, start);
    const Objective objective =
        RewardObjective(options, Must(Reward::Parse(options.reward, {})), SpellNumbers, held);
    const auto policy = [&] {
      Policy own = toy();
      if (!drawn.empty()) own.draw = [&](auto) { return drawn; };
      return own;
    };
    std::map<std::string, at::Tensor> terms;
    for (size_t term = 0; const at::Tensor& sum : objective.sums({.policy = policy}, targets))
      terms[objective.terms.at(term++).name] = sum / objective.count(targets[0]);
    EXPECT_EQ(terms.size(), objective.terms.size());
    return terms;
  }

  // Returns a term's expected value, whose gradient is the expected gradient.
  at::Tensor Expected(const std::string& term, const RewardOptions& options) const {
    std::vector<std::pair<std::vector<Tokens>, double>> groups = {
        {toy().draw({{Draw{.source = 0}}}), 1}};
    for (int sample = 0; sample < options.samples; ++sample) {
      for (const auto& [group, chance] : std::exchange(groups, {})) {
        for (const auto& [output, own] : Enumerate(weights))
          groups.emplace_back(group, chance * own.item<double>()).first.push_back(output);
      }
    }
    at::Tensor mean = at::zeros({}, at::kDouble);
    for (const auto& [group, chance] : groups)
      mean = mean + chance * Terms(options, group).at(term);
    return mean;
  }

  at::Tensor Gradient(const at::Tensor& value) const {
    return torch::autograd::grad({value}, {weights}, {}, /*retain_graph=*/true)[0];
  }

  void ExpectTheSameGradient(const at::Tensor& ours, const at::Tensor& exact) const {
    const at::Tensor expected = Gradient(exact);
    EXPECT_GT(expected.norm().item<double>(), 0.01);
    EXPECT_LT(((Gradient(ours) - expected).norm() / expected.norm()).item<double>(), 1e-5);
  }

  const at::Tensor weights = Random(1).requires_grad_();
  const at::Tensor start = Random(2);
  const std::vector<Target> targets = {{.frames = 2, .references = {"2"}}};
  const ToyPolicy toy{GetParam(), weights, targets, kTemperature};
};

TEST_P(Toy, DrawsEachOutputAsOftenAsItsScoreSays) {
  constexpr int kDraws = 20000;
  std::vector<Draw> draws(kDraws);
  for (int i = 0; i < kDraws; ++i) draws[i].key = RandomKey(i);
  const std::vector<Tokens> drawn = toy().draw(draws);
  for (const auto& [output, chance] : Enumerate(weights)) {
    EXPECT_NEAR(toy().score({&output, 1}).exp().item<double>(), chance.item<double>(), 1e-6);
    EXPECT_NEAR(1.0 * std::ranges::count(drawn, output) / kDraws, chance.item<double>(), 0.01);
  }
}

TEST_P(Toy, BothPlainBaselinesGiveTheExactGradientInExpectation) {
  const at::Tensor exact = -MeanReward(Enumerate(weights), Arbitrary);
  for (const auto& [baseline, samples] : {std::pair{Baseline::kGreedy, 1},
                                          {Baseline::kGreedy, 2},
                                          {Baseline::kLeaveOneOut, 2},
                                          {Baseline::kLeaveOneOut, 3}}) {
    ExpectTheSameGradient(
        Expected("rl", {.reward = "arbitrary", .samples = samples, .baseline = baseline}), exact);
  }
}

// Of three rewards of 0 or 1 that are not all equal, the deviation is always the same. The group's
// mean includes the sample itself, which takes a third off its lead.
TEST_P(Toy, GroupAdvantagesGiveTheExactGradientInUnitsOfTheDeviation) {
  ExpectTheSameGradient(
      Expected("rl", {.reward = "passes", .samples = 3, .baseline = Baseline::kGroup}),
      -MeanReward(Enumerate(weights), Passes) * (2.0 / 3) / (std::sqrt(1.0 / 3) + 1e-4));
}

// With rewards of any size, a pair's advantages say only which is the better.
TEST_P(Toy, GroupAdvantagesOfAPairRaiseTheChanceToWin) {
  const Distribution p = Enumerate(weights);
  at::Tensor wins = at::zeros({}, at::kDouble);
  for (const auto& [own, chance] : p) {
    for (const auto& [other, others_chance] : p) {
      const double lead = Arbitrary(SpellNumbers(own)) - Arbitrary(SpellNumbers(other));
      wins = wins + chance * others_chance.detach() * lead / (std::abs(lead) * M_SQRT2 + 2e-4);
    }
  }
  ExpectTheSameGradient(
      Expected("rl", {.reward = "arbitrary", .samples = 2, .baseline = Baseline::kGroup}), -wins);
}

TEST_P(Toy, TheLeashHasTheExactValueAndGradientInExpectation) {
  const at::Tensor exact = Divergence(Enumerate(weights), Enumerate(start));
  for (const int samples : {1, 3}) {
    const at::Tensor ours = Expected("kl", {.reward = "arbitrary", .samples = samples});
    EXPECT_NEAR(ours.item<double>(), exact.item<double>(), 1e-5);
    ExpectTheSameGradient(ours, exact);
  }
  EXPECT_TRUE(weights.equal(Random(1)));
}

// A list of 9 has room for every output, so it is filled up, and its policy is the whole policy.
TEST_P(Toy, AListGivesTheExactGradientOfThePolicyAmongItsOutputs) {
  for (const int size : {3, 9}) {
    const std::vector<Tokens> list = toy().list(size)[0];
    EXPECT_EQ(list.size(), size == 3 ? 3 : Enumerate(weights).size());
    const auto among_list = [&](Distribution p) {
      std::erase_if(p,
                    [&](const auto& entry) { return std::ranges::count(list, entry.first) == 0; });
      const at::Tensor total = MeanReward(p, [](std::string_view) { return 1.0; });
      for (auto& [output, chance] : p) chance = chance / total;
      return p;
    };
    const Distribution p = among_list(Enumerate(weights));
    const at::Tensor divergence = Divergence(p, among_list(Enumerate(start)));
    for (const Baseline baseline : {Baseline::kGreedy, Baseline::kLeaveOneOut}) {
      const auto terms =
          Terms({.reward = "arbitrary", .samples = size, .lists = true, .baseline = baseline});
      ExpectTheSameGradient(terms.at("rl"), -MeanReward(p, Arbitrary));
      ExpectTheSameGradient(terms.at("kl"), divergence);
      EXPECT_NEAR(terms.at("kl").item<double>(), divergence.item<double>(), 1e-5);
      EXPECT_NEAR(terms.at("sample_reward").item<double>(), MeanReward(p, Arbitrary).item<double>(),
                  1e-5);
    }
  }
}

TEST_P(Toy, MeasuresEachPartAndTheOutputs) {
  const auto terms = Terms({.reward = "passes:2,wer,length:-1", .samples = 2}, {{1}, {2, 1}, {1}});
  const Distribution p = Enumerate(weights);
  const auto longer = p.at({2, 1}).log().item<double>();
  const auto shorter = p.at({1}).log().item<double>();
  const std::map<std::string, double> expected = {{"reward_passes", 0.5},
                                                  {"reward_wer", -1},
                                                  {"reward_length", 2},
                                                  {"sample_reward", (2 * 0.5 - 1 - 2) / 3},
                                                  {"greedy_reward", (0 - 1 - 1) / 3.0},
                                                  {"sample_length", 1.5},
                                                  {"sample_repetition", 0},
                                                  {"sample_log_prob", (longer + shorter) / 2},
                                                  {"sample_entropy", -(longer / 2 + shorter) / 2}};
  for (const auto& [name, value] : expected)
    EXPECT_NEAR(terms.at(name).item<double>(), value, 1e-5) << name;
}

TEST_P(Toy, AFaultyRewardLetsTheRunBeSaved) {
  EXPECT_THROW(Terms({.reward = "broken"}), ResumableError);
}

INSTANTIATE_TEST_SUITE_P(, Toy, testing::Bool(),
                         [](const auto& info) { return info.param ? "Ctc" : "Decoder"; });

// Returns the loss and its gradient for one frame on which a blank and a token are equally likely.
std::pair<double, at::Tensor> OnACoin(const std::vector<Tokens>& greedy_and_samples) {
  const at::Tensor logits = torch::zeros({1, 1, 2}, torch::requires_grad());
  const std::vector<Target> targets = {{.frames = 1, .references = {"1"}}};
  Policy policy = CtcPolicy(logits, targets, /*blank=*/0, /*temperature=*/1);
  policy.draw = [&](auto) { return greedy_and_samples; };
  const RewardOptions options{.samples = static_cast<int>(greedy_and_samples.size()) - 1};
  const at::Tensor loss =
      RewardObjective(options, Must(Reward::Parse("wer", {})), SpellNumbers, nullptr)
          .sums({.policy = [&] { return policy; }}, targets)[0];
  return {loss.item<double>(), torch::autograd::grad({loss}, {logits})[0].flatten()};
}

TEST(RewardObjective, RaisesASampleThatBeatsItsBaseline) {
  const auto [loss, gradient] = OnACoin({{}, {1}});
  EXPECT_NEAR(loss, std::log(2), 1e-6);
  EXPECT_TRUE(gradient.allclose(torch::tensor({0.5, -0.5})));
}

TEST(RewardObjective, KeepsEachSamplesAdvantageApart) {
  EXPECT_TRUE(OnACoin({{}, {1}, {}, {1}}).second.allclose(torch::tensor({1.0, -1.0})));
  EXPECT_TRUE(OnACoin({{1}, {1}, {}, {1}}).second.allclose(torch::tensor({0.5, -0.5})));
}

TEST(Advantages, CompareEachRewardWithItsBaseline) {
  using enum Baseline;
  EXPECT_THAT(Advantages({{1, 0.5, 0}}, 0.25, kGreedy), ElementsAre(0.75, 0.25, -0.25));
  EXPECT_THAT(Advantages({{1, 0.5, 0}}, 0.25, kLeaveOneOut), ElementsAre(0.75, 0, -0.75));
  EXPECT_THAT(Advantages({{1, 0.5, 0}}, 0.25, kGroup),
              ElementsAre(DoubleNear(0.9998, 1e-5), 0, DoubleNear(-0.9998, 1e-5)));
  for (const Baseline baseline : {kLeaveOneOut, kGroup})
    EXPECT_THAT(Advantages({{0.1, 0.1, 0.1}}, 0, baseline), testing::Each(0));
}

}  // namespace
}  // namespace lockstep
