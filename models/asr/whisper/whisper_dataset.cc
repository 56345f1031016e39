#include "models/asr/whisper/whisper_dataset.h"

#include <absl/strings/str_join.h>

#include "models/asr/corpus_dataset.h"
#include "models/asr/whisper/join_clips.h"

namespace lockstep {
namespace {

struct PlacedClip {
  int64_t clip;
  double speed;
  int64_t start;  // Like the next, it counts samples of the window.
  int64_t samples;
  bool is_cut = false;  // It runs on past the window, so the target has its start time alone.
};

struct Layout {
  std::vector<PlacedClip> clips;
  bool has_timestamps = false;
};

// Each example is one utterance.
class WhisperDataset : public CorpusDataset {
 public:
  WhisperDataset(SpeechCorpus corpus, const WhisperSettings& settings, const LogMel& log_mel,
                 WhisperDatasetOptions options)
      : CorpusDataset(std::move(corpus),
                      settings.options.speech.BatchSeconds(options.use == WhisperUse::kTrain)),
        settings_(settings),
        options_(std::move(options)),
        log_mel_(log_mel) {
    for (const Utterance& utterance : corpus_.utterances) {
      Tokens& text = texts_.emplace_back(settings.Encode(utterance.text));
      // Training has refused such a text, and evaluation cuts it in the loss alone.
      text.resize(std::min(std::ssize(text), settings.MaxTextTokens()));
    }
  }

  int64_t least_padded_length() const override { return settings_.sizes.samples(); }

  uint64_t Checksum() const override {
    RandomKey hash(0);
    for (size_t clip = 0; clip < texts_.size(); ++clip)
      hash = hash.WithAll(texts_[clip]).With(Samples(clip, 1));
    return hash.bits();
  }

  std::vector<int64_t> Counts(std::span<const int64_t> examples,
                              RandomKey epoch_key) const override {
    std::vector<Target> targets;
    for (const int64_t example : examples) {
      if (!IsLong(example) && options_.use != WhisperUse::kPredict)
        targets.push_back({Tokens(LengthOf(LayOut(example, epoch_key)))});
    }
    return options_.objectives.Counts(targets);
  }

  absl::StatusOr<std::unique_ptr<Batch>> Load(std::span<const int64_t> examples,
                                              RandomKey epoch_key) const override {
    auto batch = std::make_unique<WhisperBatch>();
    batch->counts = Counts(examples, epoch_key);
    batch->is_unlabelled = options_.use == WhisperUse::kPredict;
    std::vector<at::Tensor> features;
    for (int64_t place = 0; place < std::ssize(examples); ++place) {
      if (IsLong(examples[place])) {
        const Utterance& utterance = corpus_.utterances[examples[place]];
        batch->recordings.push_back(
            {place, utterance.language, utterance.audio, corpus_.Describe(utterance)});
        continue;
      }
      Layout layout = LayOut(examples[place], epoch_key);
      ASSIGN_OR_RETURN(const std::vector<float> samples, Mix(layout));
      if (layout.clips.empty()) {
        batch->lost.push_back(place);
        continue;
      }
      features.push_back(log_mel_(samples));
      if (options_.use == WhisperUse::kTrain) Mask(layout, epoch_key, features.back());
      batch->windows.push_back(
          {place, corpus_.utterances[layout.clips[0].clip].language, std::ssize(samples),
           TargetOf(layout, epoch_key.With(examples[place])), layout.has_timestamps});
    }
    if (!features.empty()) batch->features = at::stack(features);
    return batch;
  }

 protected:
  virtual Layout LayOut(int64_t example, RandomKey epoch_key) const {
    return {{Place(example, epoch_key)}};
  }

  int64_t Samples(int64_t clip, double speed) const {
    return ResampledLength(corpus_.utterances[clip].audio, kFeatureSampleRate, speed);
  }

