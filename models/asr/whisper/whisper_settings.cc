#include "models/asr/whisper/whisper_settings.h"

#include "base/text/text.h"
#include "data/tokenizers/pretrained.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* kGenerationFile = "generation_config.json";
constexpr const char* kDetect = "detect";

absl::StatusOr<std::string> ParseLanguage(const std::string& name) {
  return name == kDetect ? "" : name;
}

BoundField TokenList(std::vector<int64_t>& tokens, int64_t vocab_size) {
  return {tokens, [&tokens, vocab_size](std::string_view label, const Json& given) {
            if (!given.is_array()) return BadInput(label, " must be a list of tokens");
            for (const Json& token : given)
              RETURN_IF_ERROR(CheckNumber(label, token, true, 0, vocab_size - 1));
            given.get_to(tokens);
            return absl::OkStatus();
          }};
}

// Some distilled models list the heads of their teacher. Without a list that fits, all heads of the
// later half of the blocks serve, as in OpenAI's code.
std::vector<std::array<int64_t, 2>> AlignmentHeads(const Json& listed, int64_t blocks,
                                                   int64_t heads) {
  std::vector<std::array<int64_t, 2>> all;
  std::vector<std::array<int64_t, 2>> chosen;
  for (int64_t i = 0; i < blocks * heads; ++i) {
    all.push_back({i / heads, i % heads});
    if (std::count(listed.begin(), listed.end(), Json(all.back())) > 0)
      chosen.push_back(all.back());
  }
  if (!chosen.empty() && chosen.size() == listed.size()) return chosen;
  return {all.begin() + blocks / 2 * heads, all.end()};
}

absl::Status ReadSizes(const Json& config, WhisperSizes& sizes) {
  return SetFromKeys({{"num_mel_bins", InRange(sizes.mel_bins, 1, 512)},
                      {"max_source_positions", InRange(sizes.frames, 50, 15000)},
                      {"max_target_positions", InRange(sizes.max_tokens, 16, 16384)},
                      {"vocab_size", InRange(sizes.vocab_size, 1, kMaxTokenId + 1)}},
                     config);
}

absl::Status ReadTokens(const fs::path& folder, const Json& generation, WhisperSettings& settings) {
  ASSIGN_OR_RETURN(settings.tokenizer, LoadTokenizer(folder));
  ASSIGN_OR_RETURN(settings.side_files, MissingTokenizerJson(folder));
  ASSIGN_OR_RETURN(FileContents more, ReadFiles(folder, std::array{"normalizer.json"}));
  settings.side_files.merge(more);
  const WhisperSizes& sizes = settings.sizes;
  // The models for English alone have one token fewer than the first multilingual ones.
  const bool is_multilingual =
      generation.value("is_multilingual", Json(sizes.vocab_size != 51864)) != false;
  ASSIGN_OR_RETURN(
      settings.tokens,
      At(folder.string(), SpecialTokens::Find(*settings.tokenizer, sizes.frames, is_multilingual)));
  int needed = std::max(settings.tokenizer->size(), settings.tokens.last_timestamp + 1);
  for (const int token :
       {settings.tokens.previous, settings.tokens.transcribe, settings.tokens.translate})
    needed = std::max(needed, token + 1);
  if (needed <= sizes.vocab_size) return absl::OkStatus();
  return BadInput(folder.string(), ": the tokenizer and the timestamps have ", needed,
                  " tokens, but \"vocab_size\" is ", sizes.vocab_size);
}

absl::Status ReadGeneration(const Json& generation, WhisperSettings& settings) {
  const int64_t vocab_size = settings.sizes.vocab_size;
  RETURN_IF_ERROR(
      SetFromKeys({{"suppress_tokens", TokenList(settings.suppressed, vocab_size)},
                   {"begin_suppress_tokens", TokenList(settings.suppressed_first, vocab_size)},
                   {"max_initial_timestamp_index", InRange(settings.max_first_timestamp, 0, 1e6)}},
                  generation));
  RETURN_IF_ERROR(SetFromKeys(settings.Settings().settings, generation));
  // transformers also takes the name of the language's token.
  if (IsControlToken(settings.language))
    settings.language = settings.language.substr(2, settings.language.size() - 4);
  return absl::OkStatus();
}

absl::Status ReadPrompt(WhisperSettings& settings) {
  const std::string& text = settings.options.prompt;
  if (!IsUtf8(text)) return BadInput("--prompt is not UTF-8");
  if (IsBlank(text)) return absl::OkStatus();
  settings.prompt = settings.Encode(SingleSpaced(text));
  settings.prompt.insert(settings.prompt.begin(), settings.tokens.previous);
  const int64_t limit = settings.sizes.max_tokens / 2;
  if (std::ssize(settings.prompt) <= limit) return absl::OkStatus();
  return BadInput("--prompt has ", settings.prompt.size() - 1, " tokens, and may have ", limit - 1);
}

}  // namespace

SettingGroups WhisperOptions::Settings() {
  SettingGroups groups = speech.SettingsOfAudio();
  groups.push_back(masks.Settings());
  groups.push_back(
      {"Whisper",
       {{"join_clips", join_clips,
         "Train on windows of several clips with timestamps. Otherwise each clip is padded to 30 "
         "s.",
         Setting::kTrain},
        {"fallback", fallback,
         "Sample a window's text again if it loops or is unlikely, and drop it if there is no "
         "speech."},
        {"prompt", prompt, kPromptHelp}}});
  return groups;
}

