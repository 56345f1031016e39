// What every model must do on a GPU, checked through the real programs. The same tests run on the
// simulated GPU and in the GPU kit. Each argument is a flagfile, as for conformance_test.cc.
//
// LOCKSTEP_PROGRAMS is the path of `train` without that word; `evaluate` and `predict` lie beside
// it. LOCKSTEP_DEVICE=cpu rehearses the tests without a GPU.
#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "base/json.h"
#include "base/machine.h"
#include "base/random.h"
#include "base/testing/scratch_folder.h"
#include "base/text/lines.h"
#include "comm/job.h"
#include "models/io/safetensors.h"
#include "trainer/conformance/flagfile_cases.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Flags = std::vector<std::string>;

const std::string programs = fs::absolute(Variable({"LOCKSTEP_PROGRAMS"}, "lockstep-"));
const std::string device = Variable({"LOCKSTEP_DEVICE"}, "cuda");

Flags operator+(Flags flags, const Flags& more) {
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

// Ranks share GPUs over Gloo where there are too few for NCCL.
Flags OnRanks(int ranks) {
  static const int gpus = CountGpus();
  const bool shares = device == "cuda" && ranks > gpus;
  return {"--device=" + device, absl::StrCat("--nproc=", ranks),
          shares ? "--backend=gloo" : "--backend=auto"};
}

// What it prints goes to `output`, and its errors to the test's log.
pid_t Start(const std::string& program, Flags flags, const fs::path& output) {
  flags.insert(flags.begin(), programs + program);
  std::vector<char*> arguments(flags.size() + 1);
  std::ranges::transform(flags, arguments.begin(), [](std::string& word) { return word.data(); });
  const pid_t child = fork();
  if (child != 0) return child;
  dup2(creat(output.c_str(), 0600), STDOUT_FILENO);
  execv(arguments[0], arguments.data());
  _exit(127);
}

int WaitFor(pid_t child) {
  int status = 0;
  PCHECK(waitpid(child, &status, 0) == child);
  return status;
}

// Returns what it prints. A failure ends the test.
std::string RunToEnd(const std::string& program, const Flags& flags) {
  const fs::path output = ScratchFolder() / "output";
  if (const int status = WaitFor(Start(program, flags, output)); status != 0) {
    throw std::runtime_error(absl::StrCat(programs, program, " ", absl::StrJoin(flags, " "),
                                          " ended with the status ", status));
  }
  return Must(ReadFile(output));
}

std::vector<Json> Records(const fs::path& file) {
  std::vector<Json> records;
  for (const std::string& line : Must(ReadLines(file)))
    records.emplace_back(Must(ParseJsonObject(line))).erase("timings");
  return records;
}

// Returns the lines of a run's flags.txt that start so.
Flags FlagsOfRun(const fs::path& out, std::string_view start) {
  Flags flags = Must(ReadLines(out / "flags.txt"));
  std::erase_if(flags, [&](const std::string& line) { return !line.starts_with(start); });
  return flags;
}

class OnAGpu : public testing::TestWithParam<fs::path> {
 protected:
  static constexpr int kSteps = 12;

  void SetUp() override { fs::current_path(GetParam().parent_path()); }

  static Flags Training(const fs::path& out) {
    return {"--flagfile",
            GetParam(),
            "--out",
            out,
            absl::StrCat("--max_steps=", kSteps),
            "--warmup_steps=2",
            "--log_every=1",
            "--eval_every=1000000",
            "--bucket_mb=0.02"};
  }

  static fs::path Train(const Flags& flags, fs::path out = ScratchFolder()) {
    RunToEnd("train", Training(out) + flags);
    return out;
  }

  static fs::path LastCheckpoint(const fs::path& out) {
    return out / "checkpoints" / absl::StrCat("step-", kSteps);
  }

  // The last --train of the flagfile, which may include others.
  static std::string Corpus(const fs::path& flagfile = GetParam()) {
    std::string corpus;
    for (const std::string& line : Must(ReadLines(flagfile))) {
      const std::string value = line.substr(line.find('=') + 1);
      if (line.starts_with("--flagfile=")) corpus = Corpus(value);
      if (line.starts_with("--train=")) corpus = value;
    }
    return corpus;
  }

  // A recognizer's `predict` takes the recordings, and any other the corpus.
  static Flags InputsToPredict() {
    Flags recordings;
    for (const std::string& line : Must(ReadLines(Corpus()))) {
      const Json record = ParseJsonObject(line).value_or(Json::object());
      if (record.contains("audio_filepath"))
        recordings.push_back(fs::path(Corpus()).parent_path() / record.value("audio_filepath", ""));
    }
    return recordings.empty() ? Flags{Corpus()} : recordings;
  }

  // With these flags the weights stay as they are, and SGD's state is the last step's gradient.
  // Samples, and noise on a GPU, would differ from the CPU's. Dropout does not.
  static NamedTensors Gradients(const Flags& flags) {
    const fs::path out =
        Train(flags + Flags{"--optimizer=sgd", "--momentum=0", "--learning_rate=0",
                            "--weight_decay=0", "--clip_norm=0", "--ema_decay=0",
                            "--gradient_noise=0", "--rl_weight=0", "--micro_batches=1"});
    EXPECT_EQ(Records(out / "metrics.jsonl").back()["skipped"], false);
    return Must(ReadSafetensors(LastCheckpoint(out) / "optimizer.safetensors"));
  }

  // The records, and hashes of the last model and of the optimizer's state.
  static std::map<std::string, uint64_t> Results(const fs::path& out) {
    const auto hash = [](const std::string& bytes) { return RandomKey(0).With(bytes).bits(); };
    std::map<std::string, uint64_t> results = HashesOfFiles(out / "final");
    results["metrics"] = hash(Json(Records(out / "metrics.jsonl")).dump());
    results["optimizer"] = hash(Must(ReadFile(LastCheckpoint(out) / "optimizer.safetensors")));
    return results;
  }

  // Returns the folder of a run that was killed soon after its first checkpoint.
  static fs::path KilledRun(const Flags& flags) {
    // A fast run may end before the signal comes.
    for (int attempt = 0; attempt < 5; ++attempt) {
      fs::path out = ScratchFolder();
      const pid_t child =
          Start("train", Training(out) + flags + Flags{"--checkpoint_every=2"}, "/dev/null");
      siginfo_t ended{};
      while (!Exists(out / "checkpoints/step-2") && ended.si_pid == 0) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT);
      }
      kill(child, SIGKILL);
      if (WaitFor(child) == SIGKILL && !Exists(LastCheckpoint(out))) return out;
    }
    throw std::runtime_error("no run lasted until it was killed");
  }

  static void ExpectTheCpusGradients(const Flags& flags, const Flags& precisions);

  static void ExpectTheSameBits(const std::string& precision, int examples) {
    const Flags flags{"--precision=" + precision, "--micro_batches=3",
                      absl::StrCat("--micro_batch_examples=", examples)};
    const auto alone = Results(Train(flags + OnRanks(1)));
    EXPECT_EQ(Results(Train(flags + OnRanks(1) + Flags{"--loader_threads=3"})), alone)
        << "on a repeat";
    EXPECT_EQ(Results(Train(flags + OnRanks(2))), alone) << "on two ranks";
    EXPECT_EQ(Results(Train(flags + OnRanks(3))), alone) << "on three ranks";
    EXPECT_EQ(Results(Train(flags + OnRanks(2), KilledRun(flags + OnRanks(1)))), alone)
        << "after a kill";
  }

  static void ExpectSoundEvaluation(const std::string& precision, double tolerance) {
    const fs::path run = Train(
        OnRanks(1) + Flags{"--max_steps=40", "--dev", Corpus(), "--eval_precision=" + precision});
    const Flags model = Flags{"--model", run / "final", "--precision=" + precision} +
                        FlagsOfRun(run, "--eval_batch_");
    // Returns the loss and the hypotheses.
    const auto evaluate = [&](const Flags& flags) {
      const fs::path out = ScratchFolder();
      RunToEnd("evaluate", model + flags + Flags{"--data", Corpus(), "--out", out});
      return std::pair(Must(ReadJsonObject(out / "scores.json"))["loss"].get<double>(),
                       Must(ReadFile(out / "hypotheses.jsonl")));
    };
    const auto alone = evaluate(OnRanks(1));
    EXPECT_EQ(evaluate(OnRanks(2)), alone);
    EXPECT_EQ(Records(run / "metrics.jsonl").back()["loss"], alone.first) << "in training";
    const auto [cpu_loss, cpu_hypotheses] =
        evaluate({"--device=cpu", "--precision=fp32", "--nproc=1"});
    // Near a loss of 0, each token has the rounding of a probability near 1.
    EXPECT_NEAR(alone.first, cpu_loss, std::max(tolerance * cpu_loss, 5e-7));
    if (precision == "fp32") {
      EXPECT_EQ(alone.second, cpu_hypotheses);
    } else {
      EXPECT_NE(alone.first, cpu_loss) << "--precision changes nothing";
    }
    const std::string lines = RunToEnd("predict", model + OnRanks(1) + InputsToPredict());
    EXPECT_EQ(RunToEnd("predict", model + OnRanks(2) + InputsToPredict()), lines);
    EXPECT_EQ(std::ranges::count(lines, '\n'), std::ranges::count(cpu_hypotheses, '\n'));
  }
};

