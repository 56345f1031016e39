// Prints the outputs, the losses and the gradients of the reward's objective on toy policies. Each
// line of the files is a case, with the flags of the reward, "ctc", "shape", "weights",
// "start", "frames" and "references".

#include <iostream>

#include "base/program/program.h"
#include "base/text/lines.h"
#include "models/objectives/toy_policies.h"

namespace lockstep {
namespace {

absl::Status Print(std::string_view line, int64_t) {
  ASSIGN_OR_RETURN(const Json given, ParseJsonObject(line));
  RewardOptions options;
  RETURN_IF_ERROR(SetFromFlags({options.Settings()}, given));
  std::vector<Target> targets(given["frames"].size());
  for (size_t i = 0; i < targets.size(); ++i)
    targets[i] = {.frames = given["frames"][i],
                  .references = {given["references"][i].get<std::string>()},
                  .key = RandomKey(i)};
  const auto table = [&](const char* key) {
    return at::tensor(given[key].get<std::vector<float>>())
        .view(given["shape"].get<std::vector<int64_t>>())
        .clone();
  };
  const ToyPolicy toy{given["ctc"], table("weights").requires_grad_(), targets,
                      options.temperature};
  const auto start = std::make_shared<StartingWeights>();
  start->Add(toy.weights, table("start"));

  Json result;
  const auto watched = [&] {
    Policy policy = toy();
    policy.draw = [&, draw = policy.draw](std::span<const Draw> draws) {
      return (result["drawn"] = draw(draws)).get<std::vector<Tokens>>();
    };
    policy.list = [&, list = policy.list](int64_t size) {
      return (result["lists"] = list(size)).get<std::vector<std::vector<Tokens>>>();
    };
    return policy;
  };
  ASSIGN_OR_RETURN(const Reward reward, Reward::Parse(options.reward, {}));
  const Objective objective = RewardObjective(options, reward, SpellNumbers, start);
  for (size_t term = 0; const at::Tensor& sum : objective.sums({.policy = watched}, targets)) {
    const std::string& name = objective.terms[term++].name;
    result[name] = sum.item<double>();
    if (!sum.requires_grad()) continue;
    const at::Tensor gradient =
        torch::autograd::grad({sum}, {toy.weights}, {}, /*retain_graph=*/true)[0].contiguous();
    const float* first = gradient.const_data_ptr<float>();
    result[name + "_gradient"] = std::vector(first, first + gradient.numel());
  }
  std::cout << JsonLine(result);
  return absl::OkStatus();
}

absl::Status Main(const Arguments& files) {
  for (const std::string& file : files) RETURN_IF_ERROR(ForEachLine(file, Print));
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, "Exports the reward's losses.", lockstep::Main,
                              lockstep::Operands::kTaken);
}
