#include "trainer/checkpoint/checkpointer.h"

#include "base/file.h"
#include "base/status.h"
#include "models/io/model_folder.h"
#include "trainer/checkpoint/model_average.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

absl::Status LoadInto(NamedTensors tensors, const fs::path& file) {
  RETURN_IF_ERROR(ForEachTensor(file, [&](const std::string& name, const at::Tensor& stored) {
    if (tensors.contains(name) && tensors.at(name).sizes() == stored.sizes())
      tensors.extract(name).mapped().copy_(stored);
    return absl::OkStatus();
  }));
  if (tensors.empty()) return absl::OkStatus();
  const auto& [name, tensor] = *tensors.begin();
  return BadInput(file.string(), " has no ", name, " of shape ", c10::str(tensor.sizes()));
}

}  // namespace

absl::Status PublishModel(Task& task, const fs::path& folder) {
  return PublishFolder(folder, [&](const fs::path& fresh) { return task.Save(fresh); });
}

absl::Status Checkpointer::Restore(const Checkpoint& checkpoint) {
  runner_.Restore(checkpoint.state);
  selection_.Restore(checkpoint.state);
  RETURN_IF_ERROR(runner_.updater().WithTensors([&](const NamedTensors& tensors) {
    return runner_.updater().WithModelWeights(
        [&] { return LoadInto(tensors, checkpoint.folder / kOptimizerFile); });
  }));
  // The run may have been killed before it wrote best/, or after it wrote a later one.
  if (!Writes() || !selection_.best()) return absl::OkStatus();
  return PublishMean({selection_.best()->step}, "best").status();
}

absl::Status Checkpointer::BranchFrom(const Checkpoint& checkpoint) {
  Updater& updater = runner_.updater();
  updater.Inherit(checkpoint.state.at("updater"));
  const bool has_average = checkpoint.state.at("recipe").contains("ema_decay");
  return updater.WithTensors([&](NamedTensors tensors) {
    const auto is_trained = [](const auto& entry) { return entry.first.starts_with("trained."); };
    if (has_average && std::ranges::none_of(tensors, is_trained))
      return BadInput(
          "--keep_optimizer needs an --ema_decay too, since the checkpoint's model is a moving "
          "average");
    // The new run's leash holds it to its own start.
    std::erase_if(tensors, [&](const auto& entry) {
      return entry.first.starts_with("start.") || (is_trained(entry) && !has_average);
    });
    return At("--keep_optimizer needs the checkpoint's optimizer and trained parameters",
              updater.WithModelWeights(
                  [&] { return LoadInto(tensors, checkpoint.folder / kOptimizerFile); }));
  });
}

absl::Status Checkpointer::Save() {
  RETURN_IF_ERROR(runner_.store().CheckReplicas());
  return runner_.updater().WithTensors([&](const NamedTensors& tensors) {
    return runner_.updater().WithModelWeights(
        [&] { return Writes() ? Write(tensors) : absl::OkStatus(); });
  });
}

absl::Status Checkpointer::Write(const NamedTensors& optimizer) {
  Json state = options_.identity;
  state.update(runner_.State());
  state.update(selection_.State());
  const int64_t step = runner_.position().step;
  RETURN_IF_ERROR(folder_.Write(step, state, [&](const fs::path& fresh) {
    RETURN_IF_ERROR(task_.SaveForResume(fresh));
    return SaveWeights(fresh, optimizer, kOptimizerFile);
  }));
  if (selection_.best() && selection_.best()->step == step)
    RETURN_IF_ERROR(PublishModel(task_, options_.out / "best"));
  return folder_.Prune(options_.keep_last);
}

absl::Status Checkpointer::Finish() {
  return runner_.updater().WithModelWeights([&] {
    if (!Writes()) return absl::OkStatus();
    RETURN_IF_ERROR(folder_.Prune(options_.keep_last));
    return PublishModel(task_, options_.out / "final");
  });
}

absl::StatusOr<bool> Checkpointer::PublishAverage() const {
  if (!Writes()) return false;
  // A finished run has its mean, and the user may since have removed checkpoints that went into it.
  if (Exists(options_.out / "final") && Exists(options_.out / "average")) return true;
  absl::StatusOr<bool> is_written = PublishMean(selection_.Ranking(), "average");
  // The mean of adapters reads their base model again, which may have gone. final/ needs no file.
  if (!absl::IsInvalidArgument(is_written.status())) return is_written;
  LOG(WARNING) << "average/ is not written: " << is_written.status().message();
  return false;
}

absl::StatusOr<bool> Checkpointer::PublishMean(std::vector<int64_t> steps, const char* name) const {
  std::ranges::sort(steps);
  std::vector<fs::path> folders;
  for (const int64_t step : steps) {
    const absl::Status whole = VerifyCheckpoint(folder_.Of(step));
    if (!absl::IsDataLoss(whole)) RETURN_IF_ERROR(whole);
    if (whole.ok()) folders.push_back(folder_.Of(step));
    LOG_IF(WARNING, !whole.ok()) << name << "/ is not made from step " << step << ": "
                                 << whole.message();
  }
  if (folders.empty()) return false;
  RETURN_IF_ERROR(AverageModels(folders, options_.out / name, options_.base_model));
  return true;
}

}  // namespace lockstep
