#include "models/summarization/chat_templates.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <optional>

#include "base/file.h"
#include "base/json.h"
#include "base/status.h"
#include "models/io/checksum.h"

namespace lockstep {
namespace {

std::string ChatMl(std::string_view system, std::string_view before_answer = "") {
  return absl::StrCat(
      system.empty() ? "" : absl::StrCat("<|im_start|>system\n", system, "<|im_end|>\n"),
      "<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n", before_answer,
      "{summary}<|im_end|>");
}

std::string Llama3(std::string_view system) {
  const auto turn = [](std::string_view role, std::string_view text) {
    return absl::StrCat("<|start_header_id|>", role, "<|end_header_id|>\n\n", text, "<|eot_id|>");
  };
  return absl::StrCat("<|begin_of_text|>", system.empty() ? "" : turn("system", system),
                      turn("user", "{prompt}"), turn("assistant", "{summary}"));
}

// A template is known by the first 16 digits of its SHA-256, taken without its white space.
// tools/parity/chat_parity.py checks each of them against transformers.
std::optional<std::string> KnownFormat(std::string chat_template) {
  const std::pair<std::string_view, std::string> known[] = {
      {"b85639e34583e459",
       ChatMl("You are a helpful AI assistant named SmolLM, trained by Hugging Face")},
      // Qwen2 and Qwen2.5.
      {"c47e71d2762ebd2c d426547a22f90d58", ChatMl("You are a helpful assistant.")},
      {"c60c9382245b9a30", ChatMl("You are a helpful assistant")},
      {"09412ee849c1f848 d6569b4178131256",
       ChatMl("You are Qwen, created by Alibaba Cloud. You are a helpful assistant.")},
      // Qwen3 with its thinking turned off, and the variants that never think.
      {"88519bf74b59d633 08d545e142749aee", ChatMl("", "<think>\n\n</think>\n\n")},
      {"12a35c22d5dfab7e c267a05b4644afa5", ChatMl("")},
      {"065d2c5e13237e5d 09945ba847120d6b", Llama3("")},
      // Llama 3.2 would write today's date, and no run could be repeated. It gets Llama 3.1's.
      {"8d6aff5a03f54ce8 088f0b1cd4aab07e",
       Llama3("Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\n")}};
  std::erase_if(chat_template, absl::ascii_isspace);
  const std::string hash = Sha256(chat_template).substr(0, 16);
  for (const auto& [hashes, format] : known) {
    if (absl::StrContains(hashes, hash)) return format;
  }
  return std::nullopt;
}

// A file that is absent counts as an empty object.
absl::StatusOr<Json> ReadTokenizerFile(const std::filesystem::path& path) {
  if (!Exists(path)) return Json::object();
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxSmallFileBytes));
  return At(path.string(), ParseLargeJsonObject(text));
}

// Returns the special token that a tokenizer.json's post-processor puts before each text.
std::string StartOfText(const Json& processor) {
  if (HasField(processor, "processors")) {
    std::string start;
    for (const Json& step : processor["processors"]) start += StartOfText(step);
    return start;
  }
  const Json::json_pointer first("/single/0/SpecialToken/id");
  return processor.contains(first) ? AsText(processor[first]) : "";
}

}  // namespace

absl::StatusOr<std::string> ChatFormatOf(const std::filesystem::path& folder) {
  std::filesystem::path path = folder / "tokenizer_config.json";
  ASSIGN_OR_RETURN(Json config, ReadTokenizerFile(path));
  if (const std::filesystem::path apart = folder / "chat_template.jinja"; Exists(apart)) {
    ASSIGN_OR_RETURN(config["chat_template"], ReadFile(path = apart, kMaxSmallFileBytes));
  }
  const bool has_template = HasField(config, "chat_template");
  if (const std::optional<std::string> format = KnownFormat(AsText(config["chat_template"])))
    return *format;
  if (const Json& end = config["eos_token"]; !has_template && !end.is_null()) {
    ASSIGN_OR_RETURN(Json tokenizer, ReadTokenizerFile(folder / "tokenizer.json"));
    return absl::StrCat(StartOfText(tokenizer["post_processor"]), "{prompt}\n{summary}",
                        AsText(HasField(end, "content") ? end["content"] : end));
  }
  return BadInput(
      path.string(),
      has_template ? ": Lockstep does not know this chat template"
                   : ": it has neither a chat template nor an \"eos_token\"",
      R"(. Give the text of one exchange, as in --chat_format='<|user|>\n{prompt}<|end|>\n<|assistant|>\n{summary}<|end|>')");
}

}  // namespace lockstep
