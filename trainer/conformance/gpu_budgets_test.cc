// A GPU idles unless the host queues its work faster than it runs, so each operator and each wait
// of the host counts. These budgets are for bf16, on the simulated GPU.
#include <gflags/gflags.h>

#include "base/program/command_line.h"
#include "base/testing/scratch_folder.h"
#include "kernels/device/accelerator.h"
#include "kernels/simulated_gpu/simulated_gpu.h"
#include "models/nn/autocast.h"
#include "trainer/run_flags.h"
#include "trainer/run_inputs.h"

namespace lockstep {
namespace {

using simulated_gpu::TakeUsage;
using simulated_gpu::Usage;
using Flags = std::vector<std::string>;

const Flags t5_small = {
    "--flagfile=t5.flags",
    "--model_options=d_model=512,d_kv=64,d_ff=2048,num_heads=8,num_layers=6,num_decoder_layers=6"};
const Flags conformer_joint_base = {"--model=conformer-joint-base", "--train=clips.jsonl"};

// A model on the simulated GPU. Its corpus has three examples, which fit one micro-batch.
class OnGpu {
 public:
  explicit OnGpu(const Flags& flags, const Flags& more = {}) {
    Must(SetFlags({"--precision=bf16", "--micro_batches=1"}));
    Must(SetFlags(flags));
    Must(SetFlags(more));
    options_ = Must(RunOptionsFromFlags());
    options_.dev_corpus = options_.train_corpus;
    inputs_ = Must(RunInputs::Open(options_, std::nullopt));
    store_ = Must(InitializeStore(*inputs_.task, RandomKey(0), *alone_, options_.step.store));
  }

  // Includes the sums, the norm and the update.
  Usage Step() {
    StepRunner runner(*inputs_.task, *store_, *alone_, options_.step);
    StepSource steps(*inputs_.train, options_.step.plan, *alone_);
    TakeUsage();
    EXPECT_FALSE(Must(runner.Run(*Must(steps.Next()), [] { return Votes(); })).skipped);
    return TakeUsage();
  }

  // Returns the host's waits while it decodes these examples as one batch.
  int64_t WaitsToPredict(const std::vector<int64_t>& examples = {0, 1, 2}) const {
    const auto batch = Must(inputs_.dev->Load(examples, RandomKey(0)));
    const at::NoGradGuard no_grad;
    const PrecisionScope precision(Precision::kBf16, inputs_.task->module());
    const Autocast autocast(at::kCUDA, at::kBFloat16);
    TakeUsage();
    inputs_.task->Predict(*batch);
    return TakeUsage().host_waits.Total();
  }

  int64_t longest() const { return std::ranges::max(inputs_.dev->lengths()); }

