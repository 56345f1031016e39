#include "eval/common_flags.h"

#include <absl/strings/str_split.h>

#include "base/program/command_line.h"
#include "base/status.h"
#include "data/batching/batch_plan.h"
#include "models/io/model_folder.h"

namespace lockstep {
namespace {

SettingGroups OfferedBy(Setting::Rule program, SettingGroups groups) {
  for (SettingGroup& group : groups) {
    std::erase_if(group.settings, [&](const Setting& setting) {
      const unsigned programs = (setting.rules | group.rules) &
                                (Setting::kTrain | Setting::kEvaluate | Setting::kPredict);
      return programs != 0 && (programs & program) == 0;
    });
  }
  return groups;
}

SettingGroups WithCommon(SettingGroups groups, CommonOptions& options) {
  SettingGroup rouge = options.task.rouge.Settings();
  rouge.rules = Setting::kTrain | Setting::kEvaluate;
  groups.insert(groups.end(), {options.job.Settings(), options.evaluation.Settings(),
                               options.task.Settings(), options.task.lora.Settings(), rouge});
  return groups;
}

}  // namespace

void DeclareModelFlags(Setting::Rule program, const SettingGroups& own, CommonOptions& options) {
  DeclareFlags(OfferedBy(program, WithCommon(own, options)));
  DeclareFlags(OfferedBy(program, SettingsOfAllFamilies()));
}

absl::Status ReadModelFlags(Setting::Rule program, const SettingGroups& own,
                            CommonOptions& options) {
  RETURN_IF_ERROR(ReadFlags(OfferedBy(program, WithCommon(own, options))));
  const SettingGroups of_families = OfferedBy(program, SettingsOfAllFamilies());
  options.task.settings = FlagValues(of_families);
  // The family reads them again. This finds a bad value before a model is downloaded.
  RETURN_IF_ERROR(SetFromFlags(of_families, options.task.settings));
  options.task.command_timeout = options.job.timeout / std::chrono::seconds(1);
  RETURN_IF_ERROR(CheckJobOptions(options.job));
  return CheckPrecision(program == Setting::kTrain ? "--eval_precision" : "--precision",
                        options.evaluation.precision, options.job);
}

absl::StatusOr<std::unique_ptr<Task>> TaskToRun(Setting::Rule program, CommonOptions& options) {
  options.evaluation.shows_progress = true;
  if (options.task.model.empty()) return BadInput("--model is needed; see --help");
  ASSIGN_OR_RETURN(const ModelFamily* family,
                   FamilyOf(options.task.model, options.task.lora.base_model));
  for (const SettingGroup& group : OfferedBy(program, family->settings)) {
    for (const Setting& setting : group.settings) {
      if (family->defaults.contains(setting.name) && AllValuesOf(setting.name).empty())
        options.task.settings[setting.name] = family->defaults[setting.name];
    }
  }
  return CreateTrainedTask(options.task);
}

absl::StatusOr<std::set<std::string>> FitHelpToModel() {
  std::set<std::string> idle;
  if (AllValuesOf("model").empty()) return idle;
  ASSIGN_OR_RETURN(const ModelFamily* family, FamilyByConfig(FlagText("model")));
  SettingGroups others = SettingsOfAllFamilies();
  if (family->usual_reward == "wer") others.push_back(SettingsOf<RougeOptions>());
  for (const SettingGroup& group : others) {
    for (const Setting& setting : group.settings) idle.insert(setting.name);
  }
  for (const SettingGroup& group : family->settings) {
    for (const Setting& setting : group.settings) idle.erase(setting.name);
  }
  if (!family->takes_new_vocabulary) idle.insert("new_vocabulary");
  if (!family->can_grow_vocabulary) idle.insert("grow_vocabulary");
  if (!family->presets.contains(FlagText("model"))) idle.insert("model_options");
  for (const auto& [name, value] : family->defaults.items()) {
    if (HasFlag(name)) SetUnlessGiven({{name, value}});
  }
  return idle;
}

absl::Status CheckPrecision(std::string_view flag, Precision precision, const JobOptions& job) {
  const auto has_gpu = [&] { return job.device != "cpu" && CountGpus() > 0; };
  if (precision == Precision::kTf32 && !has_gpu()) return BadInput(flag, "=tf32 needs a GPU");
  if (precision == Precision::kInt8 && has_gpu())
    return BadInput(flag, "=int8 is for CPUs; add --device=cpu, or choose bf16");
  return absl::OkStatus();
}

std::string FlagsThatRanksShare() {
  std::string shared;
  for (const std::string_view line : absl::StrSplit(FlagsAsFlagfile(), '\n')) {
    if (!HasRule(FlagOfLine(line), Setting::kPerMachine)) shared += line;
  }
  return shared;
}

bool HasPortableBits(const ModelFamily& family, Precision precision) {
  return family.has_portable_bits && TypeOf(precision) == at::kFloat;
}

Workload EvaluationWorkload(Task& task, const Dataset& dataset, const CommonOptions& options) {
  const auto [trained, frozen, shared] = CountParameters(task.module());
  const absl::StatusOr<const ModelFamily*> family =
      FamilyOf(options.task.model, options.task.lora.base_model);
  // The weights, the copy being loaded, and room for LibTorch and activations.
  return {
      .useful_ranks = std::ssize(PlanEvaluation(LengthsToPlan(dataset), dataset.budget())),
      .memory_bytes_per_rank = 8 * (trained + frozen - shared) + (1 << 30),
      .identity = {{"flags", FlagsThatRanksShare()},
                   {"data or vocabulary", Digest(dataset)},
                   {"decoding", task.DecodingSettings().dump()}},
      .shared_memory_bytes = 4 * shared,
      .has_portable_bits = family.ok() && HasPortableBits(**family, options.evaluation.precision)};
}

}  // namespace lockstep