void OnAGpu::ExpectTheCpusGradients(const Flags& flags, const Flags& precisions) {
  const NamedTensors expected = Gradients(flags + Flags{"--device=cpu", "--nproc=1"});
  double largest = 0;
  for (const auto& [name, gradient] : expected)
    largest = std::max(largest, gradient.norm().item<double>());
  ASSERT_GT(largest, 0);
  for (const std::string& precision : precisions) {
    // In so small a model, one ReLU that rounding turns on or off changes a gradient by 5%.
    const double tolerance = precision == "fp32" ? 1e-3 : 0.15;
    if (precision == "tf32" && device == "cpu") continue;
    double worst = 0;
    for (const auto& [name, gradient] :
         Gradients(flags + OnRanks(1) + Flags{"--precision=" + precision})) {
      // Some gradients, such as that of a key's bias, are nothing but rounding.
      const double size = std::max(expected.at(name).norm().item<double>(), 0.01 * largest);
      const double error = (gradient - expected.at(name)).norm().item<double>() / size;
      EXPECT_LT(error, tolerance) << name << " in " << precision;
      worst = std::max(worst, error);
    }
    std::cout << "figure: " << GetParam().stem().string()
              << (flags.empty() ? " in " : " with LoRA in ") << precision
              << ": the worst gradient's relative error is " << worst << "\n";
  }
}

