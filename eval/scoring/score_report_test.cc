#include "eval/scoring/score_report.h"

#include "base/testing/scratch_folder.h"
#include "eval/scoring/bootstrap.h"
#include "eval/scoring/word_errors.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

absl::StatusOr<TextPairs> Read(std::string_view references, std::string_view hypotheses,
                               TextLayout layout = TextLayout::kAuto) {
  return ReadTextPairs(ScratchFile("ref", references), ScratchFile("hyp", hypotheses),
                       {.layout = layout});
}

TEST(ScoreReport, EveryLayoutGivesOneScore) {
  const std::pair<const char*, const char*> files[] = {
      {"a b\n\n\n", "a b\r\nx\r\n\r\n\r\n"},
      {"u1 a b\nu2\nu3\n", "u3\nu2 x\nu1 a b"},
      {"u1\u00a0a\u00a0b\nu2\nu3\n", "u3\nu2\u3000x\nu1 a b"},
      {"ID\ttext\none\ta b\ntwo\t\nsix\t\n", "two\tx\nsix\none\ta b\n"},
      {R"({"id": 1, "text": "a b"}
          {"id": 2, "text": ""}
          {"id": 3, "text": [""]})",
       "3\n2 x\n1 a b\n"},
      {R"({"text": "a b"}
          {"text": ""}
          {"text": ""})",
       "a b\nx\n\n"},
      {"a b (s-1)\n(s-2)\n(s-3)\n", "x (s-2)\n(s-3)\na b (s-1)\n"},
      {"a b (0001)\n(0002)\n(0003)\n", "x (0002)\n(0003)\na b (0001)\n"},
      {"clip\ttext\n1\ta b\n2\t\n3\t\n", "path\tprediction\n2\tx\n3\t\n1\ta b\n"},
      {"source,text\nweb,a b\nweb,\nweb,\n", "a b\nx\n\n"},
      {"my one\ta b\nmy two\t\nmy six\t\n", "my two\tx\nmy six\t\nmy one\ta b\n"},
      {"path\tsentence\n1.wav\ta b\n2.wav\t\n3.wav\t\n", "File;Text\n3.wav;\n2.wav;x\n1.wav;a b\n"},
      {R"([{"key": "a", "source": "a.wav", "target": "a b"}, {"key": "b", "source": "b.wav", "target": ""},
           {"key": "c", "source": "c.wav", "target": ""}])",
       R"({"utt_id": "b", "text": "x"}
          {"utt_id": "c", "text": ""}
          {"utt_id": "a", "text": "a b"})"},
      {"id,wav,wrd\na,1.wav,a b\nb,2.wav,\nc,3.wav,\n",
       R"({"audio_filepath": "2.wav", "text": "", "pred_text": "x"}
          {"audio_filepath": "3.wav", "text": "", "pred_text": ""}
          {"audio_filepath": "1.wav", "text": "a b", "pred_text": "a b"})"},
      {"{ a / c { d / e } } b { uh / @ } (s-1)\n(s-2)\n(s-3)\n", "s-1 a b\ns-2 x\ns-3\n"}};
  for (const auto& [references, hypotheses] : files) {
    const Json report =
        Must(ScoreReport(Must(Read(references, hypotheses)), {}, {.metric = "wer"}));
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
  EXPECT_THAT(Read(std::string(5'000'000, 'a'), "x"), FailsWith("ref:1: longer than the limit"));
  EXPECT_THAT(Must(Read("1 a", "2 a", TextLayout::kLines)).hypotheses, ElementsAre("2 a"));
}

TEST(TextPairs, AFurtherColumnOfACsvIsNoText) {
  const auto read = [](std::string_view references) {
    return ReadTextPairs(ScratchFile("ref.csv", references), ScratchFile("hyp", "u1 a\nu2 b"));
  };
  for (const char* plain :
       {"u1,a, b\nu2,c", "u1,\"a, b\"\nu2,\"c, d\"", "id\ttext\nu1\ta, b\nu2\tc"})
    EXPECT_THAT(Must(read(plain)).references[0], ElementsAre("a, b"));
  for (const char* wide : {"u1,a,3.2\nu2,b,1.5\n\n", "u1;\"a; b\";\nu2;c;"})
    EXPECT_THAT(read(wide), FailsWith("--input_format=csv"));
}

