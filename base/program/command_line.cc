#include "base/program/command_line.h"

#include <absl/base/no_destructor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <gflags/gflags.h>
#include <glog/logging.h>

#include <charconv>
#include <deque>
#include <optional>
#include <set>

#include "base/machine.h"
#include "base/program/flagfile.h"
#include "base/program/foreign_flags.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

constexpr int kMaxFlagfileDepth = 8;

using Flag = gflags::CommandLineFlagInfo;

// Bazel gives the compiler relative paths; the installed libraries were built from absolute ones.
bool IsOwn(const Flag& flag) { return !flag.filename.starts_with('/'); }

std::vector<Flag> OwnFlags() {
  std::vector<Flag> flags;
  gflags::GetAllFlags(&flags);
  std::erase_if(flags, [](const Flag& flag) { return !IsOwn(flag); });
  return flags;
}

std::optional<Flag> Find(std::string_view name) {
  Flag flag;
  if (!gflags::GetCommandLineFlagInfo(std::string(name).c_str(), &flag)) return std::nullopt;
  return IsOwn(flag) || name == "flagfile" ? std::optional(flag) : std::nullopt;
}

// gflags prints 0.1 as 0.10000000000000001.
std::string Shortest(const Flag& flag, const std::string& value) {
  if (flag.type != "double") return value;
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.begin(), text.end(), std::stod(value)).ptr};
}

struct Declared {
  std::string name;
  std::string help;
  std::string title;
  unsigned rules;
};

// In the order of their declaration. gflags points into these.
std::deque<Declared>& DeclaredFlags() {
  static absl::NoDestructor<std::deque<Declared>> flags;
  return *flags;
}

const Declared* FindDeclared(std::string_view name) {
  const auto found = std::ranges::find(DeclaredFlags(), name, &Declared::name);
  return found == DeclaredFlags().end() ? nullptr : &*found;
}

template <typename T>
void Register(const Declared& flag, const Json& value) {
  static absl::NoDestructor<std::deque<std::pair<T, T>>> values;
  auto& [current, usual] = values->emplace_back(value.get<T>(), value.get<T>());
  [[maybe_unused]] const gflags::FlagRegisterer registered(flag.name.c_str(), flag.help.c_str(), "",
                                                           &current, &usual);
}

std::string HelpOf(const Flag& flag) {
  constexpr size_t kColumns = 100;
  std::string text = absl::StrCat("  --", flag.name, "=", Shortest(flag, flag.current_value));
  size_t column = kColumns;
  for (const std::string_view word : Words(flag.description)) {
    if (column + 1 + word.size() > kColumns) {
      text += "\n     ";
      column = 5;
    }
    absl::StrAppend(&text, " ", word);
    column += 1 + word.size();
  }
  return text + "\n";
}

std::string HelpUnder(const std::string& title, const std::set<std::string>& left_out) {
  std::string text;
  for (const Declared& flag : DeclaredFlags()) {
    if (flag.title == title && !left_out.contains(flag.name)) text += HelpOf(*Find(flag.name));
  }
  return text;
}

absl::Status SetInOrder(const std::vector<std::string>& arguments, int depth,
                        std::vector<std::string>* operands = nullptr);

absl::Status ReadFlagfile(const std::string& path, int depth) {
  if (depth > kMaxFlagfileDepth) {
    return BadInput("flagfiles include each other more than ", kMaxFlagfileDepth, " deep");
  }
  return ForEachLine(path, [&](std::string_view line, int64_t) {
    return SetInOrder(FlagfileArguments(line), depth);
  });
}

std::map<std::string, std::vector<std::string>>& GivenValues() {
  static absl::NoDestructor<std::map<std::string, std::vector<std::string>>> values;
  return *values;
}

absl::Status Set(const Flag& flag, std::string_view typed, int depth) {
  // A shell leaves the tilde in --out=~/x and in --train=a,~/b.
  const std::string value =
      absl::StrJoin(absl::StrSplit(typed, ','), ",",
                    [](std::string* out, auto part) { *out += WithHomeExpanded(part); });
  if (flag.name == "flagfile") return ReadFlagfile(value, depth + 1);
  if (!gflags::SetCommandLineOption(flag.name.c_str(), value.c_str()).empty()) {
    GivenValues()[flag.name].push_back(value);
    return absl::OkStatus();
  }
  const std::string_view expected = flag.type == "bool"     ? "true or false"
                                    : flag.type == "double" ? "a number"
                                    : flag.type == "uint64" ? "a whole number from 0"
                                                            : "a whole number";
  return BadInput("--", flag.name, " takes ", expected, ", not ", Quoted(value));
}

absl::Status UnknownFlag(const std::string& name) {
  for (const auto& [theirs, ours, advice] : kForeignFlags) {
    const std::vector<std::string_view> names = absl::StrSplit(theirs, ' ');
    if (std::ranges::count(names, absl::StrReplaceAll(name, {{"-", "_"}})) > 0 && Find(ours))
      return BadInput("unknown flag --", name, "; use --", ours, advice);
  }
  std::string similar;
  for (const Flag& flag : OwnFlags()) {
    if (name.size() >= 3 && absl::StrContains(flag.name, name))
      absl::StrAppend(&similar, similar.empty() ? " (but there is --" : ", --", flag.name);
  }
  return BadInput("unknown flag ", Quoted("--" + name), similar, similar.empty() ? "" : ")",
                  "; --help lists the flags");
}

