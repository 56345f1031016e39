#include "eval/score_report.h"

#include "base/scratch_folder.h"
#include "eval/bootstrap.h"
#include "eval/word_errors.h"

namespace lockstep {
namespace {

using testing::ElementsAre;

absl::StatusOr<TextPairs> Read(std::string_view references, std::string_view hypotheses,
                               TextLayout layout = TextLayout::kAuto) {
  return ReadTextPairs(ScratchFile("ref", references), ScratchFile("hyp", hypotheses), layout);
}

TEST(ScoreReport, EveryLayoutGivesOneScore) {
  const std::pair<const char*, const char*> files[] = {
      {"a b\n\n\n", "a b\r\nx\r\n\r\n\r\n"},
      {"u1 a b\nu2\nu3\n", "u3\nu2 x\nu1 a b"},
      {"ID\ttext\none\ta b\ntwo\t\nsix\t\n", "two\tx\nsix\none\ta b\n"},
      {R"({"id": 1, "text": "a b"}
          {"id": 2, "text": ""}
          {"id": 3, "text": [""]})",
       "3\n2 x\n1 a b\n"},
      {R"({"text": "a b"}
          {"text": ""}
          {"text": ""})",
       "a b\nx\n\n"}};
  for (const auto& [references, hypotheses] : files) {
    const Json report =
        Must(ScoreReport(Must(Read(references, hypotheses)), nullptr, {.metric = "wer"}));
    EXPECT_EQ(report["wer"], 50) << references;
    EXPECT_EQ(report["insertions"], 1);
    EXPECT_EQ(report["examples"], 3);
  }
}

