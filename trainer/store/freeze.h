#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>

#include "third_party/torch.h"

namespace lockstep {

// Takes the parameters that `patterns` name out of training. A pattern is a parameter's or a
// module's name, in which * stands for any text. A pattern that matches nothing is an error, and so
// is freezing everything.
absl::Status Freeze(torch::nn::Module& module, std::span<const std::string> patterns);

}  // namespace lockstep
