#include "models/asr/speech_settings.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "base/machine.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

absl::StatusOr<std::vector<double>> ParseSpeeds(std::string_view text) {
  std::vector<double> speeds;
  for (const std::string_view part : absl::StrSplit(text, ',')) {
    double& speed = speeds.emplace_back();
    if (!absl::SimpleAtod(part, &speed) || !(speed >= 0.5 && speed <= 2))
      return BadInput("expected numbers from 0.5 to 2 with commas between them, found ",
                      Quoted(text));
  }
  return speeds;
}

}  // namespace

Setting NormalizeTextSetting(TextRules& rules) {
  return {"normalize_text", ParsedBy(rules, rules.Names(), TextRules::Parse),
          "For transcripts and a recognizer's outputs: none, or some of whisper_english, "
          "whisper_basic, nfkc, lower, upper, "
          "lower_turkish, upper_turkish, no_punctuation and cjk, with commas between them."};
}

Setting ScoreNormalizationSetting(std::optional<TextRules>& rules) {
  return {"score_normalization",
          ParsedBy(rules, rules.value_or(TextRules()).Names(), TextRules::Parse),
          "Further such rules, for WER and CER alone. Unless stored, none; for Whisper without "
          "--normalize_text, whisper_basic,cjk.",
          Setting::kTrain | Setting::kEvaluate};
}

SettingGroup SpeechSettings::Settings() {
  using enum Search;
  return {kStoredSettingsTitle,
          {NormalizeTextSetting(text_rules),
           ScoreNormalizationSetting(score_rules),
           {"decoder",
            OneOf(search, {{"ctc_greedy", kCtcGreedy},
                           {"ctc_prefix_beam", kCtcPrefixBeam},
                           {"attention", kAttention},
                           {"attention_rescoring", kAttentionRescoring}}),
            "A recognizer's search: ctc_greedy, ctc_prefix_beam, attention or attention_rescoring. "
            "Unless stored, the last if the model has an attention decoder, and else the first. "
            "--num_beams sets the width."},
           NumBeamsSetting(num_beams),
           {"ctc_weight", InRange(ctc_weight, 0, 1),
            "CTC's share of the loss beside an attention decoder's. 0.3 unless stored.",
            Setting::kTrain},
           {"attention_loss_per",
            OneOf(attention_per_utterance, {{"token", false}, {"utterance", true}}),
            "What divides an attention decoder's loss: token, or utterance as in WeNet and ESPnet. "
            "token unless stored.",
            Setting::kTrain},
           {"decoding_ctc_weight", InRange(decoding_ctc_weight, 0, 1),
            "CTC's share of a score in the two decoders with attention. 0.3 unless stored."}},
          Setting::kStored};
}

absl::Status SpeechSettings::Settle(const Json& given) {
  const bool is_weighed = HasField(given, "ctc_weight");
  // By default, a part that is not trained does not decode.
  if (is_weighed && ctc_weight == 0 && !HasField(given, "decoding_ctc_weight"))
    decoding_ctc_weight = 0;
  if (!HasField(given, "decoder")) {
    if (is_weighed && ctc_weight == 0) search = Search::kAttention;
    if (is_weighed && ctc_weight == 1) search = Search::kCtcGreedy;
    if (HasField(given, "num_beams") && num_beams > 1 && search == Search::kCtcGreedy)
      search = Search::kCtcPrefixBeam;
  }
  const bool attends = search == Search::kAttention || search == Search::kAttentionRescoring ||
                       (is_weighed && ctc_weight < 1);
  if (has_decoder || !attends) return absl::OkStatus();
  return BadInput(
      "this model has no attention decoder, so it takes a ctc_weight of 1, and the decoders "
      "ctc_greedy and ctc_prefix_beam. The conformer-joint presets have one");
}

Json SpeechSettings::ToJson() const {
  Json json = ValuesOf(SpeechSettings(*this).Settings().settings);
  if (!score_rules) json.erase("score_normalization");
  if (has_decoder) return json;
  for (const char* key : {"ctc_weight", "attention_loss_per", "decoding_ctc_weight"})
    json.erase(key);
  return json;
}

Json SpeechSettings::Decoding() const {
  Json json = {{"decoder", ToJson()["decoder"]}};
  if (search == Search::kCtcGreedy) return json;
  json["num_beams"] = num_beams;
  if (search != Search::kCtcPrefixBeam) json["decoding_ctc_weight"] = decoding_ctc_weight;
  return json;
}

SettingGroups SpeechOptions::SettingsOfAudio() {
  return {sources.fields.Settings(),
          sources.Settings(),
          {"Speech",
           {{"micro_batch_seconds", InRange(micro_batch_seconds, 0.1, 36000),
             "Seconds of padded audio in a micro-batch.", Setting::kTrain},
            {"eval_batch_seconds", InRange(eval_batch_seconds, 0.1, 36000),
             "Seconds of padded audio that are decoded together. A GPU is faster with more, such "
             "as 300. It may change the last bits of the loss, and on a GPU those of an output."},
            {"speeds", ParsedBy(speeds, "0.9,1,1.1", ParseSpeeds),
             "Speed perturbation: each use of a clip draws one of these. 1 turns it off.",
             Setting::kTrain}}}};
}

SettingGroups SpeechOptions::Settings() {
  using enum VocabularyUnits;
  SettingGroups groups = SettingsOfAudio();
  groups.push_back(
      {"Speech by CTC",
       {{"vocabulary",
         OneOf(vocabulary.units, {{"char", kChar}, {"unigram", kUnigram}, {"word", kWord}}),
         "A new vocabulary's units: char, or SentencePiece's unigram or word.", Setting::kTrain},
        {"vocabulary_size", InRange(vocabulary.size, 3, 1e6),
         "The most units of a SentencePiece vocabulary.", Setting::kTrain},
        {"nbest", InRange(nbest, 0, 100),
         "List so many hypotheses for each clip, with their scores. `predict` needs --json, "
         "and a recording that fits one window.",
         Setting::kEvaluate | Setting::kPredict},
        {"window_seconds", InRange(window_seconds, 1, 300),
         "A longer recording is transcribed in overlapping windows of this length.",
         Setting::kPredict}}});
  return groups;
}

SpeechCorpusOptions SpeechOptions::Reading(const TaskOptions& task) const {
  SpeechCorpusOptions reading{.sources = sources, .skip_bad_records = task.skip_bad_records};
  reading.sources.header_cache = CacheFolder("audio_headers");
  reading.sources.command_timeout = task.command_timeout;
  return reading;
}

}  // namespace lockstep
