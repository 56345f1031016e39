// How a document becomes the input of a decoder-only model.
#pragma once

#include "base/setting.h"
#include "data/tokenizers/tokenizer.h"

namespace lockstep {

// A source is `opening`, the tokens of before + document + after, and `closing`.
struct Frame {
  Tokens opening = {};
  std::string before = {};
  std::string after = {};
  Tokens closing = {};
};

struct Prompt {
  std::string instruction;
  std::string chat_format;

  SettingGroup Settings();

  // Takes each setting from `flags`, or else from those that the folder has `stored`. The chat
  // format's default is that of the folder's chat template.
  static absl::StatusOr<Prompt> Resolve(const std::filesystem::path& folder, const Json& stored,
                                        const Json& flags);

  // Control tokens count as such in the chat format alone. In the instruction they are text.
  Frame FrameFor(const Tokenizer& tokenizer) const;
  // Returns the token that follows the summary in the chat format.
  absl::StatusOr<int> EndToken(const Tokenizer& tokenizer) const;
};

}  // namespace lockstep
