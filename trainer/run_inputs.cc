#include "trainer/run_inputs.h"

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "base/text/text.h"
#include "models/io/model_folder.h"
#include "trainer/resume.h"
#include "trainer/store/freeze.h"

namespace lockstep {
namespace {

absl::Status CheckBestBy(const Task& task, const std::string& by) {
  std::vector<std::string> metrics = task.metrics();
  if (task.reward() != nullptr) metrics.emplace_back(kRewardKey);
  if (by.empty() || by == "loss" || std::ranges::count(metrics, by) > 0) return absl::OkStatus();
  return BadInput("--best_by is ", Quoted(by), "; choose one of loss, ",
                  absl::StrJoin(metrics, ", "));
}

absl::Status CheckEarlierLengths(const PlanOptions& plan) {
  for (const auto& [step, length] : plan.earlier_lengths) {
    if (plan.length().Covers(length)) continue;
    return BadInput("--earlier_lengths repeats a run that was extended from ", length.Describe(),
                    ", but this run has ", plan.length().Describe(),
                    "; add --earlier_lengths= to clear it");
  }
  return absl::OkStatus();
}

}  // namespace

TaskOptions TaskOptionsFor(const std::filesystem::path& folder, TaskOptions options) {
  options.model = folder;
  options.model_options.clear();
  options.new_vocabulary = options.grow_vocabulary = false;
  // The folder has the language that the first weights heard.
  if (options.settings.value("language", Json()) == "detect") options.settings.erase("language");
  return options;
}

absl::StatusOr<RunInputs> RunInputs::Open(const RunOptions& options,
                                          const std::optional<Checkpoint>& checkpoint) {
  const TaskOptions task =
      checkpoint ? TaskOptionsFor(checkpoint->folder, options.task) : options.task;
  if (!checkpoint) RETURN_IF_ERROR(CheckEarlierLengths(options.step.plan));
  RunInputs inputs;
  ASSIGN_OR_RETURN(inputs.task, CreateTask(task));
  inputs.model_commit = checkpoint ? StringField(checkpoint->state, "model_commit").value_or("")
                                   : HubCommitOf(task.model);
  ASSIGN_OR_RETURN(const ModelFamily* family, FamilyOf(task.model, task.lora.base_model));
  inputs.starts_trained = !family->presets.contains(task.model) && !task.new_vocabulary;
  // A hook may change the weights in any way.
  inputs.has_portable_bits = options.step.hooks.empty() &&
                             HasPortableBits(*family, options.step.precision) &&
                             HasPortableBits(*family, options.evaluation.precision);
  RETURN_IF_ERROR(CheckBestBy(*inputs.task, options.selection.best_by));
  ASSIGN_OR_RETURN(inputs.train,
                   At(checkpoint ? "resuming from " + task.model : "",
                      TrainingData::Open(*inputs.task, options.train_corpus, options.data_slices)));
  RETURN_IF_ERROR(Freeze(inputs.task->module(), options.freeze));
  for (const RateFactor& factor : options.step.update.optimizer.rate_factors)
    RETURN_IF_ERROR(
        At("--learning_rate_factors", CheckPattern(inputs.task->module(), factor.pattern)));
  if (options.keep_optimizer && !checkpoint) {
    ASSIGN_OR_RETURN(inputs.branched_from, At("--keep_optimizer", ReadCheckpoint(task.model)));
  }
  if (!options.dev_corpus.empty()) {
    ASSIGN_OR_RETURN(inputs.dev, OpenCorpus(*inputs.task, options.dev_corpus, Split::kEvaluation));
    ASSIGN_OR_RETURN(inputs.scorer, MakeScorer(*inputs.task, *inputs.dev, options.task.rouge));
  }
  if (checkpoint) RETURN_IF_ERROR(CheckSameData(options, inputs.Identity(options), *checkpoint));
  return inputs;
}

Json RunInputs::Identity(const RunOptions& options) const {
  Json identity = {
      {"recipe", options.recipe},
      {"data",
       {{"train", {{"examples", train->examples()}, {"digest", train->digest()}}},
        {"dev",
         {{"examples", dev ? dev->lengths().size() : 0}, {"digest", dev ? Digest(*dev) : ""}}}}}};
  if (!model_commit.empty()) identity["model_commit"] = model_commit;
  return identity;
}

int RunInputs::WeightCopies(const RunOptions& options) const {
  return (options.step.update.ema_decay > 0 ? 1 : 0) +
         (task->starting_weights() != nullptr ? 1 : 0);
}

Workload RunInputs::ToWorkload(const RunOptions& options) const {
  const auto [trained, frozen, shared] = CountParameters(task->module());
  // A trained parameter has its value, an integer sum and two moments, and as much again for
  // activations. A frozen one has its value and its activations. The rest is for LibTorch.
  const StoreOptions& store = options.step.store;
  const int64_t group = std::max(1, store.shard_group_size);
  const int64_t copies = 4 * trained * WeightCopies(options);
  const int64_t sharded = store.shards_model ? 20 * trained + copies + 4 * (frozen - shared) : 0;
  const int64_t held_once = 4 * shared + (store.shard_group_size == 0 ? sharded : 0);
  const int64_t held_by_others = held_once + sharded - sharded / group;
  return {
      .useful_ranks = options.step.plan.micro_batches,
      .memory_bytes_per_rank = 40 * trained + copies + 16 * frozen - held_by_others + (512 << 20),
      .buffer_bytes_per_rank = (store.shards_optimizer ? 12 : 8) * trained,
      .identity = {{"flags", options.shared_flags},
                   {"training data or vocabulary", train->digest()},
                   {"decoding", task->DecodingSettings().dump()},
                   {"dev data", dev ? Digest(*dev) : ""}},
      .shared_memory_bytes = held_once,
      .rank_multiple = group,
      .uses_every_gpu = store.shards_model,
      .has_portable_bits = has_portable_bits};
}

}  // namespace lockstep
