#include "data/records/parquet_records.h"

#include <absl/base/no_destructor.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <fstream>

#include "base/progress.h"
#include "base/shipped.h"
#include "base/status.h"
#include "base/text/text.h"
#include "data/records/embedded_files.h"

namespace lockstep {
namespace {

absl::StatusOr<std::unique_ptr<ParquetFile>> Open(const std::string& path) {
  static const absl::NoDestructor<absl::StatusOr<void*>> open(
      LoadShippedModule("data/records/liblockstep_parquet.so", "kLockstepOpenParquet"));
  RETURN_IF_ERROR(At("only Arrow could read it", open->status()));
  return (*static_cast<const OpenParquet*>(**open))(path);
}

// The wanted name that a field has, or an empty one.
std::string WantedName(std::string_view field, std::span<const std::string> names) {
  const auto name =
      std::ranges::find_if(names, [&](auto& name) { return NamesColumn(field, name); });
  return name == names.end() ? "" : *name;
}

bool HoldsValidText(const Json& value) {
  if (value.is_string()) return IsUtf8(value.get_ref<const std::string&>());
  return !value.is_structured() || std::ranges::all_of(value, HoldsValidText);
}

// What to read of a file.
struct Selection {
  std::vector<int> leaves;
  std::map<std::string, std::string> names;  // From the fields to the wanted names.
  std::string embedding_name;                // Empty if no files are embedded.
  int embedding_leaf = 0;
};

absl::StatusOr<Selection> Select(const std::vector<ParquetLeaf>& leaves,
                                 const WantedFields& wanted) {
  Selection selection;
  std::vector<std::string> fields;
  for (int index = 0; index < std::ssize(leaves); ++index) {
    const auto& [field, kind] = leaves[index];
    if (fields.empty() || fields.back() != field) fields.push_back(field);
    const std::string name = WantedName(field, wanted.names);
    if (!name.empty()) selection.names[field] = name;
    const bool is_struct = std::ranges::count(leaves, field, &ParquetLeaf::field) > 1;
    if (kind == ParquetLeaf::Kind::kBytes && std::ranges::count(wanted.embedded, name) > 0) {
      if (!selection.embedding_name.empty()) {
        return BadInput("has embedded files in two columns, ", Quoted(selection.embedding_name),
                        " and ", Quoted(name), "; --source_field names one");
      }
      selection.embedding_name = name;
      selection.embedding_leaf = index;
    } else if (kind == ParquetLeaf::Kind::kBytes
                   ? !name.empty() && !is_struct
                   : !name.empty() || kind == ParquetLeaf::Kind::kNumber || wanted.with_all_texts) {
      selection.leaves.push_back(index);
    }
  }
  if (!selection.names.empty()) return selection;
  return BadInput("has the columns ", QuotedList(fields), ", and none of ",
                  absl::StrJoin(wanted.names, ", "),
                  "; --source_field and --target_field name others");
}

absl::Status Read(const std::string& path, const WantedFields& wanted, RecordVisitor visit) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ParquetFile> file, Open(path));
  constexpr size_t kMaxColumns = 5000;
  const std::vector<ParquetLeaf> leaves = file->leaves();
  if (leaves.size() > kMaxColumns)
    return BadInput("has more than the limit of ", kMaxColumns, " columns");
  ASSIGN_OR_RETURN(const Selection selection, Select(leaves, wanted));
  EmbeddedFiles embedded;
  if (!selection.embedding_name.empty()) {
    ASSIGN_OR_RETURN(embedded, EmbeddedFiles::Locate(path, *file, selection.embedding_leaf));
  }
  int64_t rows = 0;
  return file->ForEachRow(selection.leaves, [&](Json row) {
    NoteProgress();
    Json::object_t fields;
    for (auto& [field, value] : row.get_ref<Json::object_t&>())
      fields.emplace_back(selection.names.contains(field) ? selection.names.at(field) : field,
                          std::move(value));
    Json record = std::move(fields);
    const bool is_valid = HoldsValidText(record);
    if (Json place = embedded.PlaceOf(rows++); !place.is_null()) {
      Json& holder = record[selection.embedding_name];
      if (!holder.is_object()) holder = Json::object();
      holder["bytes"] = std::move(place);
    }
    absl::StatusOr<Json> result(std::in_place, std::move(record));
    if (!is_valid) result = BadInput("a text is not valid UTF-8");
    visit(result, path, rows);
    return absl::OkStatus();
  });
}

}  // namespace

bool IsParquet(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(5, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  // A page's header or the footer follows the signature, and both begin with a whole number.
  return start == "PAR1\x15";
}

absl::Status ForEachParquetRecord(const std::string& path, const WantedFields& wanted,
                                  RecordVisitor visit) {
  return At(path, Read(path, wanted, visit));
}

}  // namespace lockstep
