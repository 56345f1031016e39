#include "models/asr/speech_dataset.h"

#include <iostream>

#include "base/status.h"
#include "base/text/problems.h"
#include "base/text/text.h"
#include "data/features/augmentation.h"
#include "models/asr/corpus_dataset.h"
#include "models/search/segments.h"

namespace lockstep {
namespace {

// Rare words may not have found room.
constexpr double kMaxUnknownPieces = 0.05;

class SpeechDataset : public CorpusDataset {
 public:
  SpeechDataset(SpeechCorpus corpus, SpeechModel model, const SpeechOptions& options, Split split)
      : CorpusDataset(std::move(corpus), options.BatchSeconds(split == Split::kTrain)),
        model_(std::move(model)),
        trains_(split == Split::kTrain),
        speeds_(trains_ ? options.speeds : std::vector{1.0}) {
    for (const Utterance& utterance : corpus_.utterances)
      std::erase(targets_.emplace_back(model_.tokenizer.Encode(utterance.text)), kNoToken);
  }

  uint64_t Checksum() const override {
    RandomKey hash(0);
    for (const std::vector<int>& target : targets_) hash = hash.WithAll(target);
    return hash.bits();
  }

  std::vector<int64_t> Counts(std::span<const int64_t> examples,
                              RandomKey epoch_key) const override {
    std::vector<Target> targets;
    for (const int64_t example : examples)
      targets.push_back(
          {targets_[example], OutputFrames(example, DrawSpeed(speeds_, epoch_key.With(example)))});
    return model_.objectives.Counts(targets);
  }

  absl::StatusOr<std::unique_ptr<Batch>> Load(std::span<const int64_t> examples,
                                              RandomKey epoch_key) const override {
    auto batch = std::make_unique<SpeechBatch>();
    std::vector<at::Tensor> clips;
    std::vector<int64_t> lost_examples;
    for (const int64_t example : examples) {
      const Utterance& utterance = corpus_.utterances[example];
      const RandomKey key = epoch_key.With(example);
      absl::StatusOr<std::vector<float>> samples =
          ReadAudio(utterance.audio, kFeatureSampleRate, DrawSpeed(speeds_, key));
      if (!samples.ok() &&
          SkipsClip(samples.status(), model_.skips_damaged_clips, corpus_.Describe(utterance))) {
        batch->lost.push_back(clips.size() + lost_examples.size());
        lost_examples.push_back(example);
        continue;
      }
      if (!samples.ok()) return At(corpus_.Describe(utterance), samples.status());
      samples->resize(std::max(std::ssize(*samples), model_.front_end.min_samples));
      clips.push_back(
          model_.front_end.features(*samples, trains_ ? std::optional(key) : std::nullopt));
      batch->lengths.push_back(clips.back().size(0));
      batch->targets.push_back({targets_[example],
                                model_.front_end.output_frames(std::ssize(*samples)),
                                {utterance.text},
                                key.With("samples"),
                                utterance.id});
    }
    batch->lost_counts = Counts(lost_examples, epoch_key);
    if (!clips.empty()) batch->features = at::pad_sequence(clips, /*batch_first=*/true);
    return batch;
  }

  absl::Status CheckUnknowns() const {
    int64_t tokens = 0;
    int64_t unknowns = 0;
    const Utterance* first = nullptr;
    for (size_t example = 0; example < targets_.size(); ++example) {
      tokens += std::ssize(targets_[example]);
      const int unknown = model_.tokenizer.unknown();
      if (unknown == kNoToken || std::ranges::count(targets_[example], unknown) > 0)
        unknowns += CountUnknowns(model_.tokenizer, corpus_.utterances[example].text);
      if (unknowns > 0 && first == nullptr) first = &corpus_.utterances[example];
    }
    const bool has_pieces = model_.tokenizer.has_pieces();
    if (unknowns <= (has_pieces ? kMaxUnknownPieces * tokens : 0)) return absl::OkStatus();
    return BadInput(absl::StrFormat(
        "%.3g%% of the tokens in %s are not in the model's vocabulary, first at %s: %s.\nTo teach "
        "the model the missing characters, add --grow_vocabulary. To take punctuation out of the "
        "transcripts, add --normalize_text=no_punctuation. See also --new_vocabulary and %s.",
        100.0 * unknowns / std::max(tokens, unknowns), corpus_.path, corpus_.Describe(*first),
        QuotedList(UnknownUnits(model_.tokenizer, first->text)),
        has_pieces ? "--vocabulary_size" : "--skip_bad_records"));
  }