  // Puts a clip at the start of a window. It is not slowed down if it would then not fit.
  PlacedClip Place(int64_t clip, RandomKey epoch_key) const {
    double speed = options_.use == WhisperUse::kTrain
                       ? DrawSpeed(settings_.options.speech.speeds, epoch_key.With(clip))
                       : 1;
    if (Samples(clip, speed) > least_padded_length()) speed = 1;
    return {clip, speed, 0, Samples(clip, speed)};
  }

  // Returns the target's length, with its prefix and without its end token.
  int64_t LengthOf(const Layout& layout) const {
    return std::ssize(settings_.Prefix("", layout.has_timestamps)) + std::ssize(TokensOf(layout));
  }

  const WhisperSettings& settings_;
  const WhisperDatasetOptions options_;
  std::vector<Tokens> texts_;

 private:
  bool IsLong(int64_t example) const { return lengths()[example] > least_padded_length(); }

  Target TargetOf(const Layout& layout, RandomKey key) const {
    std::vector<std::string_view> ids;
    std::vector<std::string_view> texts;
    for (const PlacedClip& placed : layout.clips) {
      ids.push_back(corpus_.utterances[placed.clip].id);
      texts.push_back(corpus_.utterances[placed.clip].text);
    }
    return {.tokens = TokensOf(layout),
            .references = {SingleSpaced(absl::StrJoin(texts, " "))},
            .key = key.With("samples"),
            .source = absl::StrJoin(ids, " ")};
  }

  Tokens TokensOf(const Layout& layout) const {
    Tokens tokens;
    const auto stamp = [&](int64_t sample) {
      if (layout.has_timestamps)
        tokens.push_back(settings_.tokens.first_timestamp +
                         (sample + kWhisperFrameSamples / 2) / kWhisperFrameSamples);
    };
    for (const PlacedClip& placed : layout.clips) {
      if (texts_[placed.clip].empty()) continue;
      stamp(placed.start);
      if (placed.is_cut) continue;
      std::ranges::copy(texts_[placed.clip], std::back_inserter(tokens));
      stamp(placed.start + placed.samples);
    }
    return tokens;
  }

  // Returns the window's samples up to the end of its last clip. It takes the clips that are
  // skipped out of the layout.
  absl::StatusOr<std::vector<float>> Mix(Layout& layout) const {
    std::vector<float> window;
    for (const PlacedClip& placed : std::exchange(layout.clips, {})) {
      const Utterance& utterance = corpus_.utterances[placed.clip];
      const absl::StatusOr<std::vector<float>> samples =
          ReadAudio(utterance.audio, kFeatureSampleRate, placed.speed);
      if (!samples.ok()) {
        if (SkipsClip(samples.status(), options_.skips_damaged_clips, corpus_.Describe(utterance)))
          continue;
        return At(corpus_.Describe(utterance), samples.status());
      }
      window.resize(placed.start);
      window.insert(window.end(), samples->begin(), samples->end());
      window.resize(placed.start + placed.samples);
      layout.clips.push_back(placed);
    }
    return window;
  }

  void Mask(const Layout& layout, RandomKey epoch_key, const at::Tensor& features) const {
    for (const PlacedClip& placed : layout.clips) {
      const at::Tensor own =
          features.narrow(0, placed.start / kFrameShift, placed.samples / kFrameShift);
      MaskFeatures(settings_.options.masks, epoch_key.With(placed.clip),
                   {own.data_ptr<float>(), static_cast<size_t>(own.numel())}, own.size(1));
    }
  }

  const LogMel& log_mel_;
};

// Each example is a window of several utterances. As in Whisper's pretraining, half of the windows
// have timestamps, and some of those end within an utterance.
class JoinedDataset final : public WhisperDataset {
 public:
  JoinedDataset(SpeechCorpus corpus, const WhisperSettings& settings, const LogMel& log_mel,
                WhisperDatasetOptions options)
      : WhisperDataset(std::move(corpus), settings, log_mel, std::move(options)),
        joiner_(ClipsToJoin(), {least_padded_length(), settings.MaxTextTokens()}) {
    for (int64_t window = 0; window < joiner_.windows(); ++window) {
      const std::vector<int64_t> clips = joiner_.Clips(window, RandomKey(0));
      int64_t samples = 0;
      for (const int64_t clip : clips) samples += Samples(clip, 1);
      lengths_.push_back(std::min(samples, least_padded_length()));
      first_clips_.push_back(clips[0]);
      ids_.push_back(absl::StrCat("a window with clips like ", WhisperDataset::id(clips[0])));
    }
  }

