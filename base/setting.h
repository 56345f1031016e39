// An option's one declaration, which serves its flag, its help, its range, its key in a JSON file
// and its rule on resume. A struct of options lists its settings beside its fields:
//
//   SettingGroup Settings() {
//     return {"wav2vec 2.0", {{"layer_drop", layer_drop, {0, 0.99}, "The chance that ..."}}};
//   }
#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/json.h"
#include "base/status.h"

namespace lockstep {

// It refers to its field, which must outlive it. A setting without help has no flag.
struct Setting {
  // By default, a resume refuses a change to a flag, and all ranks must have the same value.
  enum Rule : unsigned {
    kFreeOnResume = 1,
    kPerMachine = 2,
    kStored = 4,  // A model folder holds the value, so the flag's default is "auto".
    // These limit the flag to some of the programs that run a model.
    kTrain = 8,
    kEvaluate = 16,
    kPredict = 32,
  };

  template <typename T>
    requires std::is_arithmetic_v<T>
  Setting(std::string name, T& field, std::pair<double, double> range, std::string help = "",
          unsigned rules = 0)
      : name(std::move(name)), help(std::move(help)), rules(rules), value(field) {
    set = [&field, range](std::string_view label, const Json& given) {
      RETURN_IF_ERROR(CheckNumber(label, given, std::integral<T>, range));
      field = given.get<T>();
      return absl::OkStatus();
    };
  }

  // The field is a bool, a string or a path.
  template <typename T>
    requires std::same_as<T, bool> || std::convertible_to<T, std::string>
  Setting(std::string name, T& field, std::string help = "", unsigned rules = 0)
      : name(std::move(name)), help(std::move(help)), rules(rules), value(field) {
    set = [&field](std::string_view label, const Json& given) {
      RETURN_IF_ERROR(CheckType(label, given, std::same_as<T, bool>));
      field = given.get<T>();
      return absl::OkStatus();
    };
  }

  // The field takes one of a few values, each of which has a name.
  template <typename T>
  using Choices = std::vector<std::pair<Json, T>>;
  template <typename T>
  Setting(std::string name, T& field, Choices<T> choices, std::string help = "", unsigned rules = 0)
      : name(std::move(name)), help(std::move(help)), rules(rules) {
    std::vector<Json> names;
    for (const auto& [choice_name, choice] : choices) {
      names.push_back(choice_name);
      if (choice == field) value = choice_name;
    }
    set = [&field, choices, names](std::string_view label, const Json& given) -> absl::Status {
      ASSIGN_OR_RETURN(const size_t index, FindChoice(label, given, names));
      field = choices[index].second;
      return absl::OkStatus();
    };
  }

  // `parse` makes the field's value from text, and `text` stands for its present value.
  template <typename T, std::invocable<std::string_view> Parse>
  Setting(std::string name, T& field, std::string text, Parse parse, std::string help,
          unsigned rules = 0)
      : name(std::move(name)), help(std::move(help)), rules(rules), value(std::move(text)) {
    set = [&field, parse](std::string_view label, const Json& given) -> absl::Status {
      RETURN_IF_ERROR(CheckType(label, given, /*is_boolean=*/false));
      ASSIGN_OR_RETURN(field, At(label, parse(given.get<std::string>())));
      return absl::OkStatus();
    };
  }

  std::string name;
  std::string help;
  unsigned rules;
  Json value;  // What the field held when the setting was made. That is the flag's default.
  // Checks a value and puts it into the field. An error starts with `label`.
  std::function<absl::Status(std::string_view label, const Json& given)> set;

 private:
  static absl::Status CheckNumber(std::string_view label, const Json& given, bool is_integer,
                                  std::pair<double, double> range);
  static absl::Status CheckType(std::string_view label, const Json& given, bool is_boolean);
  static absl::StatusOr<size_t> FindChoice(std::string_view label, const Json& given,
                                           const std::vector<Json>& names);
};

// The settings under one heading of --help. Groups with the same title share their heading.
struct SettingGroup {
  std::string title;
  std::vector<Setting> settings;
  unsigned rules = 0;  // Each setting has these beside its own.
};
using SettingGroups = std::vector<SettingGroup>;

// Both set the fields for which `object` has a value. They differ in how an error names a setting.
absl::Status SetFromKeys(const std::vector<Setting>& settings, const Json& object);
absl::Status SetFromFlags(const SettingGroups& groups, const Json& object);

// Returns an object with each setting's value under its name.
Json ValuesOf(const std::vector<Setting>& settings);

}  // namespace lockstep
