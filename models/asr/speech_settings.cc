#include "models/asr/speech_settings.h"

#include <algorithm>

#include "base/text/choice.h"

namespace lockstep {
namespace {

const std::initializer_list<std::pair<std::string_view, Search>> kSearches = {
    {"ctc_greedy", Search::kCtcGreedy},
    {"ctc_prefix_beam", Search::kCtcPrefixBeam},
    {"attention", Search::kAttention},
    {"attention_rescoring", Search::kAttentionRescoring}};

std::string_view NameOf(Search search) {
  return std::ranges::find(kSearches, search, [](const auto& entry) { return entry.second; })
      ->first;
}

absl::Status UpdateWeights(const Json& json, SpeechSettings& settings) {
  if (HasField(json, "ctc_weight")) {
    ASSIGN_OR_RETURN(settings.ctc_weight, NumberField(json, "ctc_weight", 0, 1));
    // By default, a part that is not trained does not decode.
    if (settings.ctc_weight == 1) settings.search = Search::kCtcGreedy;
    if (settings.ctc_weight == 0) {
      settings.search = Search::kAttention;
      settings.decoding_ctc_weight = 0;
    }
  }
  if (HasField(json, "decoding_ctc_weight")) {
    ASSIGN_OR_RETURN(settings.decoding_ctc_weight, NumberField(json, "decoding_ctc_weight", 0, 1));
  }
  if (HasField(json, "attention_loss_per")) {
    ASSIGN_OR_RETURN(const std::string name, StringField(json, "attention_loss_per"));
    ASSIGN_OR_RETURN(
        settings.attention_per_utterance,
        ParseChoice<bool>("attention_loss_per", name, {{"token", false}, {"utterance", true}}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SpeechSettings::Update(const Json& json, bool has_decoder) {
  RETURN_IF_ERROR(UpdateWeights(json, *this));
  if (HasField(json, "normalize_text")) {
    ASSIGN_OR_RETURN(const std::string names, StringField(json, "normalize_text"));
    ASSIGN_OR_RETURN(text_rules, At("normalize_text", TextRules::Parse(names)));
  }
  if (HasField(json, "num_beams")) {
    ASSIGN_OR_RETURN(num_beams, IntegerField(json, "num_beams", 1, 100));
    if (num_beams > 1 && search == Search::kCtcGreedy) search = Search::kCtcPrefixBeam;
  }
  if (HasField(json, "decoder")) {
    ASSIGN_OR_RETURN(const std::string name, StringField(json, "decoder"));
    ASSIGN_OR_RETURN(search, ParseChoice("decoder", name, kSearches));
  }
  const bool attends = search == Search::kAttention || search == Search::kAttentionRescoring ||
                       (HasField(json, "ctc_weight") && ctc_weight < 1);
  if (has_decoder || !attends) return absl::OkStatus();
  return BadInput(
      "this model has no attention decoder, so it takes a ctc_weight of 1, and the decoders "
      "ctc_greedy and ctc_prefix_beam. The conformer-joint presets have one");
}

Json SpeechSettings::ToJson(bool has_decoder) const {
  Json json = {{"normalize_text", text_rules.Names()},
               {"decoder", NameOf(search)},
               {"num_beams", num_beams}};
  if (has_decoder) {
    json.update({{"ctc_weight", ctc_weight},
                 {"attention_loss_per", attention_per_utterance ? "utterance" : "token"},
                 {"decoding_ctc_weight", decoding_ctc_weight}});
  }
  return json;
}

Json SpeechSettings::Decoding() const {
  Json json = {{"decoder", NameOf(search)}};
  if (search == Search::kCtcGreedy) return json;
  json["num_beams"] = num_beams;
  if (search != Search::kCtcPrefixBeam) json["decoding_ctc_weight"] = decoding_ctc_weight;
  return json;
}

}  // namespace lockstep
