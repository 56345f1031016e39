// Prints how long a folder's tokenizer takes to load, and then the tokens of each "text" in a JSON
// Lines file, with what they decode to. tokenizer_parity.py reads that.

#include <iostream>

#include "base/json.h"
#include "base/program/program.h"
#include "base/status.h"
#include "base/stopwatch.h"
#include "base/text/lines.h"
#include "data/tokenizers/pretrained.h"

namespace lockstep {
namespace {

absl::Status Main(const Arguments& operands) {
  if (operands.size() != 2) return BadInput("name a model folder and a file of texts");
  const Stopwatch stopwatch;
  ASSIGN_OR_RETURN(const std::unique_ptr<Tokenizer> tokenizer, LoadTokenizer(operands[0]));
  std::cout << JsonLine({{"load_seconds", stopwatch.Seconds()}});
  return ForEachLine(operands[1], [&](std::string_view line, int64_t) -> absl::Status {
    ASSIGN_OR_RETURN(const Json record, ParseJsonObject(line));
    ASSIGN_OR_RETURN(const std::string text, StringField(record, "text"));
    const Stopwatch encoding;
    const Tokens tokens = tokenizer->Encode(text);
    const double seconds = encoding.Seconds();
    std::cout << JsonLine(
        {{"tokens", tokens}, {"text", tokenizer->Decode(tokens)}, {"seconds", seconds}});
    return absl::OkStatus();
  });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, "Exports a tokenizer's tokens.", lockstep::Main,
                              lockstep::Operands::kTaken);
}