  std::span<const int64_t> lengths() const override { return lengths_; }
  const std::string& id(int64_t window) const override { return ids_[window]; }
  std::string_view speaker(int64_t) const override { return ""; }
  std::span<const std::string> references(int64_t window) const override {
    return WhisperDataset::references(first_clips_[window]);
  }

 private:
  static constexpr int64_t kMeanPause = kFeatureSampleRate / 5;
  // Decoding allows no later start for the first timestamp.
  static constexpr int64_t kMaxPause = kFeatureSampleRate;

  std::vector<ClipToJoin> ClipsToJoin() const {
    const double slowest = std::min(1.0, std::ranges::min(settings_.options.speech.speeds));
    std::vector<ClipToJoin> clips;
    clips.reserve(texts_.size());
    for (int64_t clip = 0; clip < std::ssize(texts_); ++clip)
      clips.push_back({{Samples(clip, slowest) + kMeanPause, std::ssize(texts_[clip]) + 2},
                       corpus_.utterances[clip].language});
    return clips;
  }

  Layout LayOut(int64_t window, RandomKey epoch_key) const override {
    const RandomKey key = epoch_key.With("window").With(window);
    Layout layout{.has_timestamps = key.With("timestamps").Below(2) == 0};
    int64_t spare = least_padded_length();
    for (const int64_t clip : joiner_.Clips(window, epoch_key))
      spare -= layout.clips.emplace_back(Place(clip, epoch_key)).samples;
    const int64_t longest_pause = std::min(spare / std::ssize(layout.clips), kMaxPause);
    int64_t end = 0;
    for (PlacedClip& placed : layout.clips) {
      placed.start = end + key.With("pause").With(placed.clip).Below(longest_pause + 1);
      end = placed.start + placed.samples;
    }
    if (layout.has_timestamps && !options_.keeps_clips_whole)
      AddCutClip(layout, key.With("cut"), epoch_key);
    if (LengthOf(layout) + 1 < settings_.sizes.max_tokens) return layout;
    // One clip's text may leave no room for timestamps.
    return {{layout.clips[0]}};
  }

  void AddCutClip(Layout& layout, RandomKey key, RandomKey epoch_key) const {
    PlacedClip cut = Place(key.Below(std::ssize(texts_)), epoch_key);
    const PlacedClip& last = layout.clips.back();
    const int64_t room = least_padded_length() - last.start - last.samples;
    // Enough of it must be missing for the cut to be heard.
    cut.samples = std::min(room, cut.samples * 3 / 4);
    cut.start = least_padded_length() - cut.samples;
    cut.is_cut = true;
    if (cut.samples >= kMeanPause &&
        corpus_.utterances[cut.clip].language == corpus_.utterances[last.clip].language)
      layout.clips.push_back(cut);
  }

  ClipJoiner joiner_;
  std::vector<int64_t> lengths_;
  std::vector<int64_t> first_clips_;
  std::vector<std::string> ids_;
};

}  // namespace

std::unique_ptr<Dataset> MakeWhisperDataset(SpeechCorpus corpus, const WhisperSettings& settings,
                                            const LogMel& log_mel, WhisperDatasetOptions options) {
  if (options.use == WhisperUse::kTrain && settings.options.join_clips)
    return std::make_unique<JoinedDataset>(std::move(corpus), settings, log_mel,
                                           std::move(options));
  return std::make_unique<WhisperDataset>(std::move(corpus), settings, log_mel, std::move(options));
}

}  // namespace lockstep
