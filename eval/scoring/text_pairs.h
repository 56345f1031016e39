// Files of references and of a system's texts, matched up for scoring.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <string>
#include <vector>

#include "base/setting.h"
#include "data/tokenizers/text_rules.h"
#include "eval/scoring/text_file.h"

namespace lockstep {

// The pairs are in the order of the references. All texts are in NFC.
struct TextPairs {
  std::vector<std::string> ids;
  std::vector<std::vector<std::string>> references;  // Each example has at least one.
  std::vector<std::string> hypotheses;
  std::string hypothesis_path;
  TextLayout reference_layout = TextLayout::kAuto;
  // The references come from another field than the hypotheses, so one file may hold both.
  bool has_two_fields = false;
  // It lets the user check the layouts, as in "a.txt as lines; b.txt as lines".
  std::string read_as;
};

struct PairOptions {
  TextLayout layout = TextLayout::kAuto;
  bool for_rouge = false;
  std::string reference_field;
  std::string hypothesis_field;
  std::string id_field;
  std::function<std::string(std::string_view)> normalize;  // It may be null.

  // Prepares the reading for wer, cer or rouge. The rules are for the first two.
  void ReadFor(std::string_view metric, const TextRules& rules);

  SettingGroup Settings() {
    using enum TextLayout;
    return {
        "",
        {{"input_format",
          OneOf(layout, {{"auto", kAuto},
                         {"jsonl", kRecords},
                         {"table", kTable},
                         {"csv", kCsv},
                         {"trn", kTrn},
                         {"lines", kLines}}),
          "jsonl (records with named fields), table (an id, white space and its text on each "
          "line), csv (the same with a comma), trn (sclite's), lines, or auto."},
         {"target_field", reference_field,
          "The field of --ref's records that has the references, if it has none of the usual "
          "names."},
         {"hyp_field", hypothesis_field,
          "The field with the texts in --hyp and --baseline, if it is neither pred_text nor text."},
         {"id_field", id_field,
          "The field with the ids in --ref, and in the other files if they have it."}}};
  }
};

// Fails unless each reference has one hypothesis, and each hypothesis its references.
absl::StatusOr<TextPairs> ReadTextPairs(const std::string& reference_path,
                                        const std::string& hypothesis_path,
                                        const PairOptions& options = {});

}  // namespace lockstep
