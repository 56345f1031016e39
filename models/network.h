// What a family adds to one of the two tasks, for speech or for summaries.
#pragma once

#include <iostream>

#include "base/text/text.h"
#include "models/io/model_folder.h"
#include "models/nn/layers.h"
#include "models/registry.h"

namespace lockstep {

class Network : public torch::nn::Module {
 public:
  // Gives the parameters their values: from the folder, or for a preset from the key.
  virtual absl::Status Initialize(const std::optional<std::filesystem::path>& folder,
                                  RandomKey key) {
    if (folder) return Load(*folder, ParametersOf(*this));
    InitializeParameters(*this, key);
    return absl::OkStatus();
  }

  // Writes the weights, and may change the config that the task then writes. The task also saves
  // the tokenizer and its own settings.
  virtual absl::Status Save(const std::filesystem::path& folder, Json& /*config*/) {
    return SaveWeights(folder, ParametersOf(*this));
  }

  // Before Initialize, the task says so if the network has more tokens than its folder.
  void NoteGrownVocabulary() { has_grown_vocabulary_ = true; }

 protected:
  // It works as LoadWeights does, and also fills the rows of the tokens that were added.
  absl::Status Load(const std::filesystem::path& folder, const NamedTensors& weights,
                    Leniency leniency = {}) const {
    leniency.may_add_rows = has_grown_vocabulary_;
    return LoadWeights(folder, weights, leniency);
  }

 private:
  bool has_grown_vocabulary_ = false;
};

// The fields are those of ModelFamily, to which the task adds its own files and settings.
template <typename Kind>
struct NetworkFamily {
  std::string model_type;
  std::map<std::string, Json> presets;
  std::function<absl::StatusOr<std::unique_ptr<Kind>>(const ModelSource&, const TaskOptions&)>
      create;
  Json defaults = Json::object();
  std::vector<std::string> hub_files;
  SettingGroups settings;
  std::vector<std::string> whole_modules = {};
  bool has_portable_bits = false;
};

// Tells the user which characters --grow_vocabulary has found missing.
inline void NoteAddedCharacters(std::span<const std::string> characters) {
  std::cerr << (characters.empty()
                    ? "note: the vocabulary has every character of the training text already\n"
                    : absl::StrCat("note: the vocabulary grows by ", QuotedList(characters), "\n"));
}

// The tasks store their settings under this key of config.json, beside this version.
inline constexpr const char* kSettingsKey = "lockstep";
inline constexpr int64_t kFolderFormatVersion = 1;

// Returns those settings, or null if the model has none. It refuses a newer format.
inline absl::StatusOr<Json> StoredSettings(const ModelSource& source) {
  if (!HasField(source.config, kSettingsKey)) return Json();
  RETURN_IF_ERROR(At(source.ConfigPath(),
                     CheckFormatVersion(source.config[kSettingsKey], kFolderFormatVersion)));
  return source.config[kSettingsKey];
}

// Refuses a config that names another architecture than these, such as an encoder alone.
inline absl::Status CheckArchitecture(const ModelSource& source,
                                      const std::vector<std::string>& names) {
  for (const Json& name : source.config.value("architectures", Json())) {
    if (std::ranges::count(names, AsText(name)) > 0) continue;
    return BadInput(source.ConfigPath(), ": the architecture ", QuotedValue(name),
                    " writes no text; Lockstep needs a ", names[0]);
  }
  return absl::OkStatus();
}

// Returns the config without what no longer holds for a folder that Lockstep writes.
inline Json ConfigToSave(Json config, const std::string& model_type) {
  for (const char* key : {"_name_or_path", "transformers_version", "torch_dtype", "dtype"})
    config.erase(key);
  config["model_type"] = model_type;
  return config;
}

}  // namespace lockstep
