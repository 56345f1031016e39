#include "trainer/store/freeze.h"

#include <fnmatch.h>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {

bool PatternMatches(const std::string& pattern, const std::string& parameter) {
  return fnmatch(pattern.c_str(), parameter.c_str(), 0) == 0 ||
         fnmatch((pattern + ".*").c_str(), parameter.c_str(), 0) == 0;
}

absl::Status CheckPattern(const torch::nn::Module& module, const std::string& pattern) {
  const std::vector<std::string> names = module.named_parameters().keys();
  if (std::ranges::any_of(names, std::bind_front(PatternMatches, pattern))) return absl::OkStatus();
  return BadInput(Quoted(pattern), " matches no parameter; their names are like ", names.front(),
                  ", ", names[names.size() / 2], " and ", names.back());
}

absl::Status Freeze(torch::nn::Module& module, std::span<const std::string> patterns) {
  const auto parameters = module.named_parameters();
  for (const std::string& pattern : patterns) {
    RETURN_IF_ERROR(At("--freeze", CheckPattern(module, pattern)));
    for (const auto& parameter : parameters) {
      if (PatternMatches(pattern, parameter.key())) parameter->set_requires_grad(false);
    }
  }
  if (std::ranges::any_of(parameters.values(), &at::Tensor::requires_grad)) return absl::OkStatus();
  return BadInput("--freeze leaves nothing to train");
}

}  // namespace lockstep
