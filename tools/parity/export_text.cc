// Prints ROUGE's tokens, the sentences and Whisper's normalizations of each "text" in JSON Lines
// files.

#include <iostream>

#include "base/json.h"
#include "base/program/program.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "data/tokenizers/text_rules.h"
#include "eval/metrics/rouge_tokens.h"
#include "eval/metrics/sentences.h"

namespace lockstep {
namespace {

absl::Status Print(std::string_view line, int64_t) {
  ASSIGN_OR_RETURN(const Json record, ParseJsonObject(line));
  ASSIGN_OR_RETURN(const std::string text, StringField(record, "text"));
  std::vector<std::string> tokens;
  ForEachRougeToken(text, RougeTokenizer::kAscii, /*stem=*/true,
                    [&](const std::string& token) { tokens.push_back(token); });
  std::cout << JsonLine({{"tokens", tokens},
                         {"sentences", SplitSentences(text)},
                         {"whisper_english", TextRules{.whisper_english = true}.Apply(text)},
                         {"whisper_basic", TextRules{.whisper_basic = true}.Apply(text)}});
  return absl::OkStatus();
}

absl::Status Main(const Arguments& files) {
  for (const std::string& file : files) RETURN_IF_ERROR(ForEachLine(file, Print));
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, "Exports tokens and sentences.", lockstep::Main,
                              lockstep::Operands::kTaken);
}
