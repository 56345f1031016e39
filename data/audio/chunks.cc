#include "data/audio/chunks.h"

#include <algorithm>

namespace lockstep {
namespace {

// Larger sizes are no real file's, and could overflow.
constexpr uint64_t kMaxSize = uint64_t{1} << 60;

struct Chunking {
  std::string_view signature;
  int first_chunk;
  int size_bytes;
  bool big_endian;
  int alignment;
};

constexpr Chunking kChunkings[] = {{"RIFF", 12, 4, false, 2},
                                   {"RIFX", 12, 4, true, 2},
                                   {"FORM", 12, 4, true, 2},
                                   {"caff", 8, 8, true, 1}};

}  // namespace

std::optional<Chunk> FindChunk(const AudioBytes& file, std::string_view name) {
  constexpr int kMaxChunks = 1000;
  const auto* form = std::ranges::find(kChunkings, file.Peek(0, 4), &Chunking::signature);
  if (form == std::end(kChunkings)) return std::nullopt;
  int64_t position = form->first_chunk;
  for (int chunks = 0; chunks < kMaxChunks && position < file.size; ++chunks) {
    const Chunk chunk{
        position + 4 + form->size_bytes,
        static_cast<int64_t>(
            std::min(file.Number(position + 4, form->size_bytes, form->big_endian), kMaxSize))};
    if (file.Peek(position, 4) == name) return chunk;
    position = chunk.start + chunk.size + chunk.size % form->alignment;
  }
  return std::nullopt;
}

std::optional<int64_t> StatedEnd(const AudioBytes& file) {
  const std::string signature = file.Peek(0, 4);
  uint64_t start = 0;
  uint64_t size = 0;
  if (const auto samples = FindChunk(file, signature == "FORM" ? "SSND" : "data")) {
    start = samples->start;
    size = samples->size;
  } else if (signature == ".snd") {
    start = file.Number(4, 4, /*big_endian=*/true);
    size = file.Number(8, 4, /*big_endian=*/true);
  } else if (signature == "riff") {
    size = file.Number(16, 8, /*big_endian=*/false);
  } else if (signature == "RF64") {
    start = 8;
    size = file.Number(20, 8, /*big_endian=*/false);
  }
  // Programs that write to a pipe state 0, or a size from about here up.
  constexpr uint64_t kUnknownSize = 0x7ff00000;
  if (size == 0 || (size >= kUnknownSize && size > static_cast<uint64_t>(file.size)))
    return std::nullopt;
  return start + size;
}

}  // namespace lockstep
