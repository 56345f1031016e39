#include "models/summarization/summary_settings.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"
#include "models/io/model_folder.h"

namespace lockstep {
namespace {

constexpr int64_t kMaxTokens = 16384;
constexpr std::array kForcedKeys = {"forced_bos_token_id", "forced_eos_token_id"};
constexpr const char* kPrefixPath = "/task_specific_params/summarization/prefix";

// These keys say nothing of the text, or count only in sampling.
constexpr std::string_view kHarmlessKeys =
    "bos_token_id pad_token_id transformers_version use_cache cache_implementation "
    "output_attentions output_hidden_states output_scores output_logits return_dict_in_generate "
    "temperature top_k top_p typical_p num_assistant_tokens num_assistant_tokens_schedule "
    "assistant_confidence_threshold assistant_lookbehind target_lookbehind";

void WarnOfIgnoredKeys(const std::filesystem::path& path, const Json& json,
                       const SummarizerTraits& traits) {
  // With these values they change nothing. A config.json has no other settings of generation.
  const Json neutral = {{"do_sample", false},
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
                        {"eos_token_id", traits.end_token},
                        {"decoder_start_token_id", traits.start_token}};
  for (const auto& [name, value] : json.items()) {
    const bool is_idle = neutral.contains(name)
                             ? value == neutral[name] || value == Json::array({neutral[name]})
                             : path.filename() == kConfigFile || name.starts_with('_') ||
                                   std::ranges::count(Words(kHarmlessKeys), name) > 0;
    LOG_IF(WARNING, !is_idle && !value.empty())
        << path.string() << ": \"" << Printable(name)
        << "\" is not supported with this value, and is ignored";
  }
}

// A language model may have several tokens that end its text.
absl::Status TakeEndTokens(Json& json, SummarySettings& settings) {
  const Json& listed = json["eos_token_id"];
  for (const Json& token : listed) {
    RETURN_IF_ERROR(
        CheckNumber("\"eos_token_id\"", token, true, 0, settings.traits.vocab_size - 1));
    settings.generation.other_end_tokens.push_back(token);
  }
  json.erase("eos_token_id");
  return absl::OkStatus();
}

absl::Status ApplyGenerationConfig(const std::filesystem::path& path, SummarySettings& settings) {
  ASSIGN_OR_RETURN(Json json, ReadJsonObject(path));
  if (settings.traits.is_decoder_only)
    RETURN_IF_ERROR(At(path.string(), TakeEndTokens(json, settings)));
  // The older names count the start token, and for a decoder-only model the whole prompt.
  for (const auto& [older, newer] :
       {std::pair{"min_length", "min_new_tokens"}, {"max_length", "max_new_tokens"}}) {
    if (HasField(json, older) && !HasField(json, newer) && !settings.traits.is_decoder_only) {
      ASSIGN_OR_RETURN(const int64_t length,
                       At(path.string(), IntegerField(json, older, 0, kMaxTokens)));
      json[newer] = std::max<int64_t>(length - 1, 0);
    }
    json.erase(older);
  }
  Json applied = Json::object();
  const std::vector<Setting> known = settings.Settings().settings;
  for (const Setting& setting : known) {
    // Lockstep forces one token, and warns of a list of them.
    if (!json.contains(setting.name) || json[setting.name].is_array()) continue;
    applied[setting.name] = json[setting.name];
    json.erase(setting.name);
  }
  RETURN_IF_ERROR(At(path.string(), SetFromKeys(known, applied)));
  WarnOfIgnoredKeys(path, json, settings.traits);
  return absl::OkStatus();
}

absl::Status ApplyFolder(const ModelSource& source, SummarySettings& settings) {
  ASSIGN_OR_RETURN(Json stored, StoredSettings(source));
  if (const Json::json_pointer prefix(kPrefixPath);
      source.config.contains(prefix) && !HasField(stored, "prefix"))
    stored["prefix"] = source.config[prefix];
  RETURN_IF_ERROR(At(source.ConfigPath(), SetFromKeys(settings.Settings().settings, stored)));
  // Older folders keep the decoding in config.json.
  const bool is_apart = Exists(*source.folder / kGenerationConfigFile);
  return ApplyGenerationConfig(*source.folder / (is_apart ? kGenerationConfigFile : kConfigFile),
                               settings);
}

// A stored or default length gives way to the network's positions, and a flag must fit them.
absl::Status FitToPositions(SummarySettings& settings, const Json& flags) {
  const int64_t positions = settings.traits.max_positions;
  for (const auto& [name, length] : {std::pair{"max_source_tokens", &settings.max_source_tokens},
                                     {"max_target_tokens", &settings.max_target_tokens},
                                     {"max_new_tokens", &settings.generation.max_new_tokens}}) {
    if (positions == 0 || *length <= positions) continue;
    if (flags.contains(name))
      return BadInput("--", name, " is ", *length, ", but this model has only ", positions,
                      " positions");
    *length = positions;
  }
  return absl::OkStatus();
}

}  // namespace

SettingGroup SummarySettings::Settings() {
  using enum BeamStop;
  return {
      "Text and decoding (auto: as the model has stored it)",
      {{"prefix", prefix, "Goes before each document."},
       {"max_source_tokens", InRange(max_source_tokens, 2, kMaxTokens),
        "Longer documents are cut, and counted. Unless stored, 512, all of BART's positions, or "
        "up to 2048 for a decoder-only model."},
       {"max_target_tokens", InRange(max_target_tokens, 2, kMaxTokens),
        "Longer summaries are cut in the loss alone, and counted. 128 unless stored."},
       {"min_new_tokens", InRange(generation.min_new_tokens, 0, kMaxTokens),
        "A generated summary cannot end sooner. 0 unless stored."},
       {"max_new_tokens", InRange(generation.max_new_tokens, 1, kMaxTokens),
        "A generated summary is cut here. 128 unless stored."},
       {"no_repeat_ngram_size", InRange(generation.no_repeat_ngram_size, 0, 100),
        "No run of so many tokens comes twice in a summary. 0 (no limit) unless stored."},
       NumBeamsSetting(generation.num_beams),
       {"length_penalty", InRange(generation.length_penalty, -10, 10),
        "A summary's beams compete by log-probability over length to this power. 1 unless stored."},
       {"early_stopping",
        OneOf(generation.stop,
              {{false, kUnlessBetterNow}, {true, kAtOnce}, {"never", kUnlessBetterLater}})},
       {kForcedKeys[0], InRange(generation.forced_first_token, 0, traits.vocab_size - 1)},
       {kForcedKeys[1], InRange(generation.forced_last_token, 0, traits.vocab_size - 1)}},
      Setting::kStored};
}

SettingGroups SummaryOptions::Settings() {
  return {fields.Settings(),
          {"Summaries",
           {{"micro_batch_tokens", InRange(micro_batch_tokens, 1, 1e9),
             "Padded tokens of documents and summaries in a micro-batch.", Setting::kTrain},
            {"eval_batch_tokens", InRange(eval_batch_tokens, 1, 1e9),
             "Padded tokens that are decoded together. A GPU is faster with more, such as 65536. "
             "It may change the last bits of the loss, and on a GPU those of an output."},
            {"each_line", each_line,
             "Each line of a text file is a document, where the default is the whole file.",
             Setting::kPredict},
            {"sample", sample, "Draw each summary at random, in place of the likeliest.",
             Setting::kPredict},
            {"seed", InRange(seed, 0, UINT64_MAX), "Decides the samples.", Setting::kPredict},
            {"temperature", InRange(temperature, 0.01, 100),
             "Below 1, samples stay closer to the likeliest summary.", Setting::kPredict}}}};
}

absl::StatusOr<SummarySettings> SummarySettings::Resolve(const ModelSource& source,
                                                         const SummarizerTraits& traits,
                                                         const Json& flags) {
  SummarySettings settings{
      .generation = {.start_token = traits.start_token, .end_token = traits.end_token},
      .traits = traits};
  if (traits.max_positions > 0) settings.max_source_tokens = traits.max_positions;
  if (traits.is_decoder_only) {
    settings.max_source_tokens = std::min<int64_t>(2048, traits.max_positions / 2);
    ASSIGN_OR_RETURN(const Json stored, StoredSettings(source));
    ASSIGN_OR_RETURN(settings.prompt, Prompt::Resolve(source.folder.value(), stored, flags));
  }
  if (source.folder) RETURN_IF_ERROR(ApplyFolder(source, settings));
  RETURN_IF_ERROR(SetFromFlags({settings.Settings()}, flags));
  absl::StripAsciiWhitespace(&settings.prefix);
  RETURN_IF_ERROR(FitToPositions(settings, flags));
  if (settings.generation.min_new_tokens > settings.generation.max_new_tokens) {
    return BadInput("--min_new_tokens, ", settings.generation.min_new_tokens,
                    ", is above --max_new_tokens, ", settings.generation.max_new_tokens);
  }
  return settings;
}

absl::Status SummarySettings::Adopt(const Tokenizer& tokenizer) {
  int largest = tokenizer.size() - 1;
  if (prompt) {
    ASSIGN_OR_RETURN(traits.end_token, prompt->EndToken(tokenizer));
    std::erase(generation.other_end_tokens, generation.end_token = traits.end_token);
    const Frame frame = prompt->FrameFor(tokenizer);
    for (const Tokens& tokens : {frame.opening, frame.closing, Tokens(1, traits.end_token)}) {
      for (const int token : tokens) largest = std::max(largest, token);
    }
  }
  const bool ends_alike =
      prompt || tokenizer.end() == traits.end_token || tokenizer.end() == kNoToken;
  if (largest < traits.vocab_size && ends_alike) return absl::OkStatus();
  return BadInput("the tokenizer has ", largest + 1, " pieces and ends with ",
                  prompt ? traits.end_token : tokenizer.end(), ", but the model has ",
                  traits.vocab_size, " and ends with ", traits.end_token);
}

Frame SummarySettings::SourceFrame(const Tokenizer& tokenizer) const {
  Frame frame = prompt ? prompt->FrameFor(tokenizer) : TargetFrame();
  absl::StrAppend(&frame.before, prefix, prefix.empty() ? "" : " ");
  return frame;
}

Frame SummarySettings::TargetFrame() const {
  return {.opening = Tokens(traits.first_token == kNoToken ? 0 : 1, traits.first_token),
          .closing = Tokens(1, traits.end_token)};
}

void SummarySettings::AddTo(Json& config) const {
  for (const Setting& moved : SummarySettings().Settings().settings) config.erase(moved.name);
  for (const char* older : {"min_length", "max_length"}) config.erase(older);
  config["task_specific_params"] = {
      {"summarization", {{"prefix", prefix.empty() ? "" : prefix + " "}}}};
  config[kSettingsKey] = {{"format_version", kFolderFormatVersion},
                          {"max_source_tokens", max_source_tokens},
                          {"max_target_tokens", max_target_tokens}};
  if (prompt)
    config[kSettingsKey].update(
        {{"prompt", prompt->instruction}, {"chat_format", prompt->chat_format}});
}

Json SummarySettings::Decoding() const {
  Json json = ValuesOf(SummarySettings(*this).Settings().settings);
  for (const char* reading : {"prefix", "max_source_tokens", "max_target_tokens"})
    json.erase(reading);
  for (const char* key : kForcedKeys) {
    if (json[key] == kNoToken) json.erase(key);
  }
  // transformers will not save these beside one beam.
  if (generation.num_beams == 1) {
    json.erase("length_penalty");
    json.erase("early_stopping");
  }
  return json;
}

Json SummarySettings::GenerationConfig() const {
  Json json = {{"decoder_start_token_id", generation.start_token},
               {"pad_token_id", traits.pad_token},
               {"eos_token_id", generation.end_token}};
  if (prompt) {
    Tokens ends = generation.other_end_tokens;
    ends.insert(ends.begin(), generation.end_token);
    json = {{"pad_token_id", generation.end_token}, {"eos_token_id", ends}};
  }
  json.update(Decoding());
  return json;
}

}  // namespace lockstep
