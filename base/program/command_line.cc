#include "base/program/command_line.h"

#include <absl/base/no_destructor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <gflags/gflags.h>

#include <charconv>
#include <optional>
#include <ranges>
#include <set>

#include "base/machine.h"
#include "base/program/flagfile.h"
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

struct Group {
  std::string title;
  std::string topic;
  std::string file;
  std::set<std::string> earlier_flags;
};

std::vector<Group>& Groups() {
  static absl::NoDestructor<std::vector<Group>> groups;
  return *groups;
}

// Null for a flag that no heading precedes in its file.
const Group* GroupOf(const Flag& flag) {
  for (const Group& group : std::views::reverse(Groups())) {
    if (group.file == flag.filename && !group.earlier_flags.contains(flag.name)) return &group;
  }
  return nullptr;
}

std::string HelpOf(const Group* group) {
  constexpr size_t kColumns = 100;
  std::string text;
  for (const Flag& flag : OwnFlags()) {
    if (GroupOf(flag) != group) continue;
    absl::StrAppend(&text, "  --", flag.name, "=", Shortest(flag, flag.default_value));
    size_t column = kColumns;
    for (const std::string_view word : Words(flag.description)) {
      if (column + 1 + word.size() > kColumns) {
        text += "\n     ";
        column = 5;
      }
      absl::StrAppend(&text, " ", word);
      column += 1 + word.size();
    }
    text += "\n";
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

std::map<std::string, std::string> ChangedTopics() {
  std::map<std::string, std::string> changed;
  for (const Flag& flag : OwnFlags()) {
    const Group* group = GroupOf(flag);
    if (flag.current_value != flag.default_value && group != nullptr && !group->topic.empty())
      changed.emplace(group->topic, flag.name);
  }
  return changed;
}

std::string FlagsHelp() {
  std::string text = HelpOf(nullptr) +
                     "  --flagfile=\n      A file with a flag on each line. Later flags win.\n"
                     "  --version\n      Print the commit and LibTorch's release.\n";
  for (const Group& group : Groups())
    absl::StrAppend(&text, "\n", group.title, ":\n", HelpOf(&group));
  return text;
}

FlagGroup::FlagGroup(std::string title, std::string topic, const char* file) {
  Group& group = Groups().emplace_back(std::move(title), std::move(topic), file);
  for (const Flag& flag : OwnFlags()) group.earlier_flags.insert(flag.name);
}

absl::Status CheckRanges(std::initializer_list<FlagRange> ranges) {
  for (const auto& [flag, value, min, max] : ranges) {
    if (value >= min && value <= max) continue;
    return BadInput(
        absl::StrFormat("--%s must be from %.15g to %.15g, not %.15g", flag, min, max, value));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
