#include "trainer/run_inputs.h"

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "base/text/problems.h"
#include "base/text/text.h"
#include "models/io/model_folder.h"
#include "trainer/store/freeze.h"

namespace lockstep {
namespace {

using Recipe = std::map<std::string, std::string>;

absl::Status Refusal(const RunOptions& options, const Checkpoint& checkpoint,
                     const Problems& changes) {
  if (changes.count() == 0) return absl::OkStatus();
  return BadInput(
      "cannot resume from ", checkpoint.folder.string(), " with these changes:", changes.List(),
      "\nUndo them, or give a new run another --out. To start that from these weights, "
      "add --model=",
      ShellWord(checkpoint.folder.native()),
      // The first would draw the trained output layer again, and the second is for presets.
      options.task.new_vocabulary ? " --nonew_vocabulary" : "",
      options.task.model_options.empty() ? "" : " --model_options=");
}

absl::Status CheckFlags(const RunOptions& options, const Checkpoint& checkpoint) {
  const auto stored = checkpoint.state.at("recipe").get<Recipe>();
  Recipe both = stored;
  both.insert(options.recipe.begin(), options.recipe.end());
  Problems changes;
  for (const auto& [name, value] : both) {
    const auto in = [&](const Recipe& recipe) {
      return recipe.contains(name) ? Quoted(recipe.at(name)) : "its default";
    };
    const auto text = [&](const Recipe& recipe) {
      return recipe.contains(name) ? std::optional(recipe.at(name)) : std::nullopt;
    };
    if (text(stored) != text(options.recipe))
      changes.Add("--" + name,
                  absl::StrCat("was ", in(stored), ", and is now ", in(options.recipe)));
  }
  const PlanOptions& plan = options.step.plan;
  const auto position = checkpoint.state.at("position").get<Position>();
  if (plan.max_steps > 0 && position.step > plan.max_steps)
    changes.Add("--max_steps", "the run is past it");
  if (plan.max_epochs > 0 && position.epoch > plan.max_epochs)
    changes.Add("--max_epochs", "the run is past it");
  return Refusal(options, checkpoint, changes);
}

absl::Status CheckData(const RunOptions& options, const Json& identity,
                       const Checkpoint& checkpoint) {
  Problems changes;
  for (const auto& [split, path] :
       {std::pair{"train", options.train_corpus}, {"dev", options.dev_corpus}}) {
    const Json& then = checkpoint.state.at("data").at(split);
    const Json& now = identity["data"][split];
    if (then == now) continue;
    changes.Add(absl::StrCat("--", split, "=", path.string()),
                then["examples"] == now["examples"]
                    ? "its texts or lengths, or their order, are others"
                    : absl::StrCat("had ", then["examples"].dump(), " examples, and now has ",
                                   now["examples"].dump()));
  }
  return Refusal(options, checkpoint, changes);
}

absl::Status CheckBestBy(const Task& task, const std::string& by) {
  const std::vector<std::string> metrics = task.metrics();
  if (by.empty() || by == "loss" || std::ranges::count(metrics, by) > 0) return absl::OkStatus();
  return BadInput("--best_by is ", Quoted(by), "; choose one of loss, ",
                  absl::StrJoin(metrics, ", "));
}

}  // namespace

absl::StatusOr<RunInputs> RunInputs::Open(const RunOptions& options,
                                          const std::optional<Checkpoint>& checkpoint) {
  TaskOptions task = options.task;
  if (checkpoint) {
    RETURN_IF_ERROR(CheckFlags(options, *checkpoint));
    task.model = checkpoint->folder;
    task.model_options.clear();
    task.new_vocabulary = false;
    // The checkpoint has the language that the first weights heard.
    if (task.settings.value("language", Json()) == "detect") task.settings.erase("language");
  }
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
  if (!options.dev_corpus.empty()) {
    ASSIGN_OR_RETURN(inputs.dev, OpenCorpus(*inputs.task, options.dev_corpus, Split::kEvaluation));
    ASSIGN_OR_RETURN(inputs.scorer, MakeScorer(*inputs.task, *inputs.dev, options.task.rouge));
  }
  if (checkpoint) RETURN_IF_ERROR(CheckData(options, inputs.Identity(options), *checkpoint));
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

Workload RunInputs::ToWorkload(const RunOptions& options) const {
  const auto [trained, frozen, shared] = CountParameters(task->module());
  // A trained parameter has its value, an integer sum and two moments, and as much again for
  // activations. A frozen one has its value and its activations. The rest is for LibTorch.
  const StoreOptions& store = options.step.store;
  const int64_t group = std::max(1, store.shard_group_size);
  const int64_t sharded = store.shards_model ? 20 * trained + 4 * (frozen - shared) : 0;
  const int64_t held_once = 4 * shared + (store.shard_group_size == 0 ? sharded : 0);
  const int64_t held_by_others = held_once + sharded - sharded / group;
  return {.useful_ranks = options.step.plan.micro_batches,
          .memory_bytes_per_rank = 40 * trained + 16 * frozen - held_by_others + (512 << 20),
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
