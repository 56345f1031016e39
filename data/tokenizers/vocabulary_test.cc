#include "data/tokenizers/vocabulary.h"

#include "base/testing/scratch_folder.h"

namespace lockstep {
namespace {

const std::vector<std::string> texts{"HELLO WORLD", "", "ＦＵＬＬ é 今天", "HELLO AGAIN"};

TEST(Vocabulary, GivesTheTrainingTextBackAfterSaving) {
  using enum VocabularyUnits;
  for (const VocabularyUnits units : {kChar, kUnigram, kWord}) {
    SCOPED_TRACE(static_cast<int>(units));
    const auto built = Must(BuildVocabulary({.units = units, .size = 40}, texts));
    const std::filesystem::path folder = ScratchFolder();
    Must(built->Save(folder));
    const auto loaded = Must(LoadVocabulary(folder));
    EXPECT_LE(loaded->size(), 40);
    for (const std::string& text : texts) {
      const std::vector<int> tokens = built->Encode(text);
      EXPECT_THAT(tokens, testing::Each(testing::Gt(loaded->unknown())));
      EXPECT_EQ(loaded->Encode(text), tokens);
      EXPECT_EQ(loaded->Decode(tokens), text);
    }
    EXPECT_THAT(loaded->Encode("z"), testing::Contains(loaded->unknown()));
  }
}

TEST(Vocabulary, ErrorsNameTheCause) {
  EXPECT_THAT(BuildVocabulary({.units = VocabularyUnits::kUnigram, .size = 4}, texts),
              FailsWith("--vocabulary_size"));
  EXPECT_THAT(BuildVocabulary({}, {""}), FailsWith("every transcript is empty"));
  EXPECT_THAT(LoadVocabulary(ScratchFile("tokenizer.model", "junk").parent_path()),
              FailsWith("tokenizer.model: not a SentencePiece model"));
  EXPECT_THAT(LoadVocabulary(ScratchFile("characters.json", "{}").parent_path()),
              FailsWith("must list strings"));
  EXPECT_THAT(LoadVocabulary(
                  ScratchFile("characters.json", R"({"tokens": ["<blank>", "a"]})").parent_path()),
              FailsWith("from <blank> and <unk>"));
}

TEST(Vocabulary, TheTagForAnUnclearWordIsNoUnknownText) {
  for (const auto units :
       {VocabularyUnits::kChar, VocabularyUnits::kUnigram, VocabularyUnits::kWord}) {
    const auto vocabulary = Must(BuildVocabulary({.units = units}, {"go <unk> up", "we <unk> go"}));
    EXPECT_EQ(CountUnknowns(*vocabulary, "we <unk> up"), 0);
    EXPECT_GT(CountUnknowns(*vocabulary, "we <unk> z"), 0);
  }
}

}  // namespace
}  // namespace lockstep