 private:
  gflags::FlagSaver flags_;
  const std::unique_ptr<Communicator> alone_ = MakeSoloCommunicator({at::kCUDA, 0});
  RunOptions options_;
  RunInputs inputs_;
  std::unique_ptr<ParameterStore> store_;
};

int64_t Calls(const Usage& usage, const std::string& name) {
  return usage.operators.by_name.contains(name) ? usage.operators.by_name.at(name) : 0;
}

void ExpectWithinBudget(const Usage& step, int64_t operators) {
  std::cout << "Operators: " << step.operators.List() << "\n";
  EXPECT_LE(step.operators.Total(), operators);
  EXPECT_EQ(step.host_waits.Total(), 1) << step.host_waits.List();
  EXPECT_EQ(Calls(step, "convolution"), 0);
}

class Budgets : public testing::Test {
  void SetUp() override { MakeGpusDeterministic(); }
};

TEST_F(Budgets, AStepOfT5SmallWithOneMicroBatch) {
  ExpectWithinBudget(OnGpu(t5_small).Step(), 1100);
}

TEST_F(Budgets, AStepOfConformerJointBaseWithOneMicroBatch) {
  ExpectWithinBudget(OnGpu(conformer_joint_base).Step(), 1900);
}

TEST_F(Budgets, AStepHasOneHostWaitWhateverItsOptions) {
  for (const char* family : {"t5", "bart", "conformer", "wav2vec2", "whisper", "qwen3"}) {
    for (const char* option :
         {"--precision=fp32", "--recompute_activations", "--optimizer=adafactor", "--optimizer=sgd",
          "--ema_decay=0.9", "--gradient_noise=0.01", "--reduction=bf16", "--shard_optimizer",
          "--shard_model"}) {
      const Usage step = OnGpu({absl::StrCat("--flagfile=", family, ".flags"), option},
                               {"--micro_batches=3", "--micro_batch_examples=1"})
                             .Step();
      EXPECT_EQ(step.host_waits.Total(), 1) << family << option << ": " << step.host_waits.List();
      EXPECT_EQ(Calls(step, "convolution"), 0) << family;
    }
  }
}

TEST_F(Budgets, AStepWithLoraHasOneHostWait) {
  for (const char* family : {"--flagfile=llama.flags", "--flagfile=whisper.flags"}) {
    const Usage step = OnGpu({family, "--lora_rank=2", "--lora_dropout=0.1"}).Step();
    EXPECT_EQ(step.host_waits.Total(), 1) << family << ": " << step.host_waits.List();
  }
}

TEST_F(Budgets, AGpuHasSeveralLoaderThreadsOnAnyMachine) {
  EXPECT_GE(Must(ChooseLoaderThreads(0, *MakeSoloCommunicator({at::kCUDA, 0}))), 2);
}

TEST_F(Budgets, Wav2Vec2DoesNotWorkClipByClip) {
  const auto operators = [](const char* clips) {
    return OnGpu({"--flagfile=wav2vec2.flags", "--layer_drop=0", clips}).Step().operators.Total();
  };
  EXPECT_EQ(operators("--micro_batch_examples=3"), operators("--micro_batch_examples=2"));
}

TEST_F(Budgets, ASummarysTokenHasOneHostWaitForTheWholeBatch) {
  const Flags eight_tokens = {"--flagfile=t5.flags", "--min_new_tokens=7", "--max_new_tokens=8"};
  for (const char* search : {"--num_beams=1", "--num_beams=4"}) {
    EXPECT_EQ(OnGpu(eight_tokens, {search}).WaitsToPredict(), 8) << search;
    for (const char* family : {"--flagfile=bart.flags", "--flagfile=llama.flags"}) {
      EXPECT_EQ(OnGpu({family, eight_tokens[1], eight_tokens[2], search}).WaitsToPredict(), 8)
          << family << search;
    }
  }
  // The step has its own wait too.
  EXPECT_EQ(OnGpu(eight_tokens, {"--rl_weight=0.5", "--rl_samples=3"}).Step().host_waits.Total(),
            9);
}

TEST_F(Budgets, ATranscriptsTokenHasOneHostWaitForTheWholeBatch) {
  // CTC's scores take one wait, and the rescoring of all clips takes another.
  EXPECT_EQ(OnGpu({"--flagfile=conformer.flags"}).WaitsToPredict(), 2);
  const OnGpu search({"--flagfile=conformer.flags", "--decoder=attention"});
  const int64_t together = search.WaitsToPredict();
  EXPECT_EQ(together, std::max({search.WaitsToPredict({0}), search.WaitsToPredict({1}),
                                search.WaitsToPredict({2})}));
  // A transcript has at most a token for each frame of 640 samples, and its end.
  EXPECT_THAT(together, testing::AllOf(testing::Gt(5), testing::Le(search.longest() / 640 + 2)));
}

TEST_F(Budgets, WhispersTokenHasOneHostWaitForTheWholeBatch) {
  const OnGpu whisper({"--flagfile=whisper.flags", "--nofallback"});
  EXPECT_EQ(whisper.WaitsToPredict(),
            std::max({whisper.WaitsToPredict({0}), whisper.WaitsToPredict({1}),
                      whisper.WaitsToPredict({2})}));
  // The language takes one wait, and the text has at most 36 tokens.
  EXPECT_LE(whisper.WaitsToPredict(), 37);
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  std::filesystem::current_path("trainer/conformance");
  lockstep::DeclareRunFlags();
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
