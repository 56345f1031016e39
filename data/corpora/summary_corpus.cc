#include "data/corpora/summary_corpus.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>

#include "base/file.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"
#include "data/records/records.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::string> TheField(const Json& record, const Names& names,
                                     std::string_view flag) {
  const Names present = NamesIn(record, names);
  if (present.size() == 1) return present[0];
  return BadInput(present.empty() ? "has none of " : "has several of ", "the fields ",
                  absl::StrJoin(present.empty() ? names : present, ", "), "; ", flag, " names one");
}

absl::StatusOr<std::vector<std::string>> ReadReferences(const Json& record,
                                                        const SummaryFields& layout) {
  ASSIGN_OR_RETURN(const std::string field, TheField(record, layout.targets, "--target_field"));
  ASSIGN_OR_RETURN(std::vector<std::string> references, layout.References(record, field));
  std::erase_if(references, IsBlank);
  if (references.empty()) return BadInput("\"", field, "\" is empty");
  for (std::string& reference : references) {
    RETURN_IF_ERROR(At("\"" + field + "\"", CheckScorable(reference)));
    reference = Composed(std::string(absl::StripAsciiWhitespace(reference)));
  }
  return references;
}

absl::Status ReadTexts(const Json& record, const SummaryFields& layout, Document& document) {
  if (record.contains("key") && record.contains("source_len")) {
    return BadInput("is a FunASR speech record, and the model is a summarizer");
  }
  ASSIGN_OR_RETURN(const std::string field, TheField(record, layout.sources, "--source_field"));
  ASSIGN_OR_RETURN(const std::vector<std::string> sentences, TextsField(record, field));
  document.source = Composed(absl::StrJoin(sentences, " "));
  if (IsBlank(document.source)) return BadInput("\"", field, "\" is empty");
  if (layout.targets.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(document.references, ReadReferences(record, layout));
  return absl::OkStatus();
}

struct AlignedFiles {
  std::string sources;
  std::string targets;
};

// If `path` is NAME.source or NAME.target, gzipped or not, or a NAME that only such files have.
std::optional<AlignedFiles> FindAligned(const fs::path& path) {
  std::string_view name = path.native();
  const std::string_view packing = absl::ConsumeSuffix(&name, ".gz") ? ".gz" : "";
  const bool is_named =
      absl::ConsumeSuffix(&name, ".source") || absl::ConsumeSuffix(&name, ".target");
  AlignedFiles files{absl::StrCat(name, ".source", packing),
                     absl::StrCat(name, ".target", packing)};
  if (is_named || (!Exists(path) && Exists(files.sources))) return files;
  return std::nullopt;
}

// The lines of one of two aligned files that belong to a slice.
struct SlicedLines {
  absl::Status Read(const std::string& path, const SummaryCorpusOptions& options) {
    const auto add = [&](std::string_view line, int64_t number) {
      if (options.slice.Holds(number - 1)) {
        kept.emplace_back(line);
      } else if (options.other_text) {
        options.other_text(Composed(std::string(line)));
      }
      lines = number;
      if (!IsBlank(line)) last_text = number;
      return absl::OkStatus();
    };
    return ForEachLine(path, add, {.blank_lines = true, .aligned = true});
  }

  std::vector<std::string> kept;
  int64_t lines = 0;  // Both of the whole file.
  int64_t last_text = 0;
};

absl::Status ForEachAlignedRecord(const AlignedFiles& files, const SummaryFields& layout,
                                  const SummaryCorpusOptions& options, RecordVisitor visit) {
  SlicedLines sources;
  SlicedLines targets;
  RETURN_IF_ERROR(sources.Read(files.sources, options));
  if (!layout.targets.empty()) RETURN_IF_ERROR(targets.Read(files.targets, options));
  const int64_t end = std::max(sources.last_text, targets.last_text);
  if (!layout.targets.empty() && end > std::min(sources.lines, targets.lines)) {
    const auto lines = [](const SlicedLines& file, const SlicedLines& other) {
      return file.lines > other.lines ? file.last_text : file.lines;
    };
    return UnevenLines(files.sources, lines(sources, targets), files.targets,
                       lines(targets, sources));
  }
  targets.kept.resize(sources.kept.size());
  for (int64_t i = 0, line = options.slice.index + 1; line <= end;
       ++i, line += options.slice.count) {
    // Without targets, the output has to line up with the file, so a blank line is a bad record.
    if (IsBlank(sources.kept[i]) && IsBlank(targets.kept[i]) && !layout.targets.empty()) continue;
    visit(Json{{"source", std::move(sources.kept[i])}, {"target", std::move(targets.kept[i])}},
          files.sources, line);
  }
  return absl::OkStatus();
}

absl::StatusOr<SummaryCorpus> ReadCorpus(const fs::path& path, bool with_references,
                                         const SummaryCorpusOptions& options) {
  const std::optional<AlignedFiles> aligned = FindAligned(path);
  SummaryFields layout(aligned ? FieldNames() : options.fields);
  if (!with_references) layout.targets.clear();
  SummaryCorpus corpus{.path = path};
  RecordAudit audit(path, options.slice, options.bad_record);
  int64_t position = 0;
  const auto add = [&](const absl::StatusOr<Json>& record, Place place) -> absl::Status {
    Document document{.id = absl::StrCat(position)};
    RETURN_IF_ERROR(record.status());
    const auto id =
        std::ranges::find_if(layout.ids, [&](auto& name) { return record->contains(name); });
    if (id != layout.ids.end() || (!aligned && !options.fields.id.empty())) {
      ASSIGN_OR_RETURN(document.id,
                       TextField(*record, id != layout.ids.end() ? *id : options.fields.id));
    }
    RETURN_IF_ERROR(audit.ClaimId(document.id, place));
    RETURN_IF_ERROR(At(Quoted(document.id), ReadTexts(*record, layout, document)));
    if (options.check) RETURN_IF_ERROR(At(Quoted(document.id), options.check(document)));
    corpus.documents.push_back(std::move(document));
    return absl::OkStatus();
  };
  const auto visit = [&](const absl::StatusOr<Json>& record, const std::string& file,
                         int64_t line) {
    position = aligned && options.slice.count > 1 ? line : position + 1;
    if (options.slice.Holds(position - 1)) {
      const Place place = audit.PlaceOf(file, line);
      audit.Note(place, add(record, place));
    } else if (Document other;
               options.other_text && record.ok() && ReadTexts(*record, layout, other).ok()) {
      options.other_text(other.source);
      std::ranges::for_each(other.references, options.other_text);
    }
  };
  RETURN_IF_ERROR(aligned ? ForEachAlignedRecord(*aligned, layout, options, visit)
                          : ForEachRecord(path, {layout.Columns()}, visit));
  ASSIGN_OR_RETURN(
      corpus.skipped,
      audit.Conclude(options.skip_bad_records,
                     R"(A record should have fields such as "document" and "summary".)"));
  return corpus;
}

bool IsCorpus(const std::string& file) {
  constexpr std::string_view kExtensions[] = {".jsonl", ".json", ".csv", ".tsv", ".source"};
  const std::string extension = fs::path(absl::StripSuffix(file, ".gz")).extension();
  return std::ranges::count(kExtensions, absl::AsciiStrToLower(extension)) > 0 ||
         IsParquetOrShards(file);
}

absl::StatusOr<SummaryCorpus> ReadPlainText(const std::string& file, bool each_line) {
  SummaryCorpus corpus;
  std::vector<Document>& documents = corpus.documents;
  const auto add = [&](std::string_view line, int64_t number) {
    if (documents.empty() && line.starts_with("{\"") && ParseJsonObject(line).ok()) {
      return BadInput("is JSON, not a document; a corpus must be a file named .jsonl");
    }
    if (each_line && number != std::ssize(documents) + 1) {
      return BadInput("follows a blank line, so the output would not line up; remove that line");
    }
    if (each_line || documents.empty()) {
      documents.push_back({.id = each_line ? absl::StrCat(file, ":", number) : file,
                           .source = Composed(std::string(line))});
    } else {
      absl::StrAppend(&documents[0].source, "\n", Composed(std::string(line)));
    }
    if (std::ssize(documents.back().source) <= kMaxLineBytes) return absl::OkStatus();
    return BadInput("the document is longer than the limit of ", kMaxLineBytes, " bytes");
  };
  RETURN_IF_ERROR(ForEachLine(file, add, {.aligned = each_line}));
  if (documents.empty())
    return BadInput(file == kStandardInput ? "standard input" : file, " is empty");
  return corpus;
}

}  // namespace

absl::StatusOr<SummaryCorpus> ReadSummaryCorpus(const fs::path& path,
                                                const SummaryCorpusOptions& options) {
  return ReadCorpus(path, /*with_references=*/true, options);
}

absl::StatusOr<SummaryCorpus> ReadDocuments(std::span<const std::string> files, bool each_line,
                                            const SummaryCorpusOptions& options) {
  SummaryCorpus all{.path = "the input"};
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(SummaryCorpus corpus,
                     IsCorpus(file) ? ReadCorpus(file, /*with_references=*/false, options)
                                    : ReadPlainText(file, each_line));
    for (Document& document : corpus.documents) {
      if (files.size() > 1 && IsCorpus(file)) document.id = absl::StrCat(file, ":", document.id);
    }
    std::ranges::move(corpus.documents, std::back_inserter(all.documents));
    all.skipped += corpus.skipped;
  }
  return all;
}

}  // namespace lockstep
