// The forms in which `predict` writes an output, which is an object with "id", "text" and details.
#pragma once

#include <string>

#include "base/setting.h"

namespace lockstep {

enum class OutputFormat {
  kLine,      // The text, on one line.
  kJsonLine,  // The object, without its segments and confidences.
  kTxt,       // A line for each segment, or else the text.
  kSrt,
  kVtt,
  kJson,  // The whole object, on one line.
};

// The names that --format takes. Each but the first is also its files' extension.
Choices<OutputFormat> OutputFormatNames();

// It fails if the format needs times, and the output has a text without them.
absl::StatusOr<std::string> Formatted(Json output, OutputFormat format);

}  // namespace lockstep
