#include "models/asr/speech_dataset.h"

#include <iostream>

#include "base/problems.h"
#include "base/status.h"
#include "models/asr/ctc.h"

namespace lockstep {
namespace {

// Fixed, so that scores do not depend on a flag.
constexpr double kEvaluationBatchSeconds = 30;
constexpr double kMaxUnknownShare = 0.05;

absl::StatusOr<Features> ReadFeatures(const AudioClip& clip, double speed) {
  ASSIGN_OR_RETURN(const std::vector<float> samples, ReadAudio(clip, kFeatureSampleRate, speed));
  return FilterBank(samples);
}

class SpeechDataset final : public Dataset {
 public:
  SpeechDataset(SpeechCorpus corpus, const SpeechFrontEnd& front_end, double batch_seconds,
                AugmentationOptions augmentation)
      : corpus_(std::move(corpus)),
        front_end_(front_end),
        budget_(std::llround(batch_seconds * kFeatureSampleRate)),
        augmentation_(std::move(augmentation)) {
    for (const Utterance& utterance : corpus_.utterances) {
      lengths_.push_back(ResampledLength(utterance.audio, kFeatureSampleRate, 1));
      targets_.push_back(front_end.vocabulary.Encode(utterance.text));
    }
  }

  std::span<const int64_t> lengths() const override { return lengths_; }
  int64_t budget() const override { return budget_; }
  LengthUnit unit() const override { return {"audio_seconds", kFeatureSampleRate}; }
  const std::string& id(int64_t example) const override { return corpus_.utterances[example].id; }
  std::span<const std::string> references(int64_t example) const override {
    return {&corpus_.utterances[example].text, 1};
  }
  uint64_t Checksum() const override {
    RandomKey hash(0);
    for (const std::vector<int>& target : targets_) hash = hash.WithAll(target);
    return hash.bits();
  }
  Json Omissions() const override { return {{"skipped_records", corpus_.skipped}}; }

  std::vector<int64_t> Counts(std::span<const int64_t> examples,
                              RandomKey augmentation) const override {
    return {std::ranges::count_if(examples, [&](int64_t example) {
      return Fits(example, DrawSpeed(augmentation_, augmentation.With(example)));
    })};
  }

  absl::StatusOr<std::unique_ptr<Batch>> Load(std::span<const int64_t> examples,
                                              RandomKey augmentation) const override {
    auto batch = std::make_unique<SpeechBatch>();
    std::vector<Features> clips;
    for (const int64_t example : examples) {
      const Utterance& utterance = corpus_.utterances[example];
      const RandomKey key = augmentation.With(example);
      absl::StatusOr<Features> features =
          ReadFeatures(utterance.audio, DrawSpeed(augmentation_, key));
      if (!features.ok()) return At(corpus_.Describe(utterance), features.status());
      front_end_.normalization.Apply(*features);
      MaskFeatures(augmentation_, key, *features);
      features->resize(std::max(std::ssize(*features), front_end_.min_frames));
      batch->frames.push_back(std::ssize(*features));
      batch->targets.push_back(targets_[example]);
      clips.push_back(*std::move(features));
    }
    batch->features =
        at::zeros({std::ssize(clips), std::ranges::max(batch->frames), kMelBins}, at::kFloat);
    for (int64_t clip = 0; clip < std::ssize(clips); ++clip) {
      std::memcpy(batch->features[clip].data_ptr(), clips[clip].data(),
                  std::span(clips[clip]).size_bytes());
    }
    return batch;
  }

  absl::Status CheckUnknowns() const {
    int64_t tokens = 0;
    int64_t unknowns = 0;
    const Utterance* first = nullptr;
    for (size_t example = 0; example < targets_.size(); ++example) {
      tokens += std::ssize(targets_[example]);
      unknowns += std::ranges::count(targets_[example], Vocabulary::kUnknown);
      if (unknowns > 0 && first == nullptr) first = &corpus_.utterances[example];
    }
    if (unknowns <= kMaxUnknownShare * tokens) return absl::OkStatus();
    return BadInput(absl::StrFormat(
        "%.1f%% of the tokens in %s are not in the model's vocabulary, first at %s. Is the letter "
        "case another, or --vocabulary_size too small?",
        100.0 * unknowns / tokens, corpus_.path, corpus_.Describe(*first)));
  }

