// The parts of a model's loss. An objective gives its terms, their counts and their sums, so that a
// dataset can predict the very counts that the forward pass will return.
#pragma once

#include <functional>

#include "models/nn/conditioned.h"
#include "models/objectives/policy.h"
#include "models/task.h"

namespace lockstep {

// What the objectives know of an example. None of it needs the model to run.
struct Target {
  Tokens tokens;       // They lack the end token.
  int64_t frames = 0;  // A recognizer's encoder has so many outputs for the example.
  std::vector<std::string> references = {};
  RandomKey key{0};         // It decides the example's samples.
  std::string source = {};  // A reward may read it.
};

// The model's outputs for a batch. A task fills in what its objectives use.
struct ForwardPass {
  at::Tensor frame_logits;  // [example, frame, token]
  // Each call of these two may run the encoder. The second never has dropout.
  std::function<std::shared_ptr<const Conditioned>()> decoder = nullptr;
  std::function<Policy()> policy = nullptr;
};

struct Objective {
  std::vector<LossTerm> terms;  // The first is the loss, and any others are measures.
  // Returns what an example adds to the count of each term.
  std::function<int64_t(const Target&)> count;
  // Returns a scalar for each term. At least one target has a count above 0.
  std::function<std::vector<at::Tensor>(const ForwardPass&, std::span<const Target>)> sums;
};

// The objectives of a task. Each method lists the terms of all of them, in order.
struct Objectives {
  std::vector<LossTerm> terms() const;
  std::vector<int64_t> Counts(std::span<const Target> targets) const;
  std::vector<LossSum> Sums(const ForwardPass& pass, std::span<const Target> targets) const;

  std::vector<Objective> parts;
};

}  // namespace lockstep
