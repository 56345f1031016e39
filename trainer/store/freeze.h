#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>

#include "third_party/torch.h"

namespace lockstep {

// Takes the parameters that `patterns` name out of training. A pattern is a parameter's or a
// module's name, in which * stands for any text. It is an error to match none, or all.
absl::Status Freeze(torch::nn::Module& module, std::span<const std::string> patterns);

}  // namespace lockstep