absl::Status SetInOrder(const std::vector<std::string>& arguments, int depth,
                        std::vector<std::string>* operands) {
  for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
    std::string_view text = *argument;
    if (operands != nullptr && (text == kStandardInput || !text.starts_with('-'))) {
      operands->push_back(*argument);
      continue;
    }
    if (!absl::ConsumePrefix(&text, "--") && !absl::ConsumePrefix(&text, "-")) {
      return BadInput("expected a flag such as --name=value, found ", Quoted(text));
    }
    auto [name, value] =
        std::pair<std::string, std::string>(absl::StrSplit(text, absl::MaxSplits('=', 1)));
    const bool has_value = name.size() < text.size();
    std::optional<Flag> flag = Find(name);
    if (!flag) {
      if (!has_value && name.starts_with("no")) flag = Find(name.substr(2));
      if (!flag || flag->type != "bool") return UnknownFlag(name);
      value = "false";
    } else if (!has_value && flag->type == "bool") {
      value = "true";
    } else if (!has_value) {
      ++argument;
      if (argument == arguments.end() || argument->starts_with("--")) {
        return BadInput("--", name, " needs a value");
      }
      value = *argument;
    }
    RETURN_IF_ERROR(Set(*flag, value, depth));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SetFlags(const std::vector<std::string>& arguments,
                      std::vector<std::string>* operands) {
  return SetInOrder(arguments, 0, operands);
}

std::vector<std::string> AllValuesOf(const std::string& name) { return GivenValues()[name]; }

std::string FlagsAsFlagfile() {
  std::string text;
  for (const Flag& flag : OwnFlags()) {
    absl::StrAppend(&text, FlagfileLine(flag.name, Shortest(flag, flag.current_value)), "\n");
  }
  return text;
}

std::map<std::string, std::string> ChangedFlags() {
  std::map<std::string, std::string> changed;
  for (const Flag& flag : OwnFlags()) {
    // A space at the end of a value counts for nothing, as flagfiles may drop it.
    if (flag.current_value != flag.default_value)
      changed[flag.name] = absl::StripTrailingAsciiWhitespace(Shortest(flag, flag.current_value));
  }
  return changed;
}

std::string FlagsHelp(const std::set<std::string>& left_out) {
  std::string text = HelpUnder("", left_out);
  for (const Flag& flag : OwnFlags()) {
    if (FindDeclared(flag.name) == nullptr) text += HelpOf(flag);
  }
  text +=
      "  --flagfile=\n      A file with a flag on each line. Later flags win.\n"
      "  --version\n      Print the version, the commit and LibTorch's release.\n";
  for (std::set<std::string> shown = {""}; const Declared& flag : DeclaredFlags()) {
    if (!left_out.contains(flag.name) && shown.insert(flag.title).second)
      absl::StrAppend(&text, "\n", flag.title, ":\n", HelpUnder(flag.title, left_out));
  }
  return text;
}

void DeclareFlags(const SettingGroups& groups) {
  for (const auto& [title, settings, rules] : groups) {
    for (const Setting& setting : settings) {
      if (setting.help.empty() || FindDeclared(setting.name) != nullptr) continue;
      const Declared& flag =
          DeclaredFlags().emplace_back(setting.name, setting.help, title, setting.rules | rules);
      const Json value = HasRule(flag.name, Setting::kStored) ? Json("auto") : setting.field.value;
      if (value.is_boolean()) Register<bool>(flag, value);
      if (value.is_string()) Register<std::string>(flag, value);
      if (value.is_number_float()) Register<double>(flag, value);
      if (value.is_number_unsigned()) Register<uint64_t>(flag, value);
      if (value.type() == Json::value_t::number_integer) Register<int64_t>(flag, value);
    }
  }
}

Json FlagValues(const SettingGroups& groups) {
  Json values = Json::object();
  for (const SettingGroup& group : groups) {
    for (const Setting& setting : group.settings) {
      if (setting.help.empty()) continue;
      const Flag flag = Find(setting.name).value();
      if (flag.current_value == flag.default_value) continue;
      values[flag.name] = setting.field.value.is_string()
                              ? Json(flag.current_value)
                              : ValueOfText(Shortest(flag, flag.current_value));
    }
  }
  return values;
}

bool HasFlag(std::string_view flag) { return Find(flag).has_value(); }

std::string FlagText(const std::string& flag) { return Find(flag).value().current_value; }

void SetUnlessGiven(const Json& values) {
  for (const auto& [name, value] : values.items()) {
    CHECK(!gflags::SetCommandLineOptionWithMode(name.c_str(), AsText(value).c_str(),
                                                gflags::SET_FLAG_IF_DEFAULT)
               .empty())
        << "--" << name << " does not take " << value;
  }
}

bool HasRule(std::string_view flag, Setting::Rule rule) {
  const Declared* declared = FindDeclared(flag);
  return declared != nullptr && (declared->rules & rule) != 0;
}

}  // namespace lockstep
