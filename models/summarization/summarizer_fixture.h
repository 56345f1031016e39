// What the tests of the summarizers share. tools/fixtures/make_summarizer_fixtures.py writes
// testdata/, with the values that transformers computes.
#pragma once

#include "base/testing/scratch_folder.h"
#include "eval/metrics/custom_metric.h"
#include "models/io/model_folder.h"
#include "models/map_here.h"
#include "models/registry.h"
#include "models/summarization/summary_dataset.h"

namespace lockstep {

namespace fs = std::filesystem;

inline const fs::path data = "models/summarization/testdata";

inline double Error(const at::Tensor& ours, const at::Tensor& expected) {
  return ((ours - expected).norm() / expected.norm()).item<double>();
}

inline const bool has_length =
    RegisterMetric({"length", [](auto, auto text) { return Tally{text.size() / 100.0, 1}; }});

// A task with its weights and a corpus.
struct Loaded {
  explicit Loaded(const TaskOptions& options, const fs::path& corpus = data / "corpus.jsonl")
      : task(Must(CreateTask(options))), dataset(Must(task->Open(corpus, Split::kTrain))) {
    Must(task->Initialize(RandomKey(0), MapHere));
  }

  SummaryBatch Batch(const std::vector<int64_t>& examples = {0, 1, 2, 3}) const {
    return dynamic_cast<SummaryBatch&>(*Must(dataset->Load(examples, RandomKey(0))));
  }
  Summarizer& network() const { return dynamic_cast<Summarizer&>(task->module()); }

  fs::path Saved() const {
    fs::path folder = ScratchFolder();
    Must(task->Save(folder));
    return folder;
  }

  std::unique_ptr<Task> task;
  std::unique_ptr<Dataset> dataset;
};

// Returns a copy of a test folder with changes to its config.
inline fs::path Changed(const std::string& name, const Json& changes) {
  fs::path folder = ScratchFolder();
  fs::copy(data / name, folder);
  Json config = Must(ReadJsonObject(folder / kConfigFile));
  config.update(changes);
  Must(WriteJson(folder / kConfigFile, config));
  return folder;
}

}  // namespace lockstep
