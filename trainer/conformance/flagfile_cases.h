// The conformance tests take flagfiles as their arguments, and have cases for each.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <vector>

namespace lockstep {

inline std::vector<std::filesystem::path> flagfiles;

inline std::string NameOfCase(const testing::TestParamInfo<std::filesystem::path>& info) {
  std::string name = absl::StrCat(info.index, "_", info.param.stem().string());
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

inline int RunTestsOnFlagfiles(int argc, char** argv) {
  for (const std::string_view argument : std::span(argv + 1, argv + argc)) {
    if (!argument.starts_with('-')) flagfiles.push_back(std::filesystem::absolute(argument));
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

}  // namespace lockstep
