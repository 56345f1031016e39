// Characters and words of UTF-8 text.
#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

bool IsUtf8(std::string_view text);

// Returns `bytes` with U+FFFD in place of each sequence that is not UTF-8.
std::string AsValidUtf8(std::string_view bytes);

// Returns the code points of `text`. A byte that is not UTF-8 counts as one.
std::vector<std::string_view> Characters(std::string_view text);

// Splits at Unicode white space.
std::vector<std::string_view> Words(std::string_view text);
int64_t CountWords(std::string_view text);

// Says whether `text` is empty or only white space.
bool IsBlank(std::string_view text);

// Returns the words of `text`, with one space between them.
std::string SingleSpaced(std::string_view text);

// Removes at most `max_bytes` from the start of the text, and returns them. It cuts at a space
// where it can, and else between characters.
std::string_view TakePiece(std::string_view& text, size_t max_bytes);

// Returns Unicode's NFC, in which a letter and its accent are one code point. `text` must be valid
// UTF-8.
std::string Composed(std::string text);

// Returns Unicode's NFKC_Casefold, which compares text without regard to case or width.
std::string Folded(std::string_view text);

// Refuses a transcript or a summary of over 64 KiB. ROUGE takes memory in the square of that.
absl::Status CheckScorable(std::string_view text);

// Returns the number of columns that `text` takes on a terminal.
int64_t DisplayWidth(std::string_view text);

// Prepares a user's text for a message: in quotes, cut when long, and with control characters
// escaped.
std::string Quoted(std::string_view text);

// Returns the first few texts in quotes, and says how many more there are.
std::string QuotedList(std::span<const std::string> texts);

// Escapes the control characters of `text`, so that it cannot steer a terminal.
std::string Printable(std::string_view text);

// Returns `text` as one word of a shell command, in quotes if it needs them.
std::string ShellWord(std::string_view text);

}  // namespace lockstep
