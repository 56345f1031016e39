#include "trainer/resume.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include "base/program/flagfile.h"
#include "base/status.h"
#include "base/text/problems.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

using Recipe = std::map<std::string, std::string>;

constexpr const char* kEarlierLengths = "earlier_lengths";

absl::Status Refusal(const RunOptions& options, const Checkpoint& checkpoint,
                     const Problems& changes) {
  if (changes.count() == 0) return absl::OkStatus();
  return BadInput(
      "cannot resume from ", checkpoint.folder.string(), " with these changes:", changes.List(),
      "\nUndo them, or give a new run another --out, with its own --train and --dev. To start that "
      "run from these weights, add --model=",
      ShellWord(checkpoint.folder.native()),
      // The first would draw the trained output layer again, and the second is for presets.
      options.task.new_vocabulary ? " --nonew_vocabulary" : "",
      options.task.model_options.empty() ? "" : " --model_options=",
      "\nWith --keep_optimizer, it also takes over the optimizer's state.");
}

RunLength LengthIn(const Recipe& recipe) {
  const auto limit = [&](const char* flag) {
    int64_t value = 0;
    return recipe.contains(flag) && absl::SimpleAtoi(recipe.at(flag), &value) ? value : 0;
  };
  return {limit("max_epochs"), limit("max_steps")};
}

void SetEarlierLengths(const EarlierLengths& lengths, RunOptions& options) {
  const auto line = [](const std::string& value) {
    return absl::StrCat("\n", FlagfileLine(kEarlierLengths, value), "\n");
  };
  const std::string text = EarlierLengthsAsText(lengths);
  absl::StrReplaceAll({{line(options.recipe[kEarlierLengths]), line(text)}}, &options.flags);
  options.recipe[kEarlierLengths] = text;
  if (text.empty()) options.recipe.erase(kEarlierLengths);
  options.step.plan.earlier_lengths = lengths;
}

std::string HowToExtend(const RunLength& length) {
  return absl::StrCat("; the rate follows the run's length of ", length.Describe(),
                      ", which can only grow, by a larger ",
                      length.steps > 0 ? "--max_steps" : "--max_epochs");
}

Problems Changes(const Recipe& stored, const Recipe& present) {
  Recipe both = stored;
  both.insert(present.begin(), present.end());
  Problems changes;
  for (const auto& [name, value] : both) {
    if (stored.contains(name) && present.contains(name) && stored.at(name) == present.at(name))
      continue;
    const auto in = [&](const Recipe& recipe) {
      return recipe.contains(name) ? Quoted(recipe.at(name)) : "its default";
    };
    changes.Add("--" + name, absl::StrCat("was ", in(stored), ", and is now ", in(present),
                                          name == "max_steps" || name == "max_epochs"
                                              ? HowToExtend(LengthIn(stored).OrDefault())
                                              : ""));
  }
  return changes;
}

}  // namespace

absl::StatusOr<RunOptions> OptionsToResume(RunOptions options, const Checkpoint& checkpoint) {
  auto stored = checkpoint.state.at("recipe").get<Recipe>();
  ASSIGN_OR_RETURN(EarlierLengths lengths, At((checkpoint.folder / kStateFile).string(),
                                              ParseEarlierLengths(stored[kEarlierLengths])));
  std::vector<std::string> may_differ = {kEarlierLengths};
  // Only that schedule lets evaluations change the weights.
  if (options.step.update.schedule.decay != Decay::kPlateau) may_differ.emplace_back("eval_every");
  // A recipe has the length only if the rate depends on it. A command that leaves the length out
  // does not extend a run to the default.
  const RunLength before = LengthIn(stored).OrDefault();
  const RunLength now = LengthIn(options.recipe);
  if (now != RunLength() && now.Covers(before)) {
    may_differ.insert(may_differ.end(), {"max_epochs", "max_steps"});
    if (now != before && (lengths.empty() || lengths.rbegin()->first < checkpoint.step))
      lengths[checkpoint.step] = before;
  }
  SetEarlierLengths(lengths, options);

  Recipe present = options.recipe;
  for (const std::string& flag : may_differ) {
    stored.erase(flag);
    present.erase(flag);
  }
  Problems changes = Changes(stored, present);
  const PlanOptions& plan = options.step.plan;
  const auto position = checkpoint.state.at("position").get<Position>();
  if (plan.max_steps > 0 && position.step > plan.max_steps)
    changes.Add("--max_steps", "the run is past it");
  if (plan.max_epochs > 0 && position.epoch > plan.max_epochs)
    changes.Add("--max_epochs", "the run is past it");
  RETURN_IF_ERROR(Refusal(options, checkpoint, changes));
  return options;
}

absl::Status CheckSameData(const RunOptions& options, const Json& identity,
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

}  // namespace lockstep
