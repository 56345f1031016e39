// The expected texts are those of transformers 5.17. tools/parity/normalizer_parity.py compares
// many more.
#include "data/normalizers/whisper_text.h"

#include <gtest/gtest.h>

namespace lockstep {
namespace {

TEST(WhisperBasic, LeavesLowerCaseWords) {
  EXPECT_EQ(WhisperBasic("Ёлка, [шум] ДОМ-2 (так)!"), "ёлка дом 2");
  EXPECT_EQ(WhisperBasic("a (b c"), "a b c");
}

TEST(WhisperBasic, KeepsCombiningMarks) { EXPECT_EQ(WhisperBasic("हिन्दी, भाषा।"), "हिन्दी भाषा"); }

TEST(WhisperEnglish, WritesOutContractionsAndTitles) {
  EXPECT_EQ(WhisperEnglish("Um, Mr. Smith won't say he's been to the café; they're grey."),
            "mister smith will not say he has been to the cafe they are gray");
}

TEST(WhisperEnglish, WritesNumbersInDigits) {
  for (const auto& [spoken, written] : {std::pair{"twenty first", "21st"},
                                        {"one oh one", "101"},
                                        {"nineteen eighty four", "1984"},
                                        {"the nineteen sixties", "the 1960s"},
                                        {"two million three hundred and five", "2000305"},
                                        {"two and a half million dollars", "$2500000"},
                                        {"three dollars and seven cents", "$3.07"},
                                        {"minus five per cent", "-5%"},
                                        {"double oh seven", "007"},
                                        {"1,234.50", "1234.50"},
                                        {"no one", "no one"},
                                        {"nine decillion", "9000000000000000000000000000000000"}})
    EXPECT_EQ(WhisperEnglish(spoken), written);
}

}  // namespace
}  // namespace lockstep
