// A folder with a file for each input of `predict`.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <map>
#include <span>
#include <string>

namespace lockstep {

class OutputFolder {
 public:
  // Chooses a file for each of the ids, and makes the folder. A file's name is its id without the
  // folders that all ids share, and with `extension` in place of an audio file's. It keeps the
  // folders below one of the `operands`, which the user has named. No id leads out of the folder.
  // It fails if two ids would still get one name.
  static absl::StatusOr<OutputFolder> Prepare(const std::filesystem::path& folder,
                                              std::span<const std::string> ids,
                                              const std::string& extension,
                                              std::span<const std::string> operands = {});

  // A file that is there with other contents is kept as NAME.earlier.
  absl::Status Write(const std::string& id, std::string_view contents) const;

 private:
  std::map<std::string, std::filesystem::path> files_;
};

}  // namespace lockstep
