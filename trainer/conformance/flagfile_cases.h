// The conformance tests take flagfiles as their arguments, and have cases for each.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <span>
#include <vector>

#include "base/file.h"
#include "base/random.h"

namespace lockstep {

inline std::vector<std::filesystem::path> flagfiles;
// The arguments --lora, --rewards and --sharding add tests of what a task of another workspace need
// not support.
inline bool tests_lora = false;
inline bool tests_rewards = false;
inline bool tests_sharding = false;

// Returns a hash of each file under the folder, by its path from there.
inline std::map<std::string, uint64_t> HashesOfFiles(const std::filesystem::path& folder) {
  std::map<std::string, uint64_t> hashes;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    if (file.is_regular_file())
      hashes[file.path().lexically_relative(folder)] =
          RandomKey(0).With(ReadFile(file).value()).bits();
  }
  return hashes;
}

// Returns the flags that train adapters on a case's model, or on `trained` if that is a preset.
inline std::vector<std::string> LoraFlags(const std::string& model,
                                          const std::filesystem::path& trained) {
  return {"--model", Exists(model) ? model : trained.string(), "--model_options=", "--lora_rank=4",
          "--lora_dropout=0.1"};
}

inline std::string NameOfCase(const testing::TestParamInfo<std::filesystem::path>& info) {
  std::string name = absl::StrCat(info.index, "_", info.param.stem().string());
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

inline int RunTestsOnFlagfiles(int argc, char** argv) {
  for (const std::string_view argument : std::span(argv + 1, argv + argc)) {
    tests_lora = tests_lora || argument == "--lora";
    tests_rewards = tests_rewards || argument == "--rewards";
    tests_sharding = tests_sharding || argument == "--sharding";
    if (!argument.starts_with('-')) flagfiles.push_back(std::filesystem::absolute(argument));
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

}  // namespace lockstep
