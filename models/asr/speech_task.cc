#include "models/asr/speech_task.h"

#include "base/progress.h"
#include "base/status.h"
#include "base/text/text.h"
#include "data/tokenizers/vocabulary_training.h"
#include "models/objectives/ctc.h"
#include "models/objectives/likelihood.h"
#include "models/search/attention_search.h"
#include "models/search/timed_words.h"

namespace lockstep {
namespace {

using Lists = std::vector<std::vector<Hypothesis>>;  // For each clip, the best first.

// A model that has diverged still gives scores that can be ranked.
at::Tensor LogProbabilities(const at::Tensor& logits) {
  constexpr double kLowest = -1e30;
  return logits.log_softmax(-1, at::kFloat).nan_to_num(kLowest, 0, kLowest).contiguous();
}

std::span<const float> ValuesOf(const at::Tensor& tensor) {
  return {tensor.const_data_ptr<float>(), static_cast<size_t>(tensor.numel())};
}

// Scores the hypotheses of all clips in one pass of the decoder.
Lists RescoreAll(Lists lists, const AttentionDecoder& decoder, const EncodedSpeech& encoded,
                 double ctc_weight) {
  std::vector<std::vector<int>> sequences;
  std::vector<int64_t> counts;
  for (const std::vector<Hypothesis>& list : lists) {
    std::ranges::transform(list, std::back_inserter(sequences), &Hypothesis::tokens);
    counts.push_back(std::ssize(list));
  }
  sequences = Ended(std::move(sequences));
  const at::Tensor logits =
      decoder.Logits(encoded.states, encoded.frames, sequences, Dropout(), counts);
  const at::Tensor picked = PickTokens(LogProbabilities(logits), sequences).cpu();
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
             const AttentionDecoder* decoder, const EncodedSpeech& encoded) {
  if (settings.search == Search::kAttention) {
    const std::unique_ptr<StepDecoder> steps =
        decoder->StartDecoding(encoded.states, encoded.frames);
    const auto next = [&](std::span<const int64_t> parents, std::span<const int64_t> tokens) {
      NoteProgress();
      const at::Tensor scores = LogProbabilities(steps->Next(parents, tokens)).cpu();
      return std::vector(ValuesOf(scores).begin(), ValuesOf(scores).end());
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
  return RescoreAll(std::move(lists), *decoder, encoded, settings.decoding_ctc_weight);
}

Json ToJson(const Hypothesis& hypothesis, const std::string& text) {
  Json json = {{"text", text}, {"score", hypothesis.score}};
  if (hypothesis.ctc_score) json["ctc_score"] = *hypothesis.ctc_score;
  if (hypothesis.attention_score) json["attention_score"] = *hypothesis.attention_score;
  return json;
}

}  // namespace

absl::Status SpeechTask::Configure(const TaskOptions& options, bool has_decoder, const Json& stored,
                                   std::string_view where) {
  options_ = options;
  has_decoder_ = has_decoder;
  if (has_decoder) settings_.search = Search::kAttentionRescoring;
  RETURN_IF_ERROR(At(where, settings_.Update(stored, has_decoder)));
  RETURN_IF_ERROR(At("the flags", settings_.Update(options.speech.settings, has_decoder)));
  settings_to_store_ = settings_.ToJson(has_decoder);
  // A stored vocabulary keeps the case mapping with which it was built.
  ASSIGN_OR_RETURN(
      const bool is_full,
      At(where, BooleanField(stored, "full_case_mapping", !HasField(stored, "normalize_text"))));
  settings_.text_rules.simple_case = !is_full && !options.new_vocabulary;
  if (!settings_.text_rules.simple_case) settings_to_store_["full_case_mapping"] = true;
  if (options.speech.nbest <= (settings_.search == Search::kCtcGreedy ? 1 : settings_.num_beams))
    return absl::OkStatus();
  return BadInput("--nbest=", options.speech.nbest,
                  " needs a --num_beams of as many; the settings are ",
                  settings_.Decoding().dump());
}

void SpeechTask::SetVocabulary(std::unique_ptr<Vocabulary> vocabulary) {
  vocabulary_ = std::move(vocabulary);
  TextRules& rules = settings_.text_rules;
  if (rules.lower || rules.upper) return;
  // A model that can write one letter case alone is trained and scored in that.
  std::vector<int> tokens(vocabulary_->size());
  std::iota(tokens.begin(), tokens.end(), 0);
  const std::string all = Composed(vocabulary_->Decode(tokens));
  const bool has_lower = TextRules{.upper = true, .simple_case = true}.Apply(all) != all;
  const bool has_upper = TextRules{.lower = true, .simple_case = true}.Apply(all) != all;
  rules.lower = has_lower && !has_upper;
  rules.upper = has_upper && !has_lower;
}

std::vector<LossTerm> SpeechTask::terms(Split) const {
  if (!has_decoder_) return {{.name = "ctc"}};
  return {{"ctc", settings_.ctc_weight}, {"attention", 1 - settings_.ctc_weight}};
}

std::vector<std::string> SpeechTask::metrics() const { return {"wer", "cer"}; }

absl::StatusOr<std::unique_ptr<Dataset>> SpeechTask::Open(const std::filesystem::path& path,
                                                          Split split, Slice slice) {
  SpeechCorpusOptions reading{
      .sources = options_.speech.sources,
      .text_rules = settings_.text_rules,
      .min_seconds = static_cast<double>(FrontEnd().min_samples) / kFeatureSampleRate,
      .skip_bad_records = options_.skip_bad_records,
      .slice = slice};
  CoveringTexts others(/*words=*/options_.speech.vocabulary.units == VocabularyUnits::kWord);
  if (!vocabulary_) {
    CHECK(split == Split::kTrain) << "a new vocabulary needs the training split first";
    reading.other_text = [&](const std::string& text) { others.Offer(text); };
  } else if (split == Split::kTrain && options_.skip_bad_records && !vocabulary_->has_pieces()) {
    reading.check_text = [&](const std::string& text) {
      if (CountUnknowns(*vocabulary_, text) == 0) return absl::OkStatus();
      return BadInput("the vocabulary lacks ", QuotedList(UnknownUnits(*vocabulary_, text)));
    };
  }
  ASSIGN_OR_RETURN(SpeechCorpus corpus, ReadSpeechCorpus(path, reading));
  if (!vocabulary_) {
    std::vector<std::string> texts = others.texts();
    std::ranges::transform(corpus.utterances, std::back_inserter(texts), &Utterance::text);
    RETURN_IF_ERROR(At(path.string(), BuildFor(corpus, texts)));
    // The vocabulary may have added a rule.
    for (Utterance& utterance : corpus.utterances)
      utterance.text = settings_.text_rules.Apply(utterance.text);
  }
  return MakeSpeechDataset(std::move(corpus), Model(), options_.speech, split,
                           slice.already_checked);
}

absl::StatusOr<std::unique_ptr<Dataset>> SpeechTask::OpenUnlabelled(
    std::span<const std::string> files) {
  const double min_seconds = static_cast<double>(FrontEnd().min_samples) / kFeatureSampleRate;
  ASSIGN_OR_RETURN(const SpeechCorpus recordings,
                   ListAudioFiles(files, min_seconds, options_.skip_bad_records));
  for (const Utterance& recording : recordings.utterances) {
    if (settings_.ctc_weight > 0 || recording.audio.seconds() <= options_.speech.window_seconds)
      continue;
    return BadInput(recording.id,
                    " is longer than --window_seconds, and a model that was trained "
                    "without CTC has no word times by which to join windows");
  }
  return MakeWindowedDataset(recordings, Model(), options_.speech);
}

std::vector<LossSum> SpeechTask::Losses(const SpeechBatch& batch, const EncodedSpeech& encoded,
                                        Dropout dropout, double smoothing) const {
  std::vector<LossSum> sums{
      CtcLoss(encoded.logits, encoded.frames, batch.targets, vocabulary_->blank())};
  if (!has_decoder_) return sums;
  const std::vector<std::vector<int>> targets = Ended(batch.targets);
  sums.push_back(LikelihoodLoss(decoder()->Logits(encoded.states, encoded.frames, targets, dropout),
                                targets, smoothing));
  if (settings_.attention_per_utterance) sums.back().count = std::ssize(targets);
  return sums;
}

std::vector<LossSum> SpeechTask::Loss(const Batch& batch, RandomKey key) {
  const auto& speech = dynamic_cast<const SpeechBatch&>(batch);
  std::vector<LossSum> sums =
      speech.targets.empty()
          ? std::vector<LossSum>(terms(Split::kTrain).size())
          : Losses(speech, Encode(speech, key), Dropout(options_.dropout, key.With("decoder")),
                   options_.label_smoothing);
  // All ranks have counted a lost clip before any read it, so it stays in the count and adds 0.
  for (size_t term = 0; term < sums.size() && !speech.lost.empty(); ++term) {
    sums[term].count += speech.lost_counts[term];
    if (!sums[term].sum.defined())
      sums[term].sum = at::zeros({}, module().parameters()[0].options());
  }
  return sums;
}

Predictions SpeechTask::Predict(const Batch& batch) {
  const auto& speech = dynamic_cast<const SpeechBatch&>(batch);
  Predictions predictions =
      speech.targets.empty()
          ? Predictions{.losses = std::vector<LossSum>(terms(Split::kEvaluation).size())}
          : PredictReadClips(speech);
  predictions.lost = speech.lost;
  for (const int64_t place : speech.lost) {
    predictions.texts.emplace(predictions.texts.begin() + place);
    predictions.details.insert(predictions.details.begin() + place, Json::object());
  }
  return predictions;
}

Predictions SpeechTask::PredictReadClips(const SpeechBatch& speech) const {
  const EncodedSpeech encoded = Encode(speech, std::nullopt);
  Predictions predictions{.losses = Losses(speech, encoded, Dropout(), /*smoothing=*/0)};
  const at::Tensor scores = LogProbabilities(encoded.logits).cpu();
  std::vector<FrameScores> clips;
  clips.reserve(encoded.frames.size());
  for (const int64_t frames : encoded.frames) {
    clips.push_back({ValuesOf(scores[std::ssize(clips)].slice(0, 0, frames)), scores.size(2),
                     vocabulary_->blank()});
  }
  const double frame_seconds = static_cast<double>(FrontEnd().frame_samples) / kFeatureSampleRate;
  const auto text_of = [&](const Hypothesis& hypothesis) {
    return settings_.text_rules.Apply(vocabulary_->Decode(hypothesis.tokens));
  };
  for (size_t clip = 0;
       const std::vector<Hypothesis>& best : Decode(settings_, clips, decoder(), encoded)) {
    const FrameScores& ctc = clips[clip++];
    predictions.texts.push_back(text_of(best[0]));
    Json& details = predictions.details.emplace_back(Json::object());
    for (int64_t i = 0; i < std::min(options_.speech.nbest, std::ssize(best)); ++i)
      details["nbest"].push_back(ToJson(best[i], text_of(best[i])));
    if (speech.is_of_windows && settings_.ctc_weight > 0) {
      details["words"] =
          TimeWords(*vocabulary_, best[0].tokens, CtcAlign(ctc, best[0].tokens), frame_seconds);
    }
  }
  return predictions;
}

}  // namespace lockstep
