#include "models/summarization/summary_dataset.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "base/progress.h"
#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

constexpr double kMaxUnknownShare = 0.05;

// Takes up to 64 KiB. Where it can, it cuts at a space, which no token crosses.
std::string_view TakePiece(std::string_view& text) {
  constexpr size_t kMaxBytes = 64 << 10;
  size_t end = text.size() <= kMaxBytes ? text.size() : text.rfind(' ', kMaxBytes);
  if (end == 0 || end == std::string_view::npos) {
    for (end = kMaxBytes; (text[end] & 0xc0) == 0x80;) --end;
  }
  return std::exchange(text, text.substr(end)).substr(0, end);
}

// Tokenizes one side of a corpus, and counts what is lost.
struct Side {
  // It leaves room for the end token.
  Tokens Encode(std::string_view text) {
    Tokens all = opening;
    // Encoding takes over a hundred bytes of memory for each byte, so it stops soon after the
    // limit.
    while (!text.empty() && std::ssize(all) < limit) {
      const std::string_view piece = TakePiece(text);
      const Tokens more = tokenizer.Encode(piece);
      if (std::ranges::count(more, tokenizer.unknown()) > 0) NoteUnknownCharacters(piece);
      all.insert(all.end(), more.begin(), more.end());
    }
    Tokens kept(all.begin(), all.begin() + std::min(std::ssize(all), limit - 1));
    ++texts;
    cut += kept.size() < all.size() ? 1 : 0;
    tokens += std::ssize(all);
    unknowns += std::ranges::count(all, tokenizer.unknown());
    return kept;
  }

  void NoteUnknownCharacters(std::string_view text) {
    for (const std::string_view character : Characters(text)) {
      if (!tried.emplace(character).second) continue;
      if (std::ranges::count(tokenizer.Encode(character), tokenizer.unknown()) > 0)
        unknown_characters.emplace_back(character);
    }
  }

  absl::Status Report(const std::string& path, Split split) const {
    LOG_IF(WARNING, cut > 0) << path << ": " << cut << " of the " << texts << " " << name
                             << "s are cut to --max_" << name << "_tokens=" << limit;
    if (unknowns <= kMaxUnknownShare * tokens) {
      LOG_IF(WARNING, unknowns > 0) << path << ": " << unknowns << " of the " << name
                                    << "s' tokens are not in the model's vocabulary, so it "
                                    << (name == "source" ? "cannot read " : "cannot write ")
                                    << QuotedList(unknown_characters);
      return absl::OkStatus();
    }
    const std::string message = absl::StrFormat(
        "%s: %.1f%% of the %ss' tokens are not in the model's vocabulary. Does the model know "
        "this script? --model=t5-tiny builds its own vocabulary.",
        path, 100.0 * unknowns / tokens, name);
    if (split == Split::kTrain) return BadInput(message);
    LOG(WARNING) << message;
    return absl::OkStatus();
  }

  std::string_view name;
  const Tokenizer& tokenizer;
  const Tokens& opening;
  int64_t limit;
  int64_t texts = 0;
  int64_t cut = 0;
  int64_t tokens = 0;
  int64_t unknowns = 0;
  absl::flat_hash_set<std::string> tried = {};
  std::vector<std::string> unknown_characters = {};
};

class SummaryDataset final : public Dataset {
 public:
  SummaryDataset(SummaryCorpus corpus, const SummarySettings& settings, Side& sources,
                 Side& targets, SummaryDatasetOptions options)
      : documents_(std::move(corpus.documents)), options_(std::move(options)) {
    for (Document& document : documents_) {
      sources_.push_back(
          sources.Encode(absl::StrCat(settings.prefix, settings.prefix.empty() ? "" : " ",
                                      std::exchange(document.source, {}))));
      sources_.back().push_back(settings.traits.end_token);
      std::vector<Tokens>& choices = targets_.emplace_back();
      size_t longest = 0;
      for (const std::string& reference : document.references) {
        longest = std::max(longest, choices.emplace_back(targets.Encode(reference)).size() + 1);
        if (options_.split != Split::kTrain) break;
      }
      NoteProgress();
      checksum_ = checksum_.WithAll(sources_.back());
      lengths_.push_back(sources_.back().size() + longest);
    }
    omissions_ = {{"skipped_records", corpus.skipped},
                  {"truncated_sources", sources.cut},
                  {"truncated_targets", targets.cut}};
  }

  std::span<const int64_t> lengths() const override { return lengths_; }
  int64_t budget() const override { return options_.batch_tokens; }
  const std::string& id(int64_t example) const override { return documents_[example].id; }
  std::span<const std::string> references(int64_t example) const override {
    return documents_[example].references;
  }
  uint64_t Checksum() const override { return checksum_.bits(); }
  Json Omissions() const override { return omissions_; }

  std::vector<int64_t> Counts(std::span<const int64_t> examples,
                              RandomKey epoch_key) const override {
    return options_.objectives.Counts(Targets(examples, epoch_key));
  }

  absl::StatusOr<std::unique_ptr<Batch>> Load(std::span<const int64_t> examples,
                                              RandomKey epoch_key) const override {
    auto batch = std::make_unique<SummaryBatch>();
    for (const int64_t example : examples) batch->sources.push_back(sources_[example]);
    batch->targets = Targets(examples, epoch_key);
    return batch;
  }

 private:
  std::vector<Target> Targets(std::span<const int64_t> examples, RandomKey epoch_key) const {
    std::vector<Target> targets;
    for (const int64_t example : examples) {
      const RandomKey key = epoch_key.With(example);
      const std::vector<Tokens>& choices = targets_[example];
      targets.push_back({.tokens = choices.empty()
                                       ? Tokens()
                                       : choices[key.With("target").Below(std::ssize(choices))],
                         .references = documents_[example].references,
                         .key = key.With("samples")});
    }
    return targets;
  }

  std::vector<Document> documents_;  // Without their sources.
  SummaryDatasetOptions options_;
  RandomKey checksum_{0};
  std::vector<Tokens> sources_;
  std::vector<std::vector<Tokens>> targets_;
  std::vector<int64_t> lengths_;
  Json omissions_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Dataset>> MakeSummaryDataset(SummaryCorpus corpus,
                                                            const Tokenizer& tokenizer,
                                                            const SummarySettings& settings,
                                                            SummaryDatasetOptions options) {
  const std::string path = corpus.path;
  const Split split = options.split;
  const bool already_checked = options.already_checked;
  const Tokens opening(settings.traits.first_token == kNoToken ? 0 : 1,
                       settings.traits.first_token);
  Side sources{"source", tokenizer, opening, settings.max_source_tokens};
  Side targets{"target", tokenizer, opening, settings.max_target_tokens};
  if (std::ssize(opening) + std::ssize(tokenizer.Encode(settings.prefix)) + 1 >= sources.limit) {
    return BadInput("--max_source_tokens=", sources.limit, " leaves no room after the prefix ",
                    Quoted(settings.prefix));
  }
  auto dataset = std::make_unique<SummaryDataset>(std::move(corpus), settings, sources, targets,
                                                  std::move(options));
  if (already_checked) return dataset;
  RETURN_IF_ERROR(sources.Report(path, split));
  RETURN_IF_ERROR(targets.Report(path, split));
  return dataset;
}

}  // namespace lockstep
