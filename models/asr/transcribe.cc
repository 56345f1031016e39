#include "models/asr/transcribe.h"

#include "base/progress.h"
#include "data/features/filter_bank.h"
#include "models/objectives/ctc.h"
#include "models/objectives/likelihood.h"
#include "models/search/attention_search.h"
#include "models/search/timed_words.h"

namespace lockstep {
namespace {

using Lists = std::vector<std::vector<Hypothesis>>;  // For each clip, the best first.

// Scores the hypotheses of all clips in one pass of the decoder.
Lists RescoreAll(Lists lists, const Conditioned& decoder, int blank, double ctc_weight) {
  std::vector<Tokens> sequences;
  std::vector<int64_t> counts;
  for (const std::vector<Hypothesis>& list : lists) {
    std::ranges::transform(list, std::back_inserter(sequences), &Hypothesis::tokens);
    counts.push_back(std::ssize(list));
  }
  for (Tokens& sequence : sequences) sequence.push_back(blank);
  const at::Tensor logits = decoder.Logits(sequences, counts);
  const at::Tensor picked = PickTokens(RankableScores(logits), sequences).cpu();
  const float* next = picked.const_data_ptr<float>();
  for (std::vector<Hypothesis>& list : lists) {
    std::vector<double> scores;
    for (const Hypothesis& hypothesis : list) {
      const float* first = std::exchange(next, next + hypothesis.tokens.size() + 1);
      scores.push_back(std::accumulate(first, next, 0.0));
    }
    list = Rescore(std::move(list), scores, ctc_weight);
  }
  return lists;
}

Lists Decode(const SpeechSettings& settings, std::span<const FrameScores> clips,
             const Conditioned* decoder) {
  if (settings.search == Search::kAttention) {
    const std::unique_ptr<StepDecoder> steps = decoder->StartDecoding();
    const auto next = [&](std::span<const int64_t> parents, std::span<const int64_t> tokens) {
      NoteProgress();
      const at::Tensor scores = RankableScores(steps->Next(parents, tokens)).cpu();
      return std::vector(scores.const_data_ptr<float>(),
                         scores.const_data_ptr<float>() + scores.numel());
    };
    return AttentionBeamSearch(next, clips, settings.num_beams, settings.decoding_ctc_weight);
  }
  Lists lists;
  for (const FrameScores& ctc : clips) {
    lists.push_back(settings.search == Search::kCtcGreedy
                        ? std::vector{CtcGreedy(ctc)}
                        : CtcPrefixBeamSearch(ctc, settings.num_beams));
  }
  if (settings.search != Search::kAttentionRescoring) return lists;
  return RescoreAll(std::move(lists), *decoder, clips[0].blank, settings.decoding_ctc_weight);
}

// A token's probability is its highest on any of its frames.
std::vector<TimedWord> WordsOf(const Tokens& tokens, const FrameScores& ctc,
                               const SpeechModel& model) {
  const std::vector<FrameSpan> spans = CtcAlign(ctc, tokens);
  std::vector<float> scores(tokens.size(), -INFINITY);
  for (size_t i = 0; i < tokens.size(); ++i) {
    for (int64_t frame = spans[i].begin; frame < spans[i].end; ++frame)
      scores[i] = std::max(scores[i], ctc[frame][tokens[i]]);
  }
  return TimeWords(model.tokenizer, tokens, spans, scores,
                   static_cast<double>(model.front_end.frame_samples) / kFeatureSampleRate);
}

Json ToJson(const Hypothesis& hypothesis, const std::string& text) {
  Json json = {{"text", text}, {"score", hypothesis.score}};
  if (hypothesis.ctc_score) json["ctc_score"] = *hypothesis.ctc_score;
  if (hypothesis.attention_score) json["attention_score"] = *hypothesis.attention_score;
  return json;
}

}  // namespace

Predictions Transcribe(const SpeechBatch& batch, const EncodedSpeech& encoded,
                       const SpeechModel& model, const SpeechSettings& settings, int64_t nbest) {
  const ClipScores scores(encoded.logits, batch.targets, model.tokenizer.blank());
  const auto text_of = [&](const Hypothesis& hypothesis) {
    return settings.text_rules.Apply(model.tokenizer.Decode(hypothesis.tokens));
  };
  Predictions predictions;
  for (size_t clip = 0; const std::vector<Hypothesis>& best :
                        Decode(settings, scores.clips, encoded.decoder.get())) {
    const FrameScores& ctc = scores.clips[clip++];
    predictions.texts.push_back(text_of(best[0]));
    Json& details = predictions.details.emplace_back(Json::object());
    for (int64_t i = 0; i < std::min(nbest, std::ssize(best)); ++i)
      details["nbest"].push_back(ToJson(best[i], text_of(best[i])));
    if (batch.is_of_windows && settings.ctc_weight > 0)
      details["words"] = WordsOf(best[0].tokens, ctc, model);
  }
  return predictions;
}

}  // namespace lockstep
