// The settings and tokenizers of model folders, and flagfiles.

#include <gflags/gflags.h>

#include "base/program/command_line.h"
#include "data/tokenizers/pretrained.h"
#include "models/asr/conformer/conformer.h"
#include "models/asr/speech_settings.h"
#include "models/asr/wav2vec2/wav2vec2_config.h"
#include "models/asr/wav2vec2/wav2vec2_vocabulary.h"
#include "models/io/model_folder.h"
#include "models/summarization/bart/bart_config.h"
#include "models/summarization/summary_settings.h"
#include "models/summarization/t5/t5_config.h"
#include "tools/fuzz/fuzzer.h"

DEFINE_string(text, "", "For flagfiles to set.");
DEFINE_double(number, 0, "Likewise.");
DEFINE_bool(choice, false, "Likewise.");

namespace lockstep {
namespace {

void Use(const TokenizerOr& tokenizer) {
  if (tokenizer.ok()) (*tokenizer)->Decode((*tokenizer)->Encode("A b|<unk> 天"));
}

}  // namespace

void Fuzz(const std::filesystem::path& folder, std::span<const std::filesystem::path> files) {
  FLAGS_minloglevel = google::GLOG_ERROR;
  if (files[0].extension() == ".flags") SetFlags({"--flagfile", files[0]}).IgnoreError();
  Use(LoadVocabulary(folder));
  Use(LoadWav2Vec2Vocabulary(folder, /*size=*/30, /*blank=*/29));
  Use(LoadTokenizer(folder));
  const absl::StatusOr<Json> config = ReadJsonObject(folder / kConfigFile);
  if (!config.ok()) return;
  ConformerConfig::FromJson(*config).IgnoreError();
  SetFromKeys(SpeechSettings().Settings().settings, *config).IgnoreError();
  if (const absl::StatusOr<Wav2Vec2Config> shape = Wav2Vec2Config::FromJson(*config); shape.ok())
    CHECK_EQ(shape->Frames(shape->MinSamples() + shape->FrameSamples()), 2);
  BartConfig::FromJson(*config).IgnoreError();
  T5Config::FromJson(*config).IgnoreError();
  SummarySettings::Resolve({*config, folder}, {.vocab_size = 96}, Json::object()).IgnoreError();
}

}  // namespace lockstep