TEST_P(OnAGpu, GradientsAreTheCpusInEachPrecision) {
  ExpectTheCpusGradients({}, {"fp32", "tf32", "fp16", "bf16"});
}

TEST_P(OnAGpu, LoraHasTheCpusGradientsAndTheSameBitsOnTwoRanks) {
  // The cases that are for GPUs alone repeat a family.
  if (!tests_lora || GetParam().stem().string().starts_with("gpu_")) GTEST_SKIP();
  const fs::path first = Train({"--device=cpu", "--nproc=1", "--max_steps=1"});
  const std::string model = FlagsOfRun(first, "--model=").at(0).substr(std::strlen("--model="));
  const Flags flags = LoraFlags(model, first / "final") +
                      Flags{"--precision=bf16", "--micro_batches=3", "--micro_batch_examples=2"};
  const fs::path alone = Train(flags + OnRanks(1));
  const fs::path paused = Train(flags + OnRanks(1) + Flags{"--stop_after_steps=5"});
  Train(flags + OnRanks(2) + Flags{"--stop_after_steps=3"}, paused);
  EXPECT_EQ(Results(Train(flags + OnRanks(2) + Flags{"--shard_model"}, paused)), Results(alone));
  // Unlike a new adapter, a trained one has gradients for both its factors.
  ExpectTheCpusGradients(
      {"--model", alone / "final/adapter", "--model_options=", "--nonew_vocabulary"}, {"fp32"});
}

TEST_P(OnAGpu, AShardedModelHasTheBitsOfOneRank) {
  if (!tests_sharding) GTEST_SKIP();
  // Adafactor cannot be sharded. Of three micro-batches, one rank has two.
  const Flags flags{"--optimizer=adamw",
                    "--precision=bf16",
                    "--micro_batches=3",
                    "--micro_batch_examples=2",
                    "--dev",
                    Corpus()};
  EXPECT_EQ(Results(Train(flags + OnRanks(2) + Flags{"--shard_model"})),
            Results(Train(flags + OnRanks(1))));
}

// With one example in a micro-batch, three ranks have work. With two, attention has padding.
TEST_P(OnAGpu, SameBitsInFp32) { ExpectTheSameBits("fp32", /*examples=*/1); }
TEST_P(OnAGpu, SameBitsInBf16) { ExpectTheSameBits("bf16", /*examples=*/2); }

TEST_P(OnAGpu, EvaluatesAndPredictsInFp32) { ExpectSoundEvaluation("fp32", 1e-4); }
TEST_P(OnAGpu, EvaluatesAndPredictsInBf16) { ExpectSoundEvaluation("bf16", 0.02); }

INSTANTIATE_TEST_SUITE_P(, OnAGpu, testing::ValuesIn(flagfiles), NameOfCase);

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) { return lockstep::RunTestsOnFlagfiles(argc, argv); }
