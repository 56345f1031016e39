// Prints ROUGE's tokens and the sentences of each "text" in JSON Lines files, for score_parity.py.

#include <iostream>

#include "base/json.h"
#include "base/program/program.h"
#include "base/status.h"
#include "base/text/lines.h"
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
  std::cout << JsonLine({{"tokens", tokens}, {"sentences", SplitSentences(text)}});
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