  // Names the clips that leave the loss, and returns how many always do.
  int64_t WarnOfLongTargets() const {
    const auto [slowest, fastest] = std::ranges::minmax(augmentation_.speeds);
    Problems problems;
    int64_t never_fit = 0;
    for (int64_t example = 0; example < std::ssize(targets_); ++example) {
      if (Fits(example, fastest)) continue;
      const bool never = !Fits(example, slowest);
      never_fit += never ? 1 : 0;
      problems.Add(corpus_.Describe(corpus_.utterances[example]),
                   absl::StrFormat("%d tokens on %d frames%s", targets_[example].size(),
                                   OutputFrames(example, never ? slowest : fastest),
                                   never ? "" : " when sped up"));
    }
    if (problems.count() > 0) {
      std::cerr << "warning: these clips are too short for CTC to write their text, and are left "
                   "out of the loss; larger units (--vocabulary) may fit:" +
                       problems.List() + "\n";
    }
    return never_fit;
  }

 private:
  int64_t OutputFrames(int64_t example, double speed) const {
    const int64_t samples =
        ResampledLength(corpus_.utterances[example].audio, kFeatureSampleRate, speed);
    return front_end_.output_frames(std::max(FrameCount(samples), front_end_.min_frames));
  }

  bool Fits(int64_t example, double speed) const {
    return CtcFits(targets_[example], OutputFrames(example, speed));
  }

  SpeechCorpus corpus_;
  SpeechFrontEnd front_end_;
  int64_t budget_;
  AugmentationOptions augmentation_;
  std::vector<int64_t> lengths_;  // In samples.
  std::vector<std::vector<int>> targets_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Dataset>> MakeSpeechDataset(SpeechCorpus corpus,
                                                           const SpeechFrontEnd& front_end,
                                                           const SpeechOptions& options,
                                                           Split split, bool quiet) {
  const bool training = split == Split::kTrain;
  const std::string path = corpus.path;
  const AugmentationOptions none{.speeds = {1}, .frequency_masks = 0, .time_masks = 0};
  auto dataset = std::make_unique<SpeechDataset>(
      std::move(corpus), front_end,
      training ? options.micro_batch_seconds : kEvaluationBatchSeconds,
      training ? options.augmentation : none);
  if (quiet) return dataset;
  const absl::Status covered = dataset->CheckUnknowns();
  if (training) RETURN_IF_ERROR(covered);
  LOG_IF(WARNING, !covered.ok()) << covered.message();
  if (dataset->WarnOfLongTargets() == std::ssize(dataset->lengths()) && training) {
    return BadInput(path, ": every clip is too short for its text");
  }
  return dataset;
}

std::vector<AudioClip> NormalizationSample(const SpeechCorpus& corpus) {
  constexpr size_t kMaxClips = 5000;
  const size_t size = corpus.utterances.size();
  std::vector<AudioClip> clips(std::min(size, kMaxClips));
  for (size_t i = 0; i < clips.size(); ++i)
    clips[i] = corpus.utterances[i * size / clips.size()].audio;
  return clips;
}

absl::StatusOr<Normalization> MeasureNormalization(std::span<const AudioClip> clips,
                                                   SharedMap map) {
  constexpr int64_t kClipsPerPiece = 32;
  const auto measure = [&](int64_t piece) -> absl::StatusOr<Json> {
    FeatureSums sums;
    const int64_t end = std::min((piece + 1) * kClipsPerPiece, std::ssize(clips));
    for (int64_t clip = piece * kClipsPerPiece; clip < end; ++clip) {
      ASSIGN_OR_RETURN(const Features features, ReadFeatures(clips[clip], 1));
      sums.Add(features);
    }
    return Json::array({sums.frames, sums.values, sums.squares});
  };
  ASSIGN_OR_RETURN(const std::vector<Json> pieces,
                   map((std::ssize(clips) + kClipsPerPiece - 1) / kClipsPerPiece, measure));
  FeatureSums total;
  for (const Json& piece : pieces) total.Add(FeatureSums{piece[0], piece[1], piece[2]});
  return total.ToNormalization();
}

}  // namespace lockstep
