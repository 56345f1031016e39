// Files of references and of a system's texts, matched up for scoring.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "data/field_names.h"

namespace lockstep {

enum class TextLayout {
  kAuto,
  kJson,   // JSON Lines with "id" and "text".
  kTable,  // An id, white space and the text on each line.
  kTrn,    // As sclite reads it: a text and its id in parentheses on each line.
  kLines,  // A text on each line, matched by its place.
};

// In the order of the references. All texts are in NFC.
struct TextPairs {
  std::vector<std::string> ids;
  std::vector<std::vector<std::string>> references;  // At least one each.
  std::vector<std::string> hypotheses;
  bool has_reference_field = false;  // The references are JSON fields of that name.
  std::string read_as;               // For the user to check: "a.txt as lines; b.txt as lines".
};

// Fails unless each reference has one hypothesis, and each hypothesis its references. `fields` are
// those of the references' JSON records.
absl::StatusOr<TextPairs> ReadTextPairs(const std::string& reference_path,
                                        const std::string& hypothesis_path, TextLayout layout,
                                        const FieldNames& fields = {});

}  // namespace lockstep
