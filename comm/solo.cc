#include "comm/communicator.h"

namespace lockstep {
namespace {

class Done final : public Collective {
 public:
  absl::Status Wait() override { return absl::OkStatus(); }
};

class SoloCommunicator final : public Communicator {
 public:
  explicit SoloCommunicator(at::Device device) : device_(device) {}

  int rank() const override { return 0; }
  int size() const override { return 1; }
  at::Device device() const override { return device_; }

  std::unique_ptr<Collective> StartSum(const at::Tensor&) override {
    return std::make_unique<Done>();
  }

  absl::StatusOr<std::vector<std::string>> AllGather(std::string_view bytes) override {
    return std::vector{std::string(bytes)};
  }

 private:
  at::Device device_;
};

}  // namespace

std::unique_ptr<Communicator> MakeSoloCommunicator(at::Device device) {
  return std::make_unique<SoloCommunicator>(device);
}

}  // namespace lockstep
