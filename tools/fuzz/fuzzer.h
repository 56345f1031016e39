// Each fuzzer reads a folder of files. Its input is those files, each after a line "==> NAME".
#pragma once

#include <filesystem>
#include <span>

namespace lockstep {

// A fuzzer defines it. `files` are in `folder`, and there is at least one.
void Fuzz(const std::filesystem::path& folder, std::span<const std::filesystem::path> files);

}  // namespace lockstep
