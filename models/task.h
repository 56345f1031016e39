// What the trainer and the evaluator know of a model.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/random.h"
#include "base/status.h"
#include "data/batching/slice.h"
#include "data/tokenizers/text_rules.h"
#include "third_party/torch.h"

namespace lockstep {

// The loss is the sum over the terms of weight * sum / count, with each sum and count taken over
// the whole step. A term whose count is 0 adds 0.
struct LossTerm {
  std::string name;
  double weight = 1;
  bool is_measure = false;
  bool is_detail = false;  // The files have it, and the progress line does not.

  // Returns a term that is averaged like a loss and logged, but is no part of the loss.
  static LossTerm Measure(std::string name) { return {std::move(name), 0, true}; }
  static LossTerm Detail(std::string name) { return {std::move(name), 0, true, true}; }
};

// A micro-batch's part of one term.
struct LossSum {
  at::Tensor sum;  // It is a scalar, and may be undefined if the count is 0.
  int64_t count = 0;
};

// A micro-batch as a task's dataset loads it, on the CPU. It may outlive the dataset.
struct Batch {
  virtual ~Batch() = default;

  // Moves its tensors to pinned memory. For a rank on a GPU, the thread that loaded it calls this.
  virtual void Pin() {}

  // If Predict takes long, it may call this with the share of the batch that is done.
  std::function<void(double share)> report_progress = [](double) {};
};

enum class Split {
  kTrain,  // Its examples are augmented.
  kEvaluation,
};

// Says what an example's length counts, so that the throughput can be shown in that unit.
struct LengthUnit {
  std::string name = "tokens";
  double length = 1;  // One unit has this length.
};

// A corpus that is ready for a task. The task must outlive it, and several threads may use it at
// once. Its random draws, such as augmentation, come from `epoch_key` with the example added.
class Dataset {
 public:
  virtual ~Dataset() = default;

  // These return each example's length, and the most padded length that a micro-batch may have.
  virtual std::span<const int64_t> lengths() const = 0;
  virtual int64_t budget() const = 0;
  virtual LengthUnit unit() const { return {}; }
  // Returns the length to which the model pads a shorter example.
  virtual int64_t least_padded_length() const { return 0; }

  virtual const std::string& id(int64_t example) const = 0;
  // Returns an empty name if the speaker is not known.
  virtual std::string_view speaker(int64_t /*example*/) const { return ""; }
  // Returns the example's input for reports and rewards, if that is text.
  virtual std::string_view source(int64_t /*example*/) const { return ""; }
  // Returns at least one reference, unless the dataset is unlabelled.
  virtual std::span<const std::string> references(int64_t example) const = 0;
  // Returns a hash of what the model sees of the examples, apart from their lengths and references.
  // A resume is refused if it has changed.
  virtual uint64_t Checksum() const = 0;
  // Returns counts of what was left out or cut, under names such as "skipped_records".
  virtual Json Omissions() const { return Json::object(); }

  // Returns the count that each loss term will have for these examples. It reads no file.
  virtual std::vector<int64_t> Counts(std::span<const int64_t> examples,
                                      RandomKey epoch_key) const = 0;

  virtual absl::StatusOr<std::unique_ptr<Batch>> Load(std::span<const int64_t> examples,
                                                      RandomKey epoch_key) const = 0;