  // Names the clips that leave the loss, and returns how many always do.
  int64_t WarnOfLongTargets() const {
    const auto [slowest, fastest] = std::ranges::minmax(speeds_);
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
      std::cerr << absl::StrCat(
          "warning: ", problems.count(), " of the ", targets_.size(), " clips in ", corpus_.path,
          " are too short for CTC to write their text. They are left out of its loss",
          trains_ ? "" : ", but their errors count in the WER",
          ". Larger units (--vocabulary) may fit:", problems.Few(), "\n");
    }
    return never_fit;
  }

 protected:
  const AudioClip& audio(int64_t example) const { return corpus_.utterances[example].audio; }
  const TextRules& text_rules() const { return model_.text_rules; }

 private:
  int64_t OutputFrames(int64_t example, double speed) const {
    const int64_t samples = ResampledLength(audio(example), kFeatureSampleRate, speed);
    return model_.front_end.output_frames(std::max(samples, model_.front_end.min_samples));
  }

  bool Fits(int64_t example, double speed) const {
    return CtcFits(targets_[example], OutputFrames(example, speed));
  }

  SpeechModel model_;
  bool trains_;
  std::vector<double> speeds_;
  std::vector<std::vector<int>> targets_;
};

class WindowedDataset final : public SpeechDataset {
 public:
  // `starts` has the seconds from each window's recording's start to its own.
  WindowedDataset(SpeechCorpus windows, std::vector<double> starts, SpeechModel model,
                  const SpeechOptions& options)
      : SpeechDataset(std::move(windows), std::move(model), options, Split::kEvaluation),
        starts_(std::move(starts)) {}

  absl::StatusOr<std::unique_ptr<Batch>> Load(std::span<const int64_t> examples,
                                              RandomKey epoch_key) const override {
    ASSIGN_OR_RETURN(std::unique_ptr<Batch> batch, SpeechDataset::Load(examples, epoch_key));
    dynamic_cast<SpeechBatch&>(*batch).is_of_windows = true;
    return batch;
  }

  std::vector<Json> Join(std::vector<Json> outputs) const override {
    const auto words_of = [&](int64_t window) {
      return Delayed(outputs[window].value("words", Json::array()), starts_[window]);
    };
    const auto is_lost = [](const Json& output) { return output.contains("lost"); };
    std::vector<Json> joined;
    for (int64_t first = 0, end = 0; first < std::ssize(outputs); first = end) {
      std::vector<TimedWord> words = words_of(first);
      for (end = first + 1; end < std::ssize(outputs) && starts_[end] > 0; ++end)
        Stitch(words, words_of(end), starts_[end], starts_[end - 1] + audio(end - 1).seconds());
      joined.push_back(end == first + 1
                           ? outputs[first]
                           : Json{{"id", id(first)}, {"text", text_rules().Apply(TextOf(words))}});
      if (std::any_of(outputs.begin() + first, outputs.begin() + end, is_lost))
        joined.back()["lost"] = true;
      joined.back().update(DescribeWords(words, text_rules()));
    }
    return joined;
  }

 private:
  std::vector<double> starts_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Dataset>> MakeSpeechDataset(SpeechCorpus corpus, SpeechModel model,
                                                           const SpeechOptions& options,
                                                           Split split, bool already_checked) {
  const bool training = split == Split::kTrain;
  const std::string path = corpus.path;
  auto dataset =
      std::make_unique<SpeechDataset>(std::move(corpus), std::move(model), options, split);
  if (already_checked) return dataset;
  const absl::Status covered = dataset->CheckUnknowns();
  if (training) RETURN_IF_ERROR(covered);
  LOG_IF(WARNING, !covered.ok()) << covered.message();
  if (dataset->WarnOfLongTargets() == std::ssize(dataset->lengths()) && training) {
    return BadInput(path, ": every clip is too short for its text");
  }
  return dataset;
}

std::unique_ptr<Dataset> MakeWindowedDataset(const SpeechCorpus& recordings, SpeechModel model,
                                             const SpeechOptions& options) {
  SpeechCorpus windows;
  std::vector<double> starts;
  for (const Utterance& recording : recordings.utterances) {
    for (AudioClip& window : CutIntoWindows(recording.audio, options.window_seconds)) {
      starts.push_back(StartOf(window, recording.audio));
      windows.utterances.push_back({.id = recording.id, .audio = std::move(window)});
    }
  }
  return std::make_unique<WindowedDataset>(std::move(windows), std::move(starts), std::move(model),
                                           options);
}

}  // namespace lockstep
