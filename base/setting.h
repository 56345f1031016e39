// An option's one declaration, which serves its flag, its help, its range, its key in a JSON file
// and its rule on resume. A struct of options lists its settings beside its fields:
//
//   SettingGroup Settings() {
//     return {"wav2vec 2.0", {{"layer_drop", InRange(layer_drop, 0, 0.99), "The chance ..."}}};
//   }
#pragma once

#include <algorithm>
#include <concepts>
#include <functional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/status.h"

namespace lockstep {

// Each choice has a name, which is a string or a boolean.
template <typename T>
using Choices = std::vector<std::pair<Json, T>>;

template <typename T>
absl::StatusOr<T> ParseChoice(std::string_view label, const Json& given,
                              const Choices<T>& choices) {
  std::string names;
  for (const auto& [name, choice] : choices) {
    if (name == given) return choice;
    absl::StrAppend(&names, names.empty() ? "" : ", ", AsText(name));
  }
  return BadInput(label, " is ", QuotedValue(given), "; choose one of ", names);
}

// A reference to a variable, which must outlive it, with the values that the variable may take.
struct BoundField {
  // Checks a value and puts it into the variable. An error starts with `label`.
  using Set = std::function<absl::Status(std::string_view label, const Json& given)>;

  BoundField(Json value, Set set) : value(std::move(value)), set(std::move(set)) {}
  // NOLINTBEGIN(google-explicit-constructor): a setting names such a variable alone.
  BoundField(bool& variable);
  BoundField(std::string& variable);
  BoundField(std::filesystem::path& variable);
  // NOLINTEND(google-explicit-constructor)

  Json value;  // What the variable held when it was bound. That is its flag's default.
  Set set;
};

template <typename Number>
BoundField InRange(Number& variable, double min, double max) {
  return {variable, [&variable, min, max](std::string_view label, const Json& given) {
            RETURN_IF_ERROR(CheckNumber(label, given, std::integral<Number>, min, max));
            variable = given.get<Number>();
            return absl::OkStatus();
          }};
}

template <typename T>
BoundField OneOf(T& variable, Choices<T> choices) {
  return {std::ranges::find(choices, variable, &Choices<T>::value_type::second)->first,
          [&variable, choices](std::string_view label, const Json& given) -> absl::Status {
            ASSIGN_OR_RETURN(variable, ParseChoice(label, given, choices));
            return absl::OkStatus();
          }};
}

// `parse` makes the variable's value from a string, and `text` stands for its present value.
template <typename T, typename Parse>
BoundField ParsedBy(T& variable, std::string text, Parse parse) {
  return {std::move(text), [&variable, parse](std::string_view label, const Json& given) {
            if (!given.is_string())
              return BadInput(label, " must be a string, not ", QuotedValue(given));
            absl::StatusOr<T> parsed = parse(given.get<std::string>());
            if (!parsed.ok()) return At(label, parsed.status());
            variable = *std::move(parsed);
            return absl::OkStatus();
          }};
}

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

  std::string name;
  BoundField field;
  std::string help = {};  // A setting without help has no flag.
  unsigned rules = 0;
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
