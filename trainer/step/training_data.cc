#include "trainer/step/training_data.h"

#include <absl/strings/str_join.h>
#include <malloc.h>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

uint64_t IdHash(const Dataset& dataset, int64_t example) {
  return std::hash<std::string>()(dataset.id(example));
}

}  // namespace

absl::StatusOr<TrainingData> TrainingData::Open(Task& task, const std::filesystem::path& corpus,
                                                int64_t slices) {
  constexpr size_t kMaxFailedSlices = 10;
  TrainingData data(task, corpus, slices);
  std::vector<std::string> errors;
  std::vector<uint64_t> id_hashes;
  for (int64_t slice = 0; slice < slices && errors.size() < kMaxFailedSlices; ++slice) {
    data.Release();
    absl::StatusOr<std::unique_ptr<Dataset>> dataset =
        OpenCorpus(task, corpus, Split::kTrain, {slice, slices});
    if (!dataset.ok()) {
      // A fault of the whole file shows in every slice.
      if (!errors.empty() && errors.back() == dataset.status().message()) break;
      errors.emplace_back(dataset.status().message());
      continue;
    }
    data.held_ = *std::move(dataset);
    data.held_slice_ = slice;
    data.digests_[slice] = Digest(*data.held_);
    data.unit_ = data.held_->unit();
    const int64_t examples = std::ssize(data.held_->lengths());
    data.examples_ += examples;
    for (int64_t example = 0; example < examples && slices > 1; ++example)
      id_hashes.push_back(IdHash(*data.held_, example));
  }
  if (!errors.empty()) return BadInput(absl::StrJoin(errors, "\n"));
  RETURN_IF_ERROR(data.CheckIds(std::move(id_hashes)));
  if (slices > 1) data.Release();
  return data;
}

std::string TrainingData::digest() const {
  return absl::StrCat(RandomKey(0).With(absl::StrJoin(digests_, " ")).bits());
}

absl::StatusOr<const Dataset*> TrainingData::Hold(int64_t slice) {
  if (held_ && held_slice_ == slice) return held_.get();
  Release();
  ASSIGN_OR_RETURN(
      held_, task_->Open(corpus_, Split::kTrain, {slice, slices(), /*already_checked=*/true}));
  held_slice_ = slice;
  if (Digest(*held_) == digests_[slice]) return held_.get();
  Release();
  return BadInput(corpus_.string(), " has changed since the run started");
}

void TrainingData::Release() {
  if (!held_) return;
  held_.reset();
  // The next slice may be read by another thread, which has a heap of its own.
  malloc_trim(0);
}

// A reader finds an id that is repeated within a slice; this finds one that two slices have.
absl::Status TrainingData::CheckIds(std::vector<uint64_t> hashes) {
  std::ranges::sort(hashes);
  for (auto twice = std::ranges::adjacent_find(hashes); twice != hashes.end();
       twice = std::adjacent_find(twice + 1, hashes.end())) {
    std::map<std::string, int64_t> slice_of_id;
    for (int64_t slice = 0; slice < slices(); ++slice) {
      ASSIGN_OR_RETURN(const Dataset* dataset, Hold(slice));
      for (int64_t example = 0; example < std::ssize(dataset->lengths()); ++example) {
        if (IdHash(*dataset, example) != *twice) continue;
        const auto [first, is_new] = slice_of_id.emplace(dataset->id(example), slice);
        if (is_new) continue;
        return BadInput(corpus_.string(), ": the id ", Quoted(first->first), " is in slices ",
                        first->second + 1, " and ", slice + 1, "; give each record its own");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep
