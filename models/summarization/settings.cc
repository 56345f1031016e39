#include "models/summarization/settings.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"
#include "models/io/model_folder.h"

namespace lockstep {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr int64_t kMaxTokens = 16384;
constexpr const char* kPrefixPath = "/task_specific_params/summarization/prefix";

absl::Status Apply(const Json& json, SummarySettings& settings) {
  GenerationOptions& generation = settings.generation;
  if (HasField(json, "prefix")) {
    ASSIGN_OR_RETURN(settings.prefix, StringField(json, "prefix"));
    absl::StripAsciiWhitespace(&settings.prefix);
  }
  RETURN_IF_ERROR(
      UpdateIntegers(json, {
                               {"max_source_tokens", 2, kMaxTokens, settings.max_source_tokens},
                               {"max_target_tokens", 2, kMaxTokens, settings.max_target_tokens},
                               {"min_new_tokens", 0, kMaxTokens, generation.min_new_tokens},
                               {"max_new_tokens", 1, kMaxTokens, generation.max_new_tokens},
                               {"no_repeat_ngram_size", 0, 100, generation.no_repeat_ngram_size},
                               {"num_beams", 1, 100, generation.num_beams},
                           }));
  if (HasField(json, "length_penalty")) {
    ASSIGN_OR_RETURN(generation.length_penalty, NumberField(json, "length_penalty", -10, 10));
  }
  if (HasField(json, "early_stopping") && json["early_stopping"] == "never") {
    generation.stop = BeamStop::kUnlessBetterLater;
  } else if (HasField(json, "early_stopping")) {
    ASSIGN_OR_RETURN(const bool early, BooleanField(json, "early_stopping", false));
    generation.stop = early ? BeamStop::kAtOnce : BeamStop::kUnlessBetterNow;
  }
  return absl::OkStatus();
}

// Keys that are applied, that say nothing of the text, or that count only in sampling.
constexpr std::string_view kHarmlessKeys[] = {"min_length",
                                              "max_length",
                                              "min_new_tokens",
                                              "max_new_tokens",
                                              "no_repeat_ngram_size",
                                              "num_beams",
                                              "length_penalty",
                                              "early_stopping",
                                              "prefix",
                                              "max_source_tokens",
                                              "max_target_tokens",
                                              "bos_token_id",
                                              "pad_token_id",
                                              "transformers_version",
                                              "use_cache",
                                              "cache_implementation",
                                              "output_attentions",
                                              "output_hidden_states",
                                              "output_scores",
                                              "output_logits",
                                              "return_dict_in_generate",
                                              "temperature",
                                              "top_k",
                                              "top_p",
                                              "typical_p",
                                              "num_assistant_tokens",
                                              "num_assistant_tokens_schedule",
                                              "assistant_confidence_threshold",
                                              "assistant_lookbehind",
                                              "target_lookbehind"};

void WarnOfIgnoredKeys(const std::filesystem::path& path, const Json& json, const Json& config) {
  // With these values they change nothing. A config.json has no other settings of generation.
  const Json neutral = {
      {"do_sample", false},
      {"repetition_penalty", 1},
      {"encoder_repetition_penalty", 1},
      {"num_beam_groups", 1},
      {"diversity_penalty", 0},
      {"num_return_sequences", 1},
      {"encoder_no_repeat_ngram_size", 0},
      {"remove_invalid_values", false},
      {"renormalize_logits", false},
      {"epsilon_cutoff", 0},
      {"eta_cutoff", 0},
      {"bad_words_ids", nullptr},
      {"suppress_tokens", nullptr},
      {"begin_suppress_tokens", nullptr},
      {"forced_bos_token_id", nullptr},
      {"forced_eos_token_id", nullptr},
      {"forced_decoder_ids", nullptr},
      {"exponential_decay_length_penalty", nullptr},
      {"eos_token_id", config.value("eos_token_id", Json(1))},
      {"decoder_start_token_id", config.value("decoder_start_token_id", Json(0))}};
  for (const auto& [name, value] : json.items()) {
    const bool is_idle = neutral.contains(name)
                             ? value == neutral[name] || value == Json::array({neutral[name]})
                             : path.filename() == kConfigFile || name.starts_with('_') ||
                                   std::ranges::count(kHarmlessKeys, name) > 0;
    LOG_IF(WARNING, !is_idle && !value.empty())
        << path.string() << ": \"" << Printable(name)
        << "\" is not supported with this value, and is ignored";
  }
}

absl::Status ApplyGenerationConfig(const std::filesystem::path& path, const Json& config,
                                   SummarySettings& settings) {
  ASSIGN_OR_RETURN(Json json, ReadJsonObject(path));
  // The older names count the start token.
  for (const auto& [older, newer] :
       {std::pair{"min_length", "min_new_tokens"}, {"max_length", "max_new_tokens"}}) {
    if (!HasField(json, older) || HasField(json, newer)) continue;
    ASSIGN_OR_RETURN(const int64_t length,
                     At(path.string(), IntegerField(json, older, 0, kMaxTokens)));
    json[newer] = std::max<int64_t>(length - 1, 0);
  }
  WarnOfIgnoredKeys(path, json, config);
  return At(path.string(), Apply(json, settings));
}

absl::Status ApplyConfig(const Json& config, SummarySettings& settings) {
  if (const Json::json_pointer prefix(kPrefixPath); config.contains(prefix)) {
    RETURN_IF_ERROR(Apply({{"prefix", config[prefix]}}, settings));
  }
  if (!HasField(config, "lockstep")) return absl::OkStatus();
  RETURN_IF_ERROR(CheckFormatVersion(config["lockstep"], kFormatVersion));
  return Apply(config["lockstep"], settings);
}

}  // namespace

absl::StatusOr<SummarySettings> SummarySettings::Resolve(const ModelSource& source,
                                                         const Json& overrides) {
  SummarySettings settings;
  if (source.folder) {
    RETURN_IF_ERROR(
        At((*source.folder / kConfigFile).string(), ApplyConfig(source.config, settings)));
    // Older folders keep the decoding in config.json.
    const bool is_apart = Exists(*source.folder / kGenerationConfigFile);
    RETURN_IF_ERROR(
        ApplyGenerationConfig(*source.folder / (is_apart ? kGenerationConfigFile : kConfigFile),
                              source.config, settings));
  }
  RETURN_IF_ERROR(At("the flags", Apply(overrides, settings)));
  if (settings.generation.min_new_tokens > settings.generation.max_new_tokens) {
    return BadInput("--min_new_tokens, ", settings.generation.min_new_tokens,
                    ", is above --max_new_tokens, ", settings.generation.max_new_tokens);
  }
  return settings;
}

void SummarySettings::AddTo(Json& config) const {
  for (const char* moved :
       {"prefix", "min_length", "max_length", "min_new_tokens", "max_new_tokens", "num_beams",
        "no_repeat_ngram_size", "length_penalty", "early_stopping"}) {
    config.erase(moved);
  }
  config["task_specific_params"] = {
      {"summarization", {{"prefix", prefix.empty() ? "" : prefix + " "}}}};
  config["lockstep"] = {{"format_version", kFormatVersion},
                        {"max_source_tokens", max_source_tokens},
                        {"max_target_tokens", max_target_tokens}};
}

Json SummarySettings::Decoding() const {
  Json json = {{"min_new_tokens", generation.min_new_tokens},
               {"max_new_tokens", generation.max_new_tokens},
               {"no_repeat_ngram_size", generation.no_repeat_ngram_size},
               {"num_beams", generation.num_beams}};
  // transformers will not save these beside one beam.
  if (generation.num_beams > 1) {
    json.update({{"length_penalty", generation.length_penalty},
                 {"early_stopping", generation.stop == BeamStop::kUnlessBetterLater
                                        ? Json("never")
                                        : Json(generation.stop == BeamStop::kAtOnce)}});
  }
  return json;
}

Json SummarySettings::GenerationConfig() const {
  Json json = {{"decoder_start_token_id", generation.start_token},
               {"pad_token_id", generation.start_token},
               {"eos_token_id", generation.end_token}};
  json.update(Decoding());
  return json;
}

}  // namespace lockstep
