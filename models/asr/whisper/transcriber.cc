#include "models/asr/whisper/transcriber.h"

#include "kernels/sums.h"
#include "models/asr/whisper/timestamps.h"
#include "models/asr/whisper/window_search.h"
#include "models/asr/whisper/word_times.h"

namespace lockstep {
namespace {

// Audio of fewer frames, which is two seconds, may be one steady vowel.
constexpr int64_t kLeastFramesOfNoise = 100;

// Whisper invents words for silence and for steady noise, and is often sure of them. So the
// fallback takes audio for silent if no mel bin rises 8 dB above its mean for a fifth of a second.
bool IsSilent(const at::Tensor& window, int64_t samples, const WhisperSettings& settings) {
  constexpr int64_t kStretch = 20;
  constexpr float kLeastRise = 0.2F;
  if (!settings.options.fallback) return false;
  const at::Tensor features = window.slice(0, 0, samples / kFrameShift);
  if (features.size(0) < 2 * kLeastFramesOfNoise) return features.max().equal(features.min());
  const at::Tensor levels = kernels::MeanAlong(features.unfold(0, kStretch, kStretch / 2).mT(), 1);
  return (levels.amax(0) - kernels::MeanAlong(levels, 0)).max().item<float>() < kLeastRise;
}

int64_t FramesOf(int64_t samples, const WhisperSizes& sizes) {
  return std::clamp<int64_t>(samples / kWhisperFrameSamples, 1, sizes.frames);
}

// Reads a recording's windows in turn. The first that is not silent settles the language.
class Reader {
 public:
  Reader(const Transcriber& transcriber, const WhisperBatch::Recording& recording)
      : transcriber_(transcriber),
        settings_(transcriber.settings),
        audio_(recording.audio),
        transcript_{.language =
                        settings_.language.empty() ? recording.language : settings_.language} {}

  // Each window starts where the last whole segment of the one before has ended.
  absl::StatusOr<Transcript> FollowTimestamps(const std::function<void(double)>& report) {
    const double frame_samples = kWhisperFrameSeconds * audio_.sample_rate * audio_.speed;
    const auto all_frames = static_cast<int64_t>(audio_.samples / frame_samples);
    for (int64_t frame = 0; frame < all_frames;) {
      AudioClip window = audio_;
      const int64_t skipped = std::llround(frame * frame_samples);
      window.start += skipped;
      window.samples = std::min<int64_t>(audio_.samples - skipped,
                                         std::llround(settings_.sizes.frames * frame_samples));
      const int64_t frames = std::min(settings_.sizes.frames, all_frames - frame);
      ASSIGN_OR_RETURN(const Tokens written, Search(window));
      const bool is_last = frame + frames == all_frames;
      KeptPart kept = KeepWholeSegments(written, settings_.tokens, frames, is_last);
      // Enough is left after a silent window to tell whether the rest is silent too.
      if (written.empty() && !is_last)
        kept.frames = std::clamp<int64_t>(all_frames - frame - kLeastFramesOfNoise, 1, frames);
      transcript_.text += settings_.tokenizer->Decode(kept.text);
      if (transcriber_.wants_words)
        std::ranges::move(Words(window, kept), std::back_inserter(transcript_.words));
      frame += kept.frames;
      report(static_cast<double>(frame) / all_frames);
    }
    return std::move(transcript_);
  }

  absl::StatusOr<Transcript> StitchWindows(const std::function<void(double)>& report) {
    double end = 0;
    for (const AudioClip& window : CutIntoWindows(audio_, settings_.sizes.seconds())) {
      ASSIGN_OR_RETURN(const Tokens written, Search(window));
      const int64_t frames =
          FramesOf(ResampledLength(window, kFeatureSampleRate, 1), settings_.sizes);
      std::vector<TimedWord> words =
          Words(window, {settings_.tokens.WithoutTimestamps(written), frames});
      const double start = StartOf(window, audio_);
      if (start == 0) transcript_.words = words;
      if (start > 0) Stitch(transcript_.words, words, start, end);
      end = start + window.seconds();
      report(end / audio_.seconds());
    }
    transcript_.text = TextOf(transcript_.words);
    return std::move(transcript_);
  }

 private:
  absl::StatusOr<Tokens> Search(const AudioClip& window) {
    ASSIGN_OR_RETURN(const std::vector<float> samples, ReadAudio(window, kFeatureSampleRate));
    features_ = transcriber_.network.log_mel()(samples);
    decoder_.reset();
    if (IsSilent(features_, std::ssize(samples), settings_)) return Tokens();
    decoder_ = transcriber_.network.Encode(features_.unsqueeze(0));
    const Impression impression = Listen(*decoder_, 1, settings_.tokens)[0];
    const bool is_detected = transcript_.language.empty();
    if (is_detected) transcript_.language = impression.BestLanguage();
    const WindowRequest request{transcript_.language, impression.no_speech,
                                RandomKey(window.start - audio_.start)};
    Tokens written = SearchWindows(*decoder_, {&request, 1}, settings_.timestamps, settings_)[0];
    if (is_detected && settings_.tokens.WithoutTimestamps(written).empty())
      transcript_.language.clear();
    return written;
  }

  std::vector<TimedWord> Words(const AudioClip& window, const KeptPart& kept) const {
    if (kept.text.empty()) return {};
    std::vector<TimedWord> words = AlignWords(*decoder_, 0, features_.slice(0, 0, 2 * kept.frames),
                                              transcript_.language, kept.text, settings_);
    if (!words.empty()) words[0].joined = IsWrittenWithoutSpaces(words[0].word);
    return Delayed(std::move(words), StartOf(window, audio_));
  }

  const Transcriber& transcriber_;
  const WhisperSettings& settings_;
  const AudioClip& audio_;
  Transcript transcript_;
  // These two are of the window that was searched last.
  at::Tensor features_;
  std::unique_ptr<Aligning> decoder_;
};

}  // namespace

std::vector<Transcript> Transcriber::OfWindows(const Aligning& decoder,
                                               const WhisperBatch& batch) const {
  std::vector<WindowRequest> requests;
  for (const Impression& impression : Listen(decoder, std::ssize(batch.windows), settings.tokens)) {
    std::string language =
        settings.language.empty() ? batch.windows[requests.size()].language : settings.language;
    requests.push_back({language.empty() ? impression.BestLanguage() : language,
                        impression.no_speech, RandomKey(0)});
  }
  std::vector<Transcript> transcripts;
  for (const Tokens& written :
       SearchWindows(decoder, requests, /*has_timestamps=*/false, settings)) {
    const int64_t window = std::ssize(transcripts);
    const at::Tensor features = batch.features[window];
    const Tokens text = IsSilent(features, batch.windows[window].samples, settings)
                            ? Tokens()
                            : settings.tokens.WithoutTimestamps(written);
    Transcript& transcript =
        transcripts.emplace_back(requests[window].language, settings.tokenizer->Decode(text));
    if (!wants_words) continue;
    const int64_t frames = FramesOf(batch.windows[window].samples, settings.sizes);
    transcript.words = AlignWords(decoder, window, features.slice(0, 0, 2 * frames),
                                  transcript.language, text, settings);
  }
  return transcripts;
}

absl::StatusOr<Transcript> Transcriber::OfRecording(
    const WhisperBatch::Recording& recording, const std::function<void(double)>& report) const {
  Reader reader(*this, recording);
  return settings.timestamps ? reader.FollowTimestamps(report) : reader.StitchWindows(report);
}

}  // namespace lockstep