TEST(TextPairs, TrnIdsAreNoWords) {
  const std::string references =
      ScratchFile("ref.trn", ";; A comment.\na (uh) b (one)\r\nc\t(two)\n");
  for (const std::string hypotheses :
       {ScratchFile("hyp.trn", " (two)\na (one)\n\n"), ScratchFile("table", "two\none a\n")}) {
    const TextPairs pairs = Must(ReadTextPairs(references, hypotheses));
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

TEST(TextPairs, AmbiguousFilesNameTheFlag) {
  for (const auto& [references, hypotheses, flag] : std::vector<std::array<std::string, 3>>{
           {"u1,one two\nu2,three\n", "u1,one too\nu2,three\n", "--input_format=csv"},
           {"a (one)", "c (one)", "--input_format=trn"},
           {"clip,text,speaker\na,x,s", "name,text,spk\na,x,s",
            "paired by their order; --id_field"},
           {R"({"text": "a"})", R"({"text": "a", "prediction": "b"})",
            "'prediction', name that with --hyp_field"},
           {R"({"key": "a", "text": "a"})", R"({"key": "b", "text": "b"})",
            "paired by their order; --id_field"}}) {
    testing::internal::CaptureStderr();
    Must(Read(references, hypotheses));
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr(flag));
  }
  EXPECT_THAT(Must(Read("u1,one, two", "u1,\"a \"\"b\"\"\"", TextLayout::kCsv)).hypotheses,
              ElementsAre("a \"b\""));
  EXPECT_THAT(Read("key,text\na,x\nb,y", "key,text\nb,y\nc,x"), FailsWith("'a' has no hypothesis"));
}

TEST(TextPairs, FlagsNameTheFields) {
  const std::string both =
      ScratchFile("both", R"({"n": "u", "summary1": "a", "summary2": "b", "mine": "c"})");
  const TextPairs pairs = Must(ReadTextPairs(both, both,
                                             {.for_rouge = true,
                                              .reference_field = "summary1",
                                              .hypothesis_field = "mine",
                                              .id_field = "n"}));
  EXPECT_THAT(pairs.references, ElementsAre(ElementsAre("a")));
  EXPECT_THAT(pairs.hypotheses, ElementsAre("c"));
}

TEST(TextPairs, ACorpusWithoutRecordsMayGiveTheReferences) {
  const std::filesystem::path folder = ScratchFile("wav.scp", "u absent.wav\n").parent_path();
  Must(WriteFile(folder / "text", "u a b\n"));
  Must(WriteFile(folder / "metadata.csv", "u|A B|a b\n"));
  Must(WriteFile(
      folder / "cuts.jsonl",
      R"({"id": "u", "start": 0, "duration": 1, "supervisions": [{"start": 0, "duration": 1, "text": "a b"}], )"
      R"("recording": {"sources": [{"type": "file", "source": "absent.wav"}]}})"));
  Must(WriteFile(folder / "hyp.scp", "u c\n"));
  EXPECT_THAT(Must(ReadTextPairs(folder, folder / "hyp.scp")).hypotheses, ElementsAre("c"));
  for (const char* name : {"", "wav.scp", "metadata.csv", "cuts.jsonl"}) {
    EXPECT_THAT(Must(ReadTextPairs(folder / name, ScratchFile("hyp", "u c"))).references,
                ElementsAre(ElementsAre("a b")))
        << name;
  }
}

TEST(TextPairs, ParquetHasTheIdsThatEvaluateGivesIt) {
  const std::string hypotheses = ScratchFile(
      "hyp",
      "beside.wav 5\nspeech-zstd.parquet:4 4\nspeech-zstd.parquet:3 3\naudio.wav 2\na.wav 1\n");
  EXPECT_THAT(Must(ReadTextPairs("data/records/testdata/speech-zstd.parquet", hypotheses,
                                 {.layout = TextLayout::kTable}))
                  .hypotheses,
              ElementsAre("1", "2", "3", "4", "5"));
}

TEST(TextPairs, ReferencesAreComparedOnceNormalized) {
  const PairOptions upper{
      .normalize = [](std::string_view text) { return TextRules{.upper = true}.Apply(text); }};
  EXPECT_THAT(ReadTextPairs(ScratchFile("a", R"({"text": "a", "reference": "b"})"),
                            ScratchFile("b", R"({"text": "A", "reference": "B"})"), upper),
              IsOk());
}

TEST(ScoreReport, TenHoursInOneTextAreScored) {
  std::string said;
  std::string heard;
  for (int word = 0; word < 100'000; ++word) {
    said += " w" + std::to_string(RandomKey(word).Below(5000));
    heard += word % 100 == 50 ? " x" : said.substr(said.rfind(' '));
  }
  const Json report = Must(ScoreReport(Must(Read(said, heard, TextLayout::kLines)), {},
                                       {.metric = "wer", .resamples = 0}));
  EXPECT_EQ(report["substitutions"], 1000);
  EXPECT_EQ(report["word_errors"], 1000);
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
  const Json report = Must(ScoreReport(system, {{system, baseline}}, {.metric = "rouge"}));
  EXPECT_EQ(report["baselines"][0]["differences"]["rouge1"]["value"], 0);
  EXPECT_THAT(ReportAsText(report), testing::AllOf(HasSubstr(system.hypothesis_path),
                                                   HasSubstr(baseline.hypothesis_path)));
  EXPECT_EQ(report["differences"]["rouge1"]["value"], 50);
  EXPECT_THAT(ReportAsText(report),
              testing::HasSubstr("tokenizer=ascii stem=true references=best sentences=lines"));
  EXPECT_THAT(ScoreReport(system, {}, {.metric = "wer"}), FailsWith("several references"));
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
