#include "models/summarization/prompt.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "base/text/text.h"
#include "models/summarization/chat_templates.h"
#include "models/task_options.h"

namespace lockstep {
namespace {

constexpr std::string_view kDocument = "{document}";
constexpr std::string_view kPrompt = "{prompt}";
constexpr std::string_view kSummary = "{summary}";

std::pair<std::string_view, std::string_view> Around(std::string_view text, std::string_view mark) {
  return absl::StrSplit(text, absl::MaxSplits(mark, 1));
}

// The text must have each of the marks once, in their order. It turns \n into a line break, which a
// flagfile cannot write otherwise.
absl::Status Prepare(std::string_view flag, std::string& text,
                     std::initializer_list<std::string_view> marks) {
  if (!IsUtf8(text)) return BadInput(flag, " is not UTF-8");
  for (size_t before = 0; const std::string_view mark : marks) {
    const size_t place = text.find(mark);
    if (place == std::string::npos || place != text.rfind(mark))
      return BadInput(flag, " must have ", mark, " once, but it is ", Quoted(text));
    if (place < std::exchange(before, place))
      return BadInput(flag, " must have ", mark, " after ", *marks.begin());
  }
  absl::StrReplaceAll({{"\\n", "\n"}}, &text);
  return absl::OkStatus();
}

// Plain texts, with a control token between each two.
struct Parts {
  Parts(std::string_view text, const Tokenizer& tokenizer) {
    while (!text.empty()) {
      const auto& all = tokenizer.control_tokens();
      const auto control = std::ranges::find_if(
          all, [&](const auto& named) { return text.starts_with(named.first); });
      if (control == all.end()) {
        texts.back() += text[0];
      } else {
        controls.push_back(control->second);
        texts.emplace_back();
      }
      text.remove_prefix(control == all.end() ? 1 : control->first.size());
    }
  }

  Tokens Encode(const Tokenizer& tokenizer) const {
    Tokens tokens;
    for (size_t i = 0; i < texts.size(); ++i) {
      std::ranges::copy(tokenizer.Encode(texts[i]), std::back_inserter(tokens));
      if (i < controls.size()) tokens.push_back(controls[i]);
    }
    return tokens;
  }

  std::vector<std::string> texts = {""};
  Tokens controls;
};

}  // namespace

SettingGroup Prompt::Settings() {
  return {"Decoder-only models",
          {{"prompt", instruction, kPromptHelp},
           {"chat_format", chat_format,
            "One exchange with the model: text with {prompt}, {summary} and then the token that "
            "ends the turn. \\n is a line break. Unless stored, it follows the model's chat "
            "template."}}};
}

absl::StatusOr<Prompt> Prompt::Resolve(const std::filesystem::path& folder, const Json& stored,
                                       const Json& flags) {
  Prompt prompt{.instruction = "Summarize the following text.\n\n{document}"};
  RETURN_IF_ERROR(
      At((folder / "config.json").string(), SetFromKeys(prompt.Settings().settings, stored)));
  RETURN_IF_ERROR(SetFromFlags({prompt.Settings()}, flags));
  RETURN_IF_ERROR(Prepare("--prompt", prompt.instruction, {kDocument}));
  // Some templates strip a message, and so all of them give the same tokens as Lockstep.
  absl::StripAsciiWhitespace(&prompt.instruction);
  if (prompt.chat_format.empty()) {
    ASSIGN_OR_RETURN(prompt.chat_format, ChatFormatOf(folder));
  }
  RETURN_IF_ERROR(Prepare("--chat_format", prompt.chat_format, {kPrompt, kSummary}));
  return prompt;
}

Frame Prompt::FrameFor(const Tokenizer& tokenizer) const {
  const auto [head_text, tail_text] = Around(Around(chat_format, kSummary).first, kPrompt);
  Parts head(head_text, tokenizer);
  Parts tail(tail_text, tokenizer);
  // The text that touches the document is encoded with it, since a token may span the border.
  const auto [first, last] = Around(instruction, kDocument);
  Frame frame{.before = absl::StrCat(std::exchange(head.texts.back(), ""), first),
              .after = absl::StrCat(last, std::exchange(tail.texts.front(), ""))};
  frame.opening = head.Encode(tokenizer);
  frame.closing = tail.Encode(tokenizer);
  return frame;
}

absl::StatusOr<int> Prompt::EndToken(const Tokenizer& tokenizer) const {
  const std::string_view end = Around(chat_format, kSummary).second;
  const Tokens tokens = Parts(absl::StripTrailingAsciiWhitespace(end), tokenizer).Encode(tokenizer);
  if (tokens.size() == 1) return tokens[0];
  return BadInput("--chat_format must end with the one token that ends the model's turn, but ",
                  Quoted(end), " after {summary} is ", tokens.size(), " tokens");
}

}  // namespace lockstep
