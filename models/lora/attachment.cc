#include "models/lora/attachment.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fnmatch.h>

#include "base/text/problems.h"
#include "base/text/text.h"
#include "models/io/model_folder.h"
#include "models/io/placeholder.h"

namespace lockstep {
namespace {

using torch::nn::Module;

// A pattern stands for one or more whole parts of a name, anywhere in it.
bool Matches(std::string_view pattern, const std::string& name) {
  return fnmatch(absl::StrCat("*.", pattern, ".*").c_str(), ("." + name + ".").c_str(), 0) == 0;
}

std::string LastPart(const std::string& name) { return name.substr(name.rfind('.') + 1); }

// Tables of embeddings are left out.
std::map<std::string, Linear*> LinearLayers(const Module& network) {
  std::map<std::string, Linear*> layers;
  for (const auto& module : network.named_modules("", /*include_self=*/false)) {
    if (module.value()->as<Linear>() != nullptr && module.value()->as<Embedding>() == nullptr)
      layers[module.key()] = module.value()->as<Linear>();
  }
  return layers;
}

template <typename Map>
Map Matching(const Map& all, std::string_view pattern) {
  Map found = all;
  std::erase_if(found, [&](const auto& entry) { return !Matches(pattern, entry.first); });
  return found;
}

// Adds the entries of `all` that a flag's patterns match to `chosen`.
template <typename Map>
absl::Status Choose(const Map& all, std::string_view flag, std::string_view patterns,
                    std::string_view kind, Map& chosen) {
  for (const std::string_view typed : absl::StrSplit(patterns, ',', absl::SkipWhitespace())) {
    const std::string_view pattern = absl::StripAsciiWhitespace(typed);
    Map found = Matching(all, pattern);
    if (found.empty()) {
      return BadInput(flag, ": ", Quoted(pattern), " matches no ", kind, "; their names are like ",
                      all.begin()->first, " and ", std::next(all.begin(), all.size() / 2)->first);
    }
    chosen.merge(found);
  }
  return absl::OkStatus();
}

// PEFT would train the table apart from the output layer, and so give another model than ours.
absl::Status RefuseTied(const Module& network, const NamedTensors& whole) {
  for (const auto& module : network.named_modules("", /*include_self=*/false)) {
    const auto* table = module.value()->as<Embedding>();
    if (table == nullptr || !table->is_output || !whole.contains(module.key() + ".weight"))
      continue;
    return BadInput(module.key(),
                    " is tied to the output layer, so it cannot train whole beside adapters");
  }
  return absl::OkStatus();
}

// Programs that serve adapters expect short names, such as q_proj, wherever those are exact.
Json TargetModules(const Module& network, const Selection& selection) {
  std::set<std::string> whole_names;
  std::set<std::string> short_names;
  for (const auto& [name, layer] : selection.layers) {
    whole_names.insert(name);
    short_names.insert(LastPart(name));
  }
  for (const auto& [name, layer] : LinearLayers(network)) {
    if (short_names.contains(LastPart(name)) != whole_names.contains(name)) return whole_names;
  }
  return short_names;
}

// PEFT wants the modules of which all parameters train. It loads other tensors into the base model.
Json ModulesToSave(const Module& network, const Selection& selection) {
  Json names;
  for (const auto& module : network.named_modules("", /*include_self=*/false)) {
    const std::vector<std::string> own = module.value()->named_parameters().keys();
    const auto trains = [&](const std::string& name) {
      return selection.whole.contains(module.key() + "." + name);
    };
    if (module.value()->children().empty() && !own.empty() && std::ranges::all_of(own, trains))
      names.push_back(module.key());
  }
  return names;
}

}  // namespace

absl::StatusOr<Selection> Selection::ByFlags(const Module& network, const LoraOptions& options,
                                             const std::vector<std::string>& whole_modules) {
  const std::map<std::string, Linear*> linear = LinearLayers(network);
  if (linear.empty()) return BadInput("--lora_rank: this model has no linear layers");
  Selection selection;
  // What the family itself keeps fixed stays so.
  NamedTensors parameters = ParametersOf(network);
  std::erase_if(parameters, [](const auto& entry) { return !entry.second.requires_grad(); });
  for (const std::string& pattern : whole_modules)
    selection.whole.merge(Matching(parameters, pattern));
  RETURN_IF_ERROR(Choose(parameters, "--lora_train_whole", options.train_whole,
                         "parameter that can train", selection.whole));
  RETURN_IF_ERROR(At("--lora_train_whole", RefuseTied(network, selection.whole)));
  RETURN_IF_ERROR(
      Choose(linear, "--lora_targets", options.targets, "linear layer", selection.layers));
  // A network's blocks have numbers as their names.
  if (selection.layers.empty()) selection.layers = Matching(linear, "[0-9]*");
  if (selection.layers.empty()) selection.layers = linear;
  std::erase_if(selection.layers, [&](const auto& layer) {
    return selection.whole.contains(layer.first + ".weight");
  });
  if (!selection.layers.empty()) return selection;
  return BadInput("every layer of --lora_targets trains whole, so none is left for an adapter");
}

absl::StatusOr<Selection> Selection::ByTensors(const Module& network, const Adapter& adapter) {
  const std::map<std::string, Linear*> linear = LinearLayers(network);
  const NamedTensors parameters = ParametersOf(network);
  Selection selection;
  Problems problems;
  for (const auto& [name, tensor] : adapter.tensors) {
    const std::string layer(absl::StripSuffix(absl::StripSuffix(name, kDownEnding), kUpEnding));
    if (!(IsFactor(name) ? linear.contains(layer) : parameters.contains(name))) {
      problems.Add(Quoted(name), "not part of this model");
      continue;
    }
    std::vector<int64_t> shape =
        parameters.at(IsFactor(name) ? layer + ".weight" : name).sizes().vec();
    if (IsFactor(name)) {
      shape[name.ends_with(kUpEnding) ? 1 : 0] = adapter.rank;
      selection.layers[layer] = linear.at(layer);
      for (const char* ending : {kDownEnding, kUpEnding}) {
        if (!adapter.tensors.contains(layer + ending)) problems.Add(layer + ending, "missing");
      }
    } else {
      selection.whole[name] = parameters.at(name);
    }
    if (tensor.sizes() != shape)
      problems.Add(name,
                   c10::str("has shape ", tensor.sizes(), ", expected ", at::IntArrayRef(shape)));
  }
  if (problems.count() > 0) return BadInput("it does not fit its base model:", problems.List());
  if (selection.layers.empty()) return BadInput("it has no tensor named *", kDownEnding);
  RETURN_IF_ERROR(RefuseTied(network, selection.whole));
  return selection;
}

void Attach(Module& network, const Selection& selection, Adapter& adapter) {
  adapter.target_modules = TargetModules(network, selection);
  adapter.modules_to_save = ModulesToSave(network, selection);
  adapter.tensors = selection.whole;
  for (const auto& [name, parameter] : ParametersOf(network))
    parameter.set_requires_grad(selection.whole.contains(name));
  for (const auto& module : network.modules(/*include_self=*/false)) {
    const auto* layer = module->as<Linear>();
    if (layer != nullptr && !layer->weight.requires_grad())
      MakePlaceholder(layer->weight, at::kCPU);
  }
  for (const auto& [name, layer] : selection.layers) {
    const auto add = [&](const char* child, int64_t rows, int64_t columns) {
      return AddLayer<WeightAndBias>(*layer, child, std::array{rows, columns}, false).weight;
    };
    layer->adapter = {.down = add("lora_A", adapter.rank, layer->weight.size(1)),
                      .up = add("lora_B", layer->weight.size(0), adapter.rank),
                      .scale = adapter.alpha / adapter.rank,
                      .dropout_rate = adapter.dropout,
                      .dropout_key = RandomKey(0).With(name)};
    adapter.tensors[name + kDownEnding] = layer->adapter->down;
    adapter.tensors[name + kUpEnding] = layer->adapter->up;
  }
}

}  // namespace lockstep
