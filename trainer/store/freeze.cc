#include "trainer/store/freeze.h"

#include <fnmatch.h>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {

absl::Status Freeze(torch::nn::Module& module, std::span<const std::string> patterns) {
  const auto parameters = module.named_parameters();
  for (const std::string& pattern : patterns) {
    bool matched = false;
    for (const auto& parameter : parameters) {
      const char* name = parameter.key().c_str();
      if (fnmatch(pattern.c_str(), name, 0) != 0 && fnmatch((pattern + ".*").c_str(), name, 0) != 0)
        continue;
      parameter->set_requires_grad(false);
      matched = true;
    }
    if (matched) continue;
    return BadInput("--freeze: ", Quoted(pattern), " matches no parameter; their names are like ",
                    parameters.front().key(), " and ", parameters[parameters.size() / 2].key());
  }
  if (std::ranges::any_of(parameters.values(), &at::Tensor::requires_grad)) return absl::OkStatus();
  return BadInput("--freeze leaves nothing to train");
}

}  // namespace lockstep
