#include "tools/summary_survey.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <iostream>

#include "base/text/text.h"

namespace lockstep {
namespace {

using Texts = absl::flat_hash_set<std::string_view>;

Json Spread(std::vector<int64_t> words) {
  std::ranges::sort(words);
  return {{"shortest", words.front()},
          {"median", words[words.size() / 2]},
          {"percentile_95", words[words.size() * 95 / 100]},
          {"longest", words.back()}};
}

void WarnOfOddRecords(const SummaryCorpus& corpus, const BadRecordVisitor& warn) {
  std::vector<std::string> repeated;
  std::vector<std::string> not_shorter;
  for (Texts seen; const Document& document : corpus.documents) {
    if (!seen.insert(document.source).second) repeated.push_back(document.id);
    if (document.references[0].size() >= document.source.size()) not_shorter.push_back(document.id);
  }
  for (const auto& [ids, what] :
       {std::pair{&repeated, "repeat an earlier document, which then counts more than once"},
        {&not_shorter,
         "have a summary that is no shorter than the document; are the fields swapped?"}}) {
    if (!ids->empty()) {
      warn(Printable(corpus.path), absl::StrCat(ids->size(), " of the ", corpus.documents.size(),
                                                " records (", QuotedList(*ids), ") ", what));
    }
  }
}

}  // namespace

SummarySurvey SummarySurvey::Of(const std::string& path, const FieldNames& fields,
                                const BadRecordVisitor& problem, const BadRecordVisitor& warn) {
  absl::StatusOr<SummaryCorpus> corpus =
      ReadSummaryCorpus(path, {.fields = fields, .bad_record = problem});
  if (corpus.ok() && corpus->documents.empty() && corpus->skipped == 0)
    corpus = BadInput(path, " has no record");
  if (!corpus.ok()) problem("", Printable(corpus.status().message()));
  SummarySurvey survey;
  survey.corpus_ = std::move(corpus).value_or(SummaryCorpus{.path = path, .skipped = 1});
  WarnOfOddRecords(survey.corpus_, warn);
  return survey;
}

void SummarySurvey::PrintRecords() const {
  for (const auto& [id, source, references] : corpus_.documents)
    std::cout << JsonLine({{"id", id}, {"document", source}, {"summary", references}});
}

Json SummarySurvey::ToJson() const {
  Json json = {{"corpus", corpus_.path}, {"documents", size()}, {"problems", problems()}};
  if (size() == 0) return json;
  std::vector<int64_t> of_documents;
  std::vector<int64_t> of_summaries;
  for (const Document& document : corpus_.documents) {
    of_documents.push_back(CountWords(document.source));
    std::ranges::transform(document.references, std::back_inserter(of_summaries), CountWords);
  }
  json.update({{"summaries", of_summaries.size()},
               {"document_words", Spread(of_documents)},
               {"summary_words", Spread(of_summaries)}});
  return json;
}

Json SummarySurvey::Overlap(const SummarySurvey& other) const {
  Texts sources;
  Texts summaries;
  for (const Document& document : other.corpus_.documents) {
    sources.insert(document.source);
    summaries.insert(document.references.begin(), document.references.end());
  }
  int64_t same_document = 0;
  int64_t same_summary = 0;
  for (const Document& document : corpus_.documents) {
    same_document += sources.count(document.source);
    same_summary +=
        std::ranges::any_of(document.references,
                            [&](const std::string& text) { return summaries.contains(text); })
            ? 1
            : 0;
  }
  return {{"corpus", corpus_.path},
          {"other", other.corpus_.path},
          {"same_document", same_document},
          {"same_summary", same_summary}};
}

std::string SummarySurvey::AsText(const Json& survey) {
  std::string text =
      absl::StrFormat("%s\n  %d usable documents with %d summaries, %d problems\n",
                      Printable(survey.value("corpus", "")), survey.value("documents", 0L),
                      survey.value("summaries", 0L), survey.value("problems", 0L));
  for (const std::string side : {"document", "summary"}) {
    if (!survey.contains(side + "_words")) continue;
    const auto words = [&](const char* key) { return survey[side + "_words"].value(key, 0L); };
    absl::StrAppendFormat(
        &text, "  words in a %s: shortest %d, median %d, 95%% have at most %d, longest %d\n", side,
        words("shortest"), words("median"), words("percentile_95"), words("longest"));
  }
  return text;
}

std::string SummarySurvey::OverlapAsText(const Json& overlap) {
  return absl::StrFormat("%s beside %s\n  records with the same document %d, summary %d\n",
                         Printable(overlap.value("corpus", "")),
                         Printable(overlap.value("other", "")), overlap.value("same_document", 0L),
                         overlap.value("same_summary", 0L));
}

}  // namespace lockstep
