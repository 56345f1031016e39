#include "data/records/field_names.h"

#include <algorithm>

#include "base/status.h"

namespace lockstep {
namespace {

Names FurtherSummaries() {
  return {"summary2", "summary3", "summary4", "summary5",
          "summary6", "summary7", "summary8", "summary9"};
}

}  // namespace

SpeechFields::SpeechFields(const FieldNames& flags) {
  if (!flags.source.empty()) audio = {flags.source};
  if (!flags.target.empty()) text = {flags.target};
  if (!flags.id.empty()) id = {flags.id};
}

Names SpeechFields::Columns() const {
  return Joined({audio,
                 text,
                 id,
                 speaker,
                 language,
                 channel,
                 start,
                 end,
                 {"offset", "duration", "stop", "wav_opts", "text_filepath"}});
}

SummaryFields::SummaryFields(const FieldNames& flags) : is_target_named(!flags.target.empty()) {
  if (!flags.source.empty()) sources = {flags.source};
  if (!flags.target.empty()) targets = {flags.target};
  if (!flags.id.empty()) ids = {flags.id};
  // A name that a flag gives one role has no other.
  if (flags.source.empty()) std::erase(sources, flags.target);
  if (flags.target.empty()) std::erase(targets, flags.source);
}

Names SummaryFields::Columns() const {
  return Joined({sources, targets, ids, targets.empty() ? Names() : FurtherSummaries()});
}

absl::StatusOr<std::vector<std::string>> SummaryFields::References(const Json& record,
                                                                   const std::string& field) const {
  ASSIGN_OR_RETURN(std::vector<std::string> references, TextsField(record, field));
  if (field != "summary1" || is_target_named) return references;
  for (const std::string& name : FurtherSummaries()) {
    if (!HasValue(record, name)) continue;
    ASSIGN_OR_RETURN(references.emplace_back(), TextField(record, name));
  }
  return references;
}

Names Joined(std::initializer_list<Names> lists) {
  Names all;
  for (const Names& names : lists) all.insert(all.end(), names.begin(), names.end());
  return all;
}

bool HasValue(const Json& record, const std::string& name) {
  const auto field = record.find(name);
  return field != record.end() && !field->is_null() &&
         !(field->is_string() && field->get_ref<const std::string&>().empty());
}

std::string FirstOf(const Json& record, std::span<const std::string> names) {
  const auto found =
      std::ranges::find_if(names, [&](const std::string& name) { return HasValue(record, name); });
  return found == names.end() ? "" : *found;
}

Names NamesIn(const Json& record, std::span<const std::string> names) {
  Names present;
  std::ranges::copy_if(names, std::back_inserter(present),
                       [&](const std::string& name) { return record.contains(name); });
  return present;
}

}  // namespace lockstep
