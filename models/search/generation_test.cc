#include "models/search/generation.h"

#include <gmock/gmock.h>

#include "models/objectives/policy.h"

namespace lockstep {
namespace {

using testing::ElementsAre;

// Row t of its table holds the probabilities of the tokens after token t. 0 starts, and 1 ends.
class Chain final : public StepDecoder {
 public:
  explicit Chain(const at::Tensor& table) : logits_(table.log()) {}

  at::Tensor Next(std::span<const int64_t>, std::span<const int64_t> tokens) override {
    rows.push_back(std::ssize(tokens));
    return logits_.index_select(0, at::tensor(std::vector(tokens.begin(), tokens.end())));
  }

  std::vector<int64_t> rows;  // Of each call.

 private:
  at::Tensor logits_;
};

// Token 2 is the likelier start, and token 3 the start of the likelier sequence.
at::Tensor Fork() {
  return torch::tensor(
      {{0.0, 0.0, 0.6, 0.4}, {0.0, 0.0, 0.0, 1.0}, {0.0, 0.45, 0.3, 0.25}, {0.0, 0.9, 0.1, 0.0}});
}

Sequence Greedy(const GenerationOptions& options) {
  Chain chain(Fork());
  return DrawSequences(chain, {{Draw{.source = 0}}}, options)[0];
}

Tokens Beam(const GenerationOptions& options) {
  Chain chain(Fork());
  return BeamSearch(chain, 1, options)[0].tokens;
}

TEST(Generation, BeamsFindWhatGreedyDecodingMisses) {
  EXPECT_THAT(Greedy({}).tokens, ElementsAre(2, 1));
  EXPECT_NEAR(Greedy({}).log_probability, std::log(0.6 * 0.45), 1e-6);
  EXPECT_THAT(Beam({.num_beams = 2}), ElementsAre(3, 1));
}

TEST(Generation, ObeysLengthsAndBlocksRepeats) {
  EXPECT_THAT(Greedy({.min_new_tokens = 3}).tokens, ElementsAre(2, 2, 2, 1));
  EXPECT_THAT(Greedy({.min_new_tokens = 3, .no_repeat_ngram_size = 2}).tokens,
              ElementsAre(2, 2, 3, 1));
  EXPECT_THAT(Greedy({.max_new_tokens = 1}).tokens, ElementsAre(2));
  // Nothing is left to choose from after 2 and 3.
  EXPECT_THAT(Greedy({.min_new_tokens = 9, .no_repeat_ngram_size = 1}).tokens,
              ElementsAre(2, 3, 1));
}

TEST(Generation, ForcedTokensOverruleAllElseAndCostNothing) {
  const GenerationOptions forced{
      .min_new_tokens = 9, .max_new_tokens = 3, .forced_first_token = 3, .forced_last_token = 1};
  EXPECT_THAT(Greedy(forced).tokens, ElementsAre(3, 2, 1));
  EXPECT_THAT(Beam({.num_beams = 2, .forced_first_token = 0}), ElementsAre(0, 3, 1));
  EXPECT_NEAR(Greedy({.forced_first_token = 3}).log_probability, std::log(0.9), 1e-6);
  const at::Tensor logits = torch::zeros({3, 4}, torch::requires_grad());
  PolicyScores(logits, {{Tokens{3, 2, 1}}}, forced).sum().backward();
  EXPECT_TRUE(logits.grad().ne(0).any(1).equal(at::arange(3).eq(1)));
}

TEST(Generation, SamplesFollowTheirKeysAndTheDistribution) {
  std::vector<Draw> draws(4000);
  for (size_t i = 0; i < draws.size(); ++i) draws[i].key = RandomKey(i);
  Chain chain(Fork());
  const std::vector<Sequence> all = DrawSequences(chain, draws, {});
  const auto share = [](const std::vector<Sequence>& sequences, const Tokens& tokens) {
    return std::ranges::count(sequences, tokens, &Sequence::tokens) / 4000.0;
  };
  EXPECT_NEAR(share(all, {3, 1}), 0.4 * 0.9, 0.025);
  EXPECT_NEAR(share(all, {2, 3, 1}), 0.6 * 0.25 * 0.9, 0.02);
  EXPECT_LT(chain.rows[2], 2000) << "finished rows stay in the batch";
  for (size_t i = 0; i < 20; ++i)
    EXPECT_EQ(DrawSequences(chain, {&draws[i], 1}, {})[0].tokens, all[i].tokens);
  EXPECT_NEAR(share(DrawSequences(chain, draws, {.max_new_tokens = 1, .temperature = 0.5}), {2}),
              0.36 / (0.36 + 0.16), 0.025);
}

TEST(Generation, ASampleEndsWithItsEndToken) {
  // Left to run, these chains would go on past it, also where it is the padding, 0.
  for (const int end : {1, 0}) {
    const at::Tensor table = torch::zeros({4, 4});
    table[0][2] = table[2][end] = table[1][3] = table[3][0] = 1;
    Chain chain(table);
    EXPECT_THAT(DrawSequences(chain, {{Draw{0, RandomKey(0)}}}, {.end_token = end})[0].tokens,
                ElementsAre(2, end));
  }
}

TEST(Generation, SuppressedTokensLoseTheirShareInEveryRow) {
  const GenerationOptions options{.suppressed = {0}, .suppressed_first = {2}};
  EXPECT_THAT(Greedy(options).tokens, ElementsAre(3, 1));
  const at::Tensor scores = PolicyScores(at::zeros({4, 4}), {{{3, 1}, {3, 2}}}, options);
  EXPECT_TRUE(scores.exp().allclose(1 / torch::tensor({2.0, 3.0, 2.0, 3.0})));
}

}  // namespace
}  // namespace lockstep
