// tools/parity/tokenizer_parity.py compares real tokenizers with transformers.

#include "data/tokenizers/pretrained.h"

#include "base/json.h"
#include "base/random.h"
#include "base/testing/scratch_folder.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

using testing::ElementsAre;

// "Ġ" is the space, and "Ã©" are the two bytes of "é".
const Json vocabulary = {{"<s>", 0}, {"</s>", 1}, {"a", 2},  {"b", 3},      {"Ġ", 4},  {"ab", 5},
                         {"aa", 6},  {"Ġab", 7},  {"1", 8},  {"11", 9},     {"Ã", 10}, {"©", 11},
                         {"<", 12},  {"s", 13},   {">", 14}, {"<mask>", 15}};

Json TokenizerJson(const Json& changes = Json::object()) {
  Json json = {
      {"pre_tokenizer", {{"type", "ByteLevel"}, {"add_prefix_space", false}}},
      {"model",
       {{"vocab", vocabulary}, {"merges", {"a b", "a a", Json::array({"Ġ", "ab"}), "1 1"}}}}};
  json.merge_patch(changes);
  return json;
}

TokenizerOr Load(const FileContents& files) {
  const std::filesystem::path folder = ScratchFolder();
  Must(WriteFiles(folder, files));
  return LoadTokenizer(folder);
}

TokenizerOr With(const Json& changes) {
  return Load({{"tokenizer.json", TokenizerJson(changes).dump()}});
}

TEST(BytePairs, MergesByRankAndThenFromTheLeft) {
  const auto tokenizer = Must(With(Json::object()));
  EXPECT_THAT(tokenizer->Encode("aab"), ElementsAre(2, 5));
  EXPECT_THAT(tokenizer->Encode("aaa"), ElementsAre(6, 2));
  EXPECT_THAT(tokenizer->Encode("ab  ab111"), ElementsAre(5, 4, 7, 9, 8));
  EXPECT_EQ(tokenizer->Encode(std::string(1'000'001, 'a')).size(), 500'001);
  EXPECT_EQ(tokenizer->size(), 15) << "a model need not have a row for <mask>";
}

TEST(BytePairs, ComposesAndTakesWholeWordsIfTheFileSaysSo) {
  const auto tokenizer =
      Must(With({{"normalizer", {{"type", "NFC"}}},
                 {"model", {{"ignore_merges", true}, {"vocab", {{"bab", 16}}}}}}));
  EXPECT_THAT(tokenizer->Encode("bab1e\u0301"), ElementsAre(16, 8, 10, 11));
  EXPECT_THAT(tokenizer->Encode("babb"), ElementsAre(3, 5, 3));
}

TEST(BytePairs, ControlTokensStayTextAndAreNeverWritten) {
  const auto tokenizer =
      Must(With({{"added_tokens", {{{"id", 0}, {"content", "<s>"}, {"special", true}}}}}));
  EXPECT_THAT(tokenizer->Encode("<s>"), ElementsAre(12, 13, 14));
  EXPECT_EQ(tokenizer->Decode({{0, 5, 7, 15, 99, 1}}), "ab ab");
}

TEST(BytePairs, GivesAnyTextBackAndMendsACutCharacter) {
  const auto tokenizer = Must(With(Json::object()));
  for (int seed = 0; seed < 200; ++seed) {
    std::string text;
    for (int i = 0; i < seed % 20; ++i)
      text += Characters("ab 1é<")[RandomKey(seed).With(i).Below(6)];
    EXPECT_EQ(tokenizer->Decode(tokenizer->Encode(text)), text);
  }
  EXPECT_EQ(tokenizer->Decode({{2, 10, 3}}), "a\uFFFDb");
}

TEST(BytePairs, FollowsItsPreTokenizer) {
  const Json digits = {{"type", "Digits"}, {"individual_digits", true}};
  EXPECT_THAT(Must(With({{"pre_tokenizer",
                          {{"pretokenizers", {digits, TokenizerJson()["pre_tokenizer"]}}}}}))
                  ->Encode("11"),
              ElementsAre(8, 8));
  EXPECT_THAT(Must(With({{"pre_tokenizer", {{"add_prefix_space", true}}}}))->Encode("ab"),
              ElementsAre(7));
}

TEST(BytePairs, ReadsTheOlderFilesWithAnyLineEnds) {
  const auto tokenizer =
      Must(Load({{"vocab.json", vocabulary.dump()},
                 {"merges.txt", "#version: 0.2\r\na b \r\nĠ ab\r\n"},
                 {"added_tokens.json", R"({"ba": 16, "[x]": 17})"},
                 {"special_tokens_map.json", R"({"additional_special_tokens": ["[x]"]})"}}));
  EXPECT_THAT(tokenizer->Encode("ba[x] ab"), ElementsAre(16, 17, 7));
  EXPECT_EQ(tokenizer->Decode({{16, 17, 7}}), "ba ab");
  EXPECT_EQ(tokenizer->size(), 18);
  EXPECT_THAT(Load({{"vocab.json", vocabulary.dump()}, {"merges.txt", ""}}),
              FailsWith("merges.txt: it has no merges"));
}

TEST(AddedTokens, TheLongestCountsAndEachObeysItsRules) {
  const auto tokenizer =
      Must(With({{"added_tokens",
                  {{{"id", 16}, {"content", "ss"}},
                   {{"id", 17}, {"content", "sss"}, {"lstrip", true}, {"rstrip", true}},
                   {{"id", 18}, {"content", "bb"}, {"single_word", true}}}}}));
  EXPECT_THAT(tokenizer->Encode("a ss a"), ElementsAre(2, 4, 16, 4, 2));
  EXPECT_THAT(tokenizer->Encode("a  sssss"), ElementsAre(2, 17, 16));
  EXPECT_THAT(tokenizer->Encode("sss\u00a0 sss"), ElementsAre(17, 17));
  EXPECT_THAT(tokenizer->Encode("ébb bb"), ElementsAre(10, 11, 3, 3, 4, 18));
}

TEST(LoadTokenizer, RefusesByNameWhatItDoesNotImplement) {
  EXPECT_THAT(With({{"normalizer", {{"type", "NFKC"}}}}),
              FailsWith("tokenizer.json: a normalizer"));
  EXPECT_THAT(With({{"pre_tokenizer", {{"type", "Metaspace"}}}}), FailsWith("'Metaspace'"));
  EXPECT_THAT(With({{"model", {{"dropout", 0.1}}}}), FailsWith("\"dropout\""));
  EXPECT_THAT(With({{"model", {{"merges", nullptr}}}}), FailsWith("neither a unigram nor a BPE"));
  EXPECT_THAT(With({{"model", {{"merges", {"a s"}}}}}), FailsWith("the merge 'a s' needs a piece"));
  EXPECT_THAT(With({{"model", {{"vocab", {{"z", -1}}}}}}), FailsWith("'z': its id must be"));
  EXPECT_THAT(With({{"added_tokens", {{{"id", 3}}}}}), FailsWith("it needs an id, and a content"));
  EXPECT_THAT(Load({{"vocab.json", "{}"}}), FailsWith("save the model's tokenizer there too"));
}

}  // namespace
}  // namespace lockstep
