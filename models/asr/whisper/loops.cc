#include "models/asr/whisper/loops.h"

#include <glog/logging.h>
#include <zlib.h>

#include "base/text/text.h"

namespace lockstep {

bool Loops(std::string_view text) {
  constexpr double kMaxCompression = 2.4;
  std::vector<Bytef> letters;
  for (const std::string_view character : Characters(text)) letters.push_back(character.back());
  uLongf size = compressBound(letters.size());
  std::vector<Bytef> packed(size);
  CHECK_EQ(compress(packed.data(), &size, letters.data(), letters.size()), Z_OK);
  return letters.size() > kMaxCompression * size;
}

}  // namespace lockstep
