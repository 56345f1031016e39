#pragma once

#include <string>

namespace lockstep {

// The fields or columns of a corpus's records. Empty: whichever of the usual names a record has.
struct FieldNames {
  std::string source;  // A document, or an audio file.
  std::string target;
  std::string id;
};

}  // namespace lockstep
