#include "trainer/store/sharded/units.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <set>

namespace lockstep {
namespace {

// Returns the name up to its first part that is a number, or nothing.
std::string_view BlockOf(std::string_view name) {
  for (const std::string_view part : absl::StrSplit(name, '.')) {
    if (std::ranges::all_of(part, absl::ascii_isdigit)) return {name.begin(), part.end()};
  }
  return {};
}

}  // namespace

std::vector<ParameterUnit> UnitsOf(const torch::nn::Module& module) {
  std::vector<ParameterUnit> units;
  std::string last_block;
  for (std::set<const void*> seen; const auto& item : module.named_parameters()) {
    if (!seen.insert(item->unsafeGetTensorImpl()).second) continue;
    const std::string_view block = BlockOf(item.key());
    if (block.empty() || block != last_block) units.push_back({.is_block = !block.empty()});
    units.back().parameters.push_back(item.value());
    last_block = block;
  }
  return units;
}

}  // namespace lockstep
