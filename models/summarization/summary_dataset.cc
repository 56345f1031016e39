#include "models/summarization/summary_dataset.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/progress.h"
#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

constexpr double kMaxUnknownShare = 0.05;

// Tokenizes one side of a corpus, and counts what is lost.
struct Side {
  // It leaves room for the frame's closing tokens. A cut takes its tokens from the text alone.
  Tokens Encode(std::string_view inner) {
    const std::string whole = absl::StrCat(frame.before, inner, frame.after);
    std::string_view text = whole;
    Tokens all = frame.opening;
    // Encoding takes over a hundred bytes of memory for each byte, so it stops soon after the
    // limit.
    while (!text.empty() && std::ssize(all) <= room()) {
      const std::string_view piece = TakePiece(text, 64 << 10);
      const Tokens more = tokenizer.Encode(piece);
      if (std::ranges::count(more, tokenizer.unknown()) > 0) NoteUnknownCharacters(piece);
      all.insert(all.end(), more.begin(), more.end());
    }
    ++texts;
    tokens += std::ssize(all);
    unknowns += std::ranges::count(all, tokenizer.unknown());
    if (std::ssize(all) <= room()) return all;
    ++cut;
    const Tokens after = tokenizer.Encode(frame.after);
    Tokens kept(all.begin(), all.begin() + room());
    std::ranges::copy_backward(after, kept.end());
    return kept;
  }

  int64_t room() const { return limit - std::ssize(frame.closing); }

  void NoteUnknownCharacters(std::string_view text) {
    for (const std::string_view character : Characters(text)) {
      if (!tried.emplace(character).second) continue;
      if (std::ranges::count(tokenizer.Encode(character), tokenizer.unknown()) > 0)
        unknown_characters.emplace_back(character);
    }
  }

  absl::Status Report(const std::string& path, Split split) const {
    LOG_IF(WARNING, cut > 0) << path << ": " << cut << " of the " << texts << " " << name
                             << "s are cut to --max_" << name << "_tokens=" << limit
                             << (name == "source" ? ", so the model does not read their ends"
                                 : split == Split::kTrain
                                     ? ", so the model learns to stop there"
                                     : ". That changes the loss, but not ROUGE");
    if (unknowns <= kMaxUnknownShare * tokens) {
      LOG_IF(WARNING, unknowns > 0)
          << path << ": " << unknowns << " of the " << name
          << "s' tokens are not in the model's vocabulary, so it "
          << (name == "source" ? "cannot read " : "cannot write ") << QuotedList(unknown_characters)
          << (split == Split::kTrain ? ". --grow_vocabulary adds them." : "");
      return absl::OkStatus();
    }
    const std::string message = absl::StrFormat(
        "%s: %.1f%% of the %ss' tokens are not in the model's vocabulary. Does the model know "
        "this script? In training, --grow_vocabulary adds the missing characters, and "
        "--model=t5-tiny builds its own vocabulary.",
        path, 100.0 * unknowns / tokens, name);
    if (split == Split::kTrain) return BadInput(message);
    LOG(WARNING) << message;
    return absl::OkStatus();
  }

  std::string_view name;
  const Tokenizer& tokenizer;
  Frame frame;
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
      : documents_(std::move(corpus.documents)),
        options_(std::move(options)),
        end_token_(settings.traits.end_token) {
    for (Document& document : documents_) {
      std::string text =
          options_.keeps_sources ? document.source : std::exchange(document.source, {});
      if (settings.prompt) absl::StripAsciiWhitespace(&text);
      Tokens& source = sources_.emplace_back(sources.Encode(text));
      std::ranges::copy(sources.frame.closing, std::back_inserter(source));
      // A bare chat format and a document of bytes that the tokenizer lacks leave nothing.
      if (source.empty()) source.push_back(end_token_);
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
  std::string_view source(int64_t example) const override { return documents_[example].source; }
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
    batch->end_token = end_token_;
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
                         .key = key.With("samples"),
                         .source = documents_[example].source});
    }
    return targets;
  }

  std::vector<Document> documents_;
  SummaryDatasetOptions options_;
  int end_token_;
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
  Side sources{"source", tokenizer, settings.SourceFrame(tokenizer), settings.max_source_tokens};
  Side targets{"target", tokenizer, settings.TargetFrame(), settings.max_target_tokens};
  const Frame& frame = sources.frame;
  const std::string around =
      absl::StrCat(absl::StripTrailingAsciiWhitespace(frame.before), frame.after);
  if (std::ssize(frame.opening) + std::ssize(tokenizer.Encode(around)) >= sources.room()) {
    return BadInput("--max_source_tokens=", sources.limit, " leaves no room after the ",
                    settings.prompt ? "prompt " : "prefix ",
                    Quoted(settings.prompt ? settings.prompt->instruction : settings.prefix));
  }
  auto dataset = std::make_unique<SummaryDataset>(std::move(corpus), settings, sources, targets,
                                                  std::move(options));
  if (already_checked) return dataset;
  RETURN_IF_ERROR(sources.Report(path, split));
  RETURN_IF_ERROR(targets.Report(path, split));
  return dataset;
}

}  // namespace lockstep
