// The headers of WAV and its relatives, which state where the samples end.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "data/audio/source.h"

namespace lockstep {

struct Chunk {
  int64_t start;  // Of its contents, which follow its size.
  int64_t size;   // As stated.
};

// Returns the first chunk of that name in a WAV, AIFF or CAF file.
std::optional<Chunk> FindChunk(const AudioBytes& file, std::string_view name);

// Returns where a WAV, AIFF, CAF, AU, W64 or RF64 file says that its samples end. A file that was
// written to a pipe does not say.
std::optional<int64_t> StatedEnd(const AudioBytes& file);

}  // namespace lockstep
