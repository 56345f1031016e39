// Choosing parameters by their names. A pattern is a parameter's or a module's name, in which *
// stands for any text.
#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>

#include "third_party/torch.h"

namespace lockstep {

bool PatternMatches(const std::string& pattern, const std::string& parameter);

// Refuses a pattern that matches none of the module's parameters.
absl::Status CheckPattern(const torch::nn::Module& module, const std::string& pattern);

// Takes the parameters that `patterns` name out of training. It refuses to freeze all of them.
absl::Status Freeze(torch::nn::Module& module, std::span<const std::string> patterns);

}  // namespace lockstep