TEST(TextPairs, MismatchesAreNamed) {
  EXPECT_THAT(Read("a\nb\nc\n", "a\nb\n"), FailsWith("ref has 3 lines"));
  const absl::Status status = Read("u1 a\nu2 b\nu1 c\n", "u1 a\nu3 b\n").status();
  EXPECT_THAT(status, FailsWith("ref:3: the id 'u1' is also on line 1"));
  EXPECT_THAT(status, FailsWith("ref:2: 'u2' has no hypothesis"));
  EXPECT_THAT(status, FailsWith("hyp:2: 'u3' has no reference"));
  EXPECT_THAT(Read("u1\tspeaker\ta", "u1 a"), FailsWith("ref:1: has more columns"));
  EXPECT_THAT(Must(Read("u1 a", "u1\t\"a \"\"b\"\"\"")).hypotheses, ElementsAre("a \"b\""));
  EXPECT_THAT(Read(R"({"id": "a"})", "x"), FailsWith("ref:1: \"text\" is missing"));
  EXPECT_THAT(Read(std::string(70'000, 'a'), "x"), FailsWith("ref:1: longer than the limit"));
  EXPECT_THAT(Must(Read("1 a", "2 a", TextLayout::kLines)).hypotheses, ElementsAre("2 a"));
}

TEST(TextPairs, TrnIdsAreNoWords) {
  const std::string references =
      ScratchFile("ref.trn", ";; A comment.\na (uh) b (one)\r\nc\t(two)\n");
  for (const std::string hypotheses :
       {ScratchFile("hyp.trn", " (two)\na (one)\n\n"), ScratchFile("table", "two\none a\n")}) {
    const TextPairs pairs = Must(ReadTextPairs(references, hypotheses, TextLayout::kAuto));
    EXPECT_THAT(pairs.references, ElementsAre(ElementsAre("a (uh) b"), ElementsAre("c")));
    EXPECT_THAT(pairs.hypotheses, ElementsAre("a", ""));
  }
  EXPECT_THAT(Read("a (u1)\nb\n", "a (u1)", TextLayout::kTrn),
              FailsWith("ref:2: does not end with an id"));
}

TEST(TextPairs, JsonReferencesAreNotMistaken) {
  EXPECT_THAT(Read(R"({"text": "a", "reference": "b"}
                      {"text": "a"})",
                   "a\na"),
              FailsWith("ref:2: \"reference\" is missing"));
  EXPECT_THAT(Read(R"({"text": "a", "reference": "b"})", R"({"text": "a", "reference": "c"})"),
              FailsWith("another reference"));
  const TextPairs pairs =
      Must(Read(R"({"id": "one", "text": "long", "summary1": "a", "summary2": "b"})", "one c"));
  EXPECT_THAT(pairs.references[0], ElementsAre("a", "b"));
  EXPECT_THAT(pairs.hypotheses, ElementsAre("c"));
}

TEST(ScoreReport, AlignsWordErrors) {
  EXPECT_EQ(AlignedErrors(Must(Read("u1 the 天气 is fine\nu2 ok", "u1 天 is fine now\nu2 ok"))),
            "u1\n"
            "  ref: the 天气 is fine ***\n"
            "  hyp: 天  **** is fine now\n"
            "       S   D            I\n");
}

TEST(ScoreReport, ComparesTwoSystemsAndStatesItsSettings) {
  constexpr std::string_view kReferences = R"({"id": "u", "text": ["a b", "c d"]})";
  const TextPairs system = Must(Read(kReferences, "a b"));
  const TextPairs baseline = Must(Read(kReferences, "a x"));
  const Json report = Must(ScoreReport(system, &baseline, {.metric = "rouge"}));
  EXPECT_EQ(report["differences"]["rouge1"]["value"], 50);
  EXPECT_THAT(ReportAsText(report),
              testing::HasSubstr("tokenizer=ascii stem=true references=best sentences=lines"));
  EXPECT_THAT(ScoreReport(system, nullptr, {.metric = "wer"}), FailsWith("several references"));
}

TEST(Bootstrap, AgreesWithTheNormalInterval) {
  // 400 fair coins have a standard error of 2.5 points.
  std::vector<Tally> coins(400);
  for (size_t i = 0; i < coins.size(); ++i) coins[i] = {i % 2 == 0 ? 1.0 : 0.0, 1};
  const ConfidenceInterval interval = Bootstrap(coins, 4000, RandomKey(0));
  EXPECT_NEAR(interval.low, 50 - 1.96 * 2.5, 0.4);
  EXPECT_NEAR(interval.high, 50 + 1.96 * 2.5, 0.4);

  // A steady gain, far inside that interval, shows only when the examples are paired.
  std::vector<Tally> better = coins;
  for (Tally& coin : better) coin.sum += 0.01;
  const PairedTest test = PairedBootstrap(better, coins, 999, RandomKey(0));
  EXPECT_NEAR(test.interval.low, 1, 1e-9);
  EXPECT_EQ(test.p_value, 0.002);
  EXPECT_EQ(PairedBootstrap(coins, coins, 999, RandomKey(0)).p_value, 1);
}

TEST(WordErrors, AreCountedByKindSpeakerAndPair) {
  const std::vector<ScoredUtterance> utterances{
      {"1", "a-b", "b c d", "p c"}, {"2 (x)", "a-b", "b", "p"}, {"3", "z", "e", "e f"}};
  const Json description = DescribeWordErrors(utterances);
  EXPECT_EQ(description["substitutions"], 2);
  EXPECT_EQ(description["insertions"], 1);
  EXPECT_EQ(description["deletions"], 1);
  EXPECT_EQ(description["confusions"][0].dump(), R"({"reference":"b","hypothesis":"p","count":2})");
  EXPECT_EQ(description["speakers"][0]["wer"], 75);
  EXPECT_EQ(description["speakers"][1]["wer"], 100);
  EXPECT_EQ(AsTrn(utterances, &ScoredUtterance::hypothesis),
            "p c (a.b-1)\np (a.b-2__x_)\ne f (z-3)\n");
}

TEST(WordErrors, EachChineseCharacterMayCountAsAWord) {
  const Scorer scorer = Must(Scorer::Create(std::array<std::string, 1>{"wer"}, {}, {.cjk = true}));
  EXPECT_EQ(scorer.Tallies(std::array<std::string, 1>{"今天天气good"}, "今天天汽good")[0].Percent(),
            20);
}

}  // namespace
}  // namespace lockstep
