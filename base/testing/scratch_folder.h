// A new, empty folder for a test's files. Bazel removes it.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/file.h"
#include "base/testing/status_matchers.h"

namespace lockstep {

inline std::filesystem::path ScratchFolder() {
  std::string pattern = testing::TempDir() + "/XXXXXX";
  PCHECK(mkdtemp(pattern.data()) != nullptr);
  return pattern;
}

inline std::filesystem::path ScratchFile(std::string_view name, std::string_view contents) {
  std::filesystem::path path = ScratchFolder() / name;
  Must(WriteFile(path, contents));
  return path;
}

}  // namespace lockstep
