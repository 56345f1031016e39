#include "models/nn/recompute.h"

#include <absl/base/no_destructor.h>
#include <absl/cleanup/cleanup.h>
#include <torch/csrc/autograd/engine.h>

#include "models/nn/autocast.h"

namespace lockstep {
namespace {

// One call of a block, and the tensors that its operations save, in their order.
struct BlockCall {
  std::function<void()> repeat;
  std::vector<at::Tensor> saved;  // Undefined until the block has run again.
  bool repeated = false;
  size_t taken = 0;
};

thread_local std::shared_ptr<BlockCall> current_call;

void RunAs(const std::shared_ptr<BlockCall>& call, absl::FunctionRef<void()> body) {
  CHECK(!current_call) << "recomputed blocks do not nest";
  current_call = call;
  const absl::Cleanup leave = [] { current_call.reset(); };
  body();
}

// Stands in for a saved tensor in the graph.
class Forgotten final : public torch::autograd::SavedVariableHooks {
 public:
  explicit Forgotten(std::shared_ptr<BlockCall> call) : call_(std::move(call)) {}
  ~Forgotten() override {
    if (index_) call_->saved[*index_].reset();
  }

  void call_pack_hook(const at::Tensor& tensor) override {
    if (call_->repeated) {
      call_->saved.at(call_->taken++) = tensor.tensor_data();
      return;
    }
    index_ = call_->saved.size();
    call_->saved.emplace_back();
  }

  at::Tensor call_unpack_hook() override {
    if (!std::exchange(call_->repeated, true)) {
      RunAs(call_, std::exchange(call_->repeat, nullptr));
      CHECK_EQ(call_->taken, call_->saved.size()) << "a block took another path when run again";
    }
    return call_->saved[index_.value()];
  }

 private:
  std::shared_ptr<BlockCall> call_;
  std::optional<size_t> index_;  // Absent in the graph of the second run, which is thrown away.
};

// LibTorch asks its engine for these hooks, and only Python's engine has any.
struct ForgetfulEngine final : torch::autograd::Engine {
  static torch::autograd::Engine& Get() {
    static absl::NoDestructor<ForgetfulEngine> engine;
    return *engine;
  }

  std::unique_ptr<torch::autograd::SavedVariableHooks> get_default_saved_variable_hooks() override {
    return current_call ? std::make_unique<Forgotten>(current_call) : nullptr;
  }
};

// This must precede the first backward pass, as only a process's first engine can use a GPU.
const bool installed = [] {
  torch::autograd::set_default_engine_stub(ForgetfulEngine::Get);
  return true;
}();

}  // namespace

at::Tensor RunBlock(bool recompute, const at::Tensor& x, Dropout& dropout,
                    std::function<at::Tensor(const at::Tensor&, Dropout&)> block) {
  if (!recompute || !at::GradMode::is_enabled()) return block(x, dropout);
  const auto call = std::make_shared<BlockCall>();
  const Dropout first_masks = dropout;
  at::Tensor output;
  RunAs(call, [&] { output = block(x, dropout); });
  call->repeat = [x, first_masks, block = std::move(block),
                  type = Autocast::TypeOn(x.device().type())] {
    const at::AutoGradMode gradients(true);
    const Autocast autocast(x.device().type(), type);
    Dropout masks = first_masks;
    block(x, masks);
  };
  return output;
}

}  // namespace lockstep
