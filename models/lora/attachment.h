// Chooses the layers of a network that get adapters, and attaches those.
#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <set>
#include <string>

#include "models/lora/adapter.h"
#include "models/lora/lora_options.h"
#include "models/nn/layers.h"

namespace lockstep {

// What LoRA trains in a network, by name.
struct Selection {
  // `whole_modules` are patterns of the family's modules that always train whole, if the network
  // has them.
  static absl::StatusOr<Selection> ByFlags(const torch::nn::Module& network,
                                           const LoraOptions& options,
                                           const std::vector<std::string>& whole_modules);
  // It refuses a tensor that has no place in the network.
  static absl::StatusOr<Selection> ByTensors(const torch::nn::Module& network,
                                             const Adapter& adapter);

  std::map<std::string, Linear*> layers;
  NamedTensors whole;
};

// Freezes all but the selection, and makes the frozen matrices placeholders. It adds the factors as
// parameters without values. `adapter` gives their shape, and then lists the trained parameters.
void Attach(torch::nn::Module& network, const Selection& selection, Adapter& adapter);

}  // namespace lockstep
