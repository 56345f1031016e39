// Lockstep runs no Jinja. It knows what the chat templates of its families make of one exchange.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>

namespace lockstep {

// Returns the value of --chat_format that gives the tokens of the folder's chat template. A model
// without a template gets the prompt, a line break and the summary, between its tokenizer's own
// start and end tokens. An unknown template is an error.
absl::StatusOr<std::string> ChatFormatOf(const std::filesystem::path& folder);

}  // namespace lockstep
