// Whole runs of the toy task, for tests.
#pragma once

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "base/testing/scratch_folder.h"
#include "trainer/run.h"
#include "trainer/tests/toy_task.h"

namespace lockstep {

class ToyRun : public testing::Test {
 protected:
  using Files = std::map<std::string, std::string>;

  struct AfterStepHook : Hook {
    absl::Status AfterMicroBatch(const MicroBatchResult& result, Task&) override {
      ids.insert(ids.end(), result.ids.begin(), result.ids.end());
      return absl::OkStatus();
    }
    absl::Status AfterStep(const StepResult& result, Task& task,
                           Communicator& communicator) override {
      if (body) body(result.position.step, task, communicator.rank());
      return absl::OkStatus();
    }

    std::function<void(int64_t step, Task&, int rank)> body;
    std::vector<std::string> ids;
  };

  ToyRun() {
    toy = VariedToy(20);
    options.task.model = "toy";
    options.job.device = "cpu";
  }

  static void SetUpTestSuite() {
    [[maybe_unused]] static const bool registered =
        RegisterModelFamily({.model_type = "toy",
                             .presets = {{"toy", {}}},
                             .create = [](const ModelSource& source, const TaskOptions&) {
                               ToyTask::Options options = toy;
                               options.folder = source.folder;
                               return std::make_unique<ToyTask>(options);
                             }});
  }

  absl::Status Train(int ranks = 1, int64_t stop_after_steps = 0) {
    options.job.nproc = ranks;
    options.saving.stop_after_steps = stop_after_steps;
    return RunTraining(options);
  }

  bool Has(const std::string& name) const { return std::filesystem::exists(options.out / name); }

  std::set<std::string> Checkpoints() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(options.out / "checkpoints"))
      names.insert(entry.path().filename());
    return names;
  }

  // Without their timings.
  std::vector<Json> Records() const {
    std::vector<Json> records;
    for (const std::string_view line :
         absl::StrSplit(Must(ReadFile(options.out / "metrics.jsonl")), '\n', absl::SkipEmpty()))
      records.emplace_back(Must(ParseJsonObject(line))).erase("timings");
    return records;
  }

  // Hashes of all that must not depend on pauses, faults or ranks.
  Files Results() const {
    Files files{{"metrics", Json(Records()).dump()}};
    for (const char* name :
         {"final/model.safetensors", "best/model.safetensors", "average/model.safetensors",
          "dev_best/hypotheses.jsonl", "report.html"})
      files[name] = Must(ReadFile(options.out / name));
    absl::StrReplaceAll({{options.out.native(), "RUN"}}, &files["report.html"]);
    for (auto& [name, contents] : files)
      contents = absl::StrCat(RandomKey(0).With(contents).bits());
    return files;
  }

  // Also moves on to a new folder.
  Files UnbrokenResults() {
    Must(Train());
    Files results = Results();
    options.out = ScratchFolder();
    return results;
  }

  static inline ToyTask::Options toy;
  AfterStepHook hook;
  RunOptions options{.step = {.plan = {.micro_batches = 3, .max_steps = 12},
                              .update = {.schedule = {.learning_rate = 0.02, .warmup_steps = 2}},
                              .hooks = {&hook}},
                     .dev_corpus = "dev",
                     .out = ScratchFolder(),
                     .selection = {.interval = {.steps = 3}, .keep_best = 2},
                     .log_every = 1};
};

}  // namespace lockstep
