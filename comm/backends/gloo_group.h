#pragma once

#include "third_party/torch.h"

#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

namespace lockstep {

// c10d's Gloo backend with a true reduce-scatter. Its own is an all-reduce of a copy, which sends
// twice the bytes.
class GlooGroup final : public c10d::ProcessGroupGloo {
 public:
  using ProcessGroupGloo::ProcessGroupGloo;

  // `own` must be this rank's part of `all`.
  c10::intrusive_ptr<c10d::Work> _reduce_scatter_base(
      at::Tensor& own, at::Tensor& all, const c10d::ReduceScatterOptions& options) override;

 private:
  class ReduceScatter;
};

}  // namespace lockstep