  // If long inputs were cut into several examples, it joins their outputs into one for each input.
  // An output is an object with "id", "text" and the details.
  virtual std::vector<Json> Join(std::vector<Json> outputs) const { return outputs; }
};

// Returns the lengths by which examples are put into micro-batches.
inline std::vector<int64_t> LengthsToPlan(const Dataset& dataset) {
  std::vector<int64_t> lengths(dataset.lengths().begin(), dataset.lengths().end());
  for (int64_t& length : lengths) length = std::max(length, dataset.least_padded_length());
  return lengths;
}

// Returns a hash by which ranks compare their datasets. Checkpoints store it, so the way that it is
// computed is part of their format.
inline std::string Digest(const Dataset& dataset) {
  RandomKey hash = RandomKey(dataset.Checksum()).With(dataset.budget());
  for (int64_t example = 0; const int64_t length : dataset.lengths()) {
    hash = hash.With(length);
    for (const std::string& reference : dataset.references(example++)) hash = hash.With(reference);
  }
  return std::to_string(hash.bits());
}

struct Predictions {
  std::vector<LossSum> losses;
  std::vector<std::string> texts;  // There is one for each example.
  // It is empty, or has an object for each example, which may hold its n-best list.
  std::vector<Json> details;
  // These are the places in the batch of examples that could not be read, under --skip_bad_records.
  // They have a text like any other, but no part in the losses or the scores.
  std::vector<int64_t> lost = {};
  absl::Status status = {};  // A task that reads files in Predict may fail the batch with this.
};

// Computes pieces of work, each on some rank, and returns all results in order.
using SharedMap = absl::FunctionRef<absl::StatusOr<std::vector<Json>>(
    int64_t pieces, absl::FunctionRef<absl::StatusOr<Json>(int64_t piece)> compute)>;

class Reward;
class StartingWeights;

// A model with its data, loss and decoding. It draws random numbers from the keys it is given
// alone, and keeps no state from one batch to the next.
class Task {
 public:
  virtual ~Task() = default;

  // Returns the network. Its parameters are fp32, and have no values before Initialize. The caller
  // moves it to a device.
  virtual torch::nn::Module& module() = 0;
  // Returns the loss terms, in the order in which Loss (for kTrain) or Predict returns their sums.
  virtual std::vector<LossTerm> terms(Split split) const = 0;
  // Returns the names of the metrics that suit its texts. There is at least one, and by default the
  // first chooses the best model.
  virtual std::vector<std::string> metrics() const = 0;
  // Returns the text normalization that its references and its outputs have been through, if there
  // is one.
  virtual std::optional<TextRules> text_rules() const { return std::nullopt; }

  // Returns a further normalization, which applies to both only while they are scored.
  virtual TextRules score_rules() const { return {}; }

  // Returns the settings that decide its texts, by name. They are stored beside its scores.
  virtual Json DecodingSettings() const { return Json::object(); }

  // Reads a corpus, and lists its bad records. A new model builds its vocabulary and its module
  // from the training split, so that split is opened first.
  virtual absl::StatusOr<std::unique_ptr<Dataset>> Open(const std::filesystem::path& corpus,
                                                        Split split, Slice slice = {}) = 0;

  // Reads inputs without references for Predict, whose losses then mean nothing. It is never called
  // on a new model.
  virtual absl::StatusOr<std::unique_ptr<Dataset>> OpenUnlabelled(
      std::span<const std::string> files) = 0;

  // Loads the weights, or draws them and measures what they need from the training split. It runs
  // on every rank, before any batch is loaded.
  virtual absl::Status Initialize(RandomKey key, SharedMap map) = 0;

  // Runs the forward pass of training, and returns a sum for each term. `key` belongs to this
  // micro-batch. The call may run under Autocast, and the sums must be fp32 all the same.
  virtual std::vector<LossSum> Loss(const Batch& batch, RandomKey key) = 0;

  // If Loss also runs the model as it was at the start of the run, this returns an object that the
  // trainer fills.
  virtual StartingWeights* starting_weights() { return nullptr; }
  // Returns the reward that Loss trains on, if there is one.
  virtual const Reward* reward() const { return nullptr; }

  // Decodes a batch without dropout. The caller turns gradients off.
  virtual Predictions Predict(const Batch& batch) = 0;

  // Fills an empty folder with a model that CreateTask can load.
  virtual absl::Status Save(const std::filesystem::path& folder) = 0;
  // It does the same for a checkpoint, which may name frozen weights in place of holding them.
  virtual absl::Status SaveForResume(const std::filesystem::path& folder) { return Save(folder); }
};

// Calls Task::Open, and refuses a corpus without examples, so that no task has to.
inline absl::StatusOr<std::unique_ptr<Dataset>> OpenCorpus(Task& task,
                                                           const std::filesystem::path& corpus,
                                                           Split split, Slice slice = {}) {
  ASSIGN_OR_RETURN(std::unique_ptr<Dataset> dataset, task.Open(corpus, split, slice));
  if (!dataset->lengths().empty()) return dataset;
  return BadInput(corpus.string(),
                  slice.count > 1 ? " has too few examples for --data_slices" : " has no examples");
}

}  // namespace lockstep