SettingGroup WhisperSettings::Settings() {
  return {
      kStoredSettingsTitle,
      {NormalizeTextSetting(text_rules),
       ScoreNormalizationSetting(score_rules),
       NumBeamsSetting(num_beams),
       {"language", ParsedBy(language, language.empty() ? kDetect : language, ParseLanguage),
        "Whisper's spoken language, such as ru or Russian. Unless stored, detect: each record's "
        "\"language\", or else the one that the model hears."},
       {"task", OneOf(translates, {{"transcribe", false}, {"translate", true}}),
        "Whisper's task: transcribe, unless stored, or translate into English."},
       {"timestamps", timestamps,
        "Whether Whisper follows its timestamps through a long recording: true, unless stored, or "
        "false for overlapping windows.",
        Setting::kEvaluate | Setting::kPredict}},
      Setting::kStored};
}

absl::StatusOr<WhisperSettings> WhisperSettings::Resolve(const ModelSource& source,
                                                         const Json& stored, const Json& flags) {
  const fs::path& folder = source.folder.value();
  WhisperSettings settings;
  int64_t blocks = 4;
  int64_t heads = 6;
  RETURN_IF_ERROR(At(source.ConfigPath(), ReadSizes(source.config, settings.sizes)));
  RETURN_IF_ERROR(
      At(source.ConfigPath(), SetFromKeys({{"decoder_layers", InRange(blocks, 1, 128)},
                                           {"decoder_attention_heads", InRange(heads, 1, 256)}},
                                          source.config)));
  // Older folders keep the decoding in config.json.
  const std::string path =
      Exists(folder / kGenerationFile) ? (folder / kGenerationFile).string() : source.ConfigPath();
  ASSIGN_OR_RETURN(const Json generation, ReadJsonObject(path));
  RETURN_IF_ERROR(ReadTokens(folder, generation, settings));
  RETURN_IF_ERROR(At(path, ReadGeneration(generation, settings)));
  settings.alignment_heads =
      AlignmentHeads(generation.value("alignment_heads", Json()), blocks, heads);
  RETURN_IF_ERROR(At(source.ConfigPath(), SetFromKeys(settings.Settings().settings, stored)));
  RETURN_IF_ERROR(SetFromFlags({settings.Settings()}, flags));
  RETURN_IF_ERROR(SetFromFlags(settings.options.Settings(), flags));
  if (settings.tokens.languages.empty()) {
    if (settings.translates)
      return BadInput("this model knows English alone, so it cannot translate");
    if (settings.language.empty()) settings.language = "en";
  }
  if (!settings.language.empty()) {
    ASSIGN_OR_RETURN(settings.language, At(flags.contains("language") ? "--language" : path,
                                           settings.tokens.LanguageCode(settings.language)));
  }
  RETURN_IF_ERROR(ReadPrompt(settings));
  return settings;
}

Json WhisperSettings::Decoding() const {
  Json json = ValuesOf(WhisperSettings(*this).Settings().settings);
  for (const char* key : {"normalize_text", "score_normalization"}) json.erase(key);
  json["fallback"] = options.fallback;
  if (!prompt.empty()) json["prompt"] = options.prompt;
  return json;
}

absl::Status WhisperSettings::Save(const fs::path& folder, Json& config, Json& stored) const {
  Json generation = {{"decoder_start_token_id", tokens.start},
                     {"bos_token_id", tokens.end},
                     {"eos_token_id", tokens.end},
                     {"pad_token_id", tokens.end},
                     {"prev_sot_token_id", tokens.previous},
                     {"no_timestamps_token_id", tokens.no_timestamps},
                     {"is_multilingual", !tokens.languages.empty()},
                     {"max_length", sizes.max_tokens},
                     {"num_beams", num_beams},
                     {"max_initial_timestamp_index", max_first_timestamp},
                     {"suppress_tokens", suppressed},
                     {"begin_suppress_tokens", suppressed_first},
                     {"alignment_heads", alignment_heads}};
  if (!tokens.languages.empty()) {
    if (!language.empty()) generation["language"] = language;
    generation["task"] = Decoding()["task"];
    generation["task_to_id"] = {{"transcribe", tokens.transcribe}, {"translate", tokens.translate}};
    for (const auto& [code, token] : tokens.languages)
      generation["lang_to_id"][absl::StrCat("<|", code, "|>")] = token;
  }
  // Left in config.json, the forced tokens would make transformers decode English.
  for (const char* key : {"forced_decoder_ids", "max_length", "num_beams"}) config.erase(key);
  config["suppress_tokens"] = config["begin_suppress_tokens"] = nullptr;
  stored.update({{"normalize_text", text_rules.Names()}, {"timestamps", timestamps}});
  if (score_rules) stored["score_normalization"] = score_rules->Names();
  RETURN_IF_ERROR(WriteJson(folder / kGenerationFile, generation));
  RETURN_IF_ERROR(WriteJson(folder / "preprocessor_config.json",
                            {{"feature_extractor_type", "WhisperFeatureExtractor"},
                             {"processor_class", "WhisperProcessor"},
                             {"feature_size", sizes.mel_bins},
                             {"sampling_rate", kFeatureSampleRate},
                             {"hop_length", kFrameShift},
                             {"n_fft", kFrameLength},
                             {"chunk_length", sizes.samples() / kFeatureSampleRate}}));
  RETURN_IF_ERROR(WriteFiles(folder, side_files));
  return tokenizer->Save(folder);
}

Tokens WhisperSettings::Encode(std::string_view text) const {
  return tokenizer->Encode(
      absl::StrCat(text.empty() || IsWrittenWithoutSpaces(text) ? "" : " ", text));
}

}  // namespace lockstep
