// The simulated GPU fails on each fault that it promises to find, and counts what it should.
#include <gmock/gmock.h>

#include "kernels/attention/attention.h"
#include "kernels/device/launch.h"
#include "kernels/device/step_work.h"
#include "kernels/runtime/transfer.h"
#include "kernels/simulated_gpu/simulated_gpu.h"

namespace lockstep::simulated_gpu {
namespace {

using testing::ElementsAre;
using testing::Pair;

const at::Device first(at::kCUDA, 0);
const at::Device second(at::kCUDA, 1);

auto FailsSaying(const std::string& text) {
  return testing::ThrowsMessage<c10::Error>(testing::HasSubstr(text));
}

// Runs one of our kernels on the first device, with `input` as one of its arguments.
void SquareBlock(const void* input) {
  const at::Tensor room = at::empty({9}, at::device(first).dtype(at::kDouble));
  double* partials = room.data_ptr<double>();
  device::Launch(device::BlockSquares{{input, false}, 1, partials, partials + 8}, 1, first,
                 kernels::Path::kFastest);
}

TEST(SimulatedGpuDeathTest, TheHostCannotReadDeviceMemory) {
  const at::Tensor x = at::ones({4}, first);
  EXPECT_DEATH(std::cerr << *x.data_ptr<float>(), "the host touched the simulated GPU's memory");
}

TEST(SimulatedGpuDeathTest, AChildCannotUseWhatItsParentHasStarted) {
  ASSERT_EQ(torch::cuda::device_count(), kDevices);
  EXPECT_DEATH([]() noexcept { at::ones({4}, first); }(), "used before a fork");
}

TEST(SimulatedGpu, RefusesMixedDevices) {
  const at::Tensor x = at::ones({4, 4}, first);
  EXPECT_THAT([&] { x + at::ones({4}); }, FailsSaying("mixed devices"));
  EXPECT_THAT([&] { x + at::ones({4}, second); }, FailsSaying("mixed devices"));
  EXPECT_THAT([&] { x.mm(at::ones({4, 4})); }, FailsSaying("mixed devices"));
  EXPECT_THAT([&] { x.index_select(0, at::zeros({1}, at::kLong)); }, FailsSaying("mixed devices"));
  EXPECT_EQ((x * at::full({}, 2)).sum().item<float>(), 32);
}

TEST(SimulatedGpu, AKernelTakesOnlyLiveMemoryOfItsOwnDevice) {
  const at::Tensor here = at::ones({256});
  SquareBlock(here.to(first).data_ptr());
  EXPECT_THAT([&] { SquareBlock(here.data_ptr()); }, FailsSaying("host memory"));
  EXPECT_THAT([&] { SquareBlock(here.pin_memory().data_ptr()); }, FailsSaying("host memory"));
  EXPECT_THAT([&] { SquareBlock(here.to(second).data_ptr()); }, FailsSaying("memory of cuda:1"));
  const void* freed = at::ones({1024}, first).data_ptr<float>() + 512;
  EXPECT_THAT([&] { SquareBlock(freed); }, FailsSaying("freed memory"));
}

TEST(SimulatedGpu, RefusesWhatIsNotDeterministicOnCuda) {
  const at::Tensor x = at::ones({5, 1, 3}, first).requires_grad_();
  const at::Tensor index = at::ones({1, 2}, at::device(first).dtype(at::kLong));
  const auto ctc = [&] {
    at::ctc_loss(x.log_softmax(2), index, at::IntArrayRef{5}, at::IntArrayRef{2}).backward();
  };
  const auto add = [&] { x.detach().flatten().index_add(0, index[0], at::ones({2}, first)); };
  const auto convolve = [&] { at::conv1d(x, x); };
  EXPECT_THAT(add, FailsSaying("before MakeGpusDeterministic"));
  EXPECT_THAT(convolve, FailsSaying("cuDNN"));
  MakeGpusDeterministic();
  EXPECT_NO_THROW(add());
  EXPECT_NO_THROW(convolve());
  EXPECT_THAT(ctc, FailsSaying("_ctc_loss_backward has no deterministic form"));
  EXPECT_THAT([&] { x.cumsum(0); }, FailsSaying("cumsum has no deterministic form"));
}

TEST(SimulatedGpu, FusedAttentionFailsAsOnCudaIfOnlyItsBiasNeedsAGradient) {
  const at::Tensor x = at::ones({1, 2, 16, 16}, first);
  const at::Tensor bias = at::zeros_like(x).requires_grad_();
  EXPECT_THAT([&] { at::scaled_dot_product_attention(x, x, x, bias).sum().backward(); },
              FailsSaying("only its bias"));
}

TEST(SimulatedGpu, CountsOperatorsAndHostWaits) {
  TakeUsage();
  const at::Tensor x = kernels::ToDevice(at::ones({4}), first);
  const at::Tensor sum = (x.view({2, 2}).t() + 1).sum();
  const Usage queued = TakeUsage();
  EXPECT_THAT(queued.operators.by_name,
              ElementsAre(Pair("add", 1), Pair("sum", 1), Pair("upload", 1)));
  EXPECT_EQ(queued.host_waits.Total(), 0);
  EXPECT_EQ(sum.item<float>(), 8);
  at::ones({4}).to(first).nonzero().cpu();
  EXPECT_THAT(TakeUsage().host_waits.by_name,
              ElementsAre(Pair("_local_scalar_dense", 1), Pair("download", 1), Pair("nonzero", 1),
                          Pair("upload", 1)));
}

TEST(SimulatedGpu, AttentionWithDropoutHoldsNoScores) {
  const kernels::Packing rows(std::array<int64_t, 1>{512}, first);
  const at::Tensor x = at::ones({512, 8}, at::device(first).dtype(at::kBFloat16)).requires_grad_();
  const int64_t before = BytesInUse();
  const at::Tensor out =
      kernels::Attention(x, rows, {x, x}, rows, {.heads = 1, .dropout_rate = 0.1});
  EXPECT_LE(BytesInUse() - before, 4 * x.nbytes());
}

TEST(Determinism, AUsersWorkspaceIsReplacedAndOtherVariablesAreInTheFingerprint) {
  setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8", 1);
  setenv("NVIDIA_TF32_OVERRIDE", "1", 1);
  MakeGpusDeterministic();
  EXPECT_STREQ(std::getenv("CUBLAS_WORKSPACE_CONFIG"), ":4096:8");
  EXPECT_EQ(DescribeDevice(first), "a simulated GPU, NVIDIA_TF32_OVERRIDE=1");
}

}  // namespace
}  // namespace lockstep::simulated_gpu
