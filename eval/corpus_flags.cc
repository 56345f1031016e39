#include "eval/corpus_flags.h"

#include <gflags/gflags.h>

#include "base/machine.h"
#include "base/program/command_line.h"
#include "models/flag_topics.h"

const lockstep::FlagGroup corpora_group("A corpus's fields", lockstep::kFieldsTopic);
DEFINE_string(
    source_field, "",
    "The field or column with a document or an audio file, if it has none of the usual names.");
DEFINE_string(target_field, "",
              "The field or column with a transcript, a summary or a list of summaries.");
DEFINE_string(id_field, "", "The field or column with a record's id.");

const lockstep::FlagGroup audio_group("Finding audio", lockstep::kSpeechTopic);
DEFINE_string(data_root, "",
              "Where relative paths of audio start, if not beside their manifest; and what $name "
              "or {name} stands for.");
DEFINE_bool(run_commands, false,
            "Run the shell commands that a Kaldi or Lhotse corpus has in place of audio files. "
            "Only for a corpus that you trust.");

namespace lockstep {

SpeechSources SpeechSourcesFromFlags() {
  return {.fields = FieldNamesFromFlags(),
          .data_root = FLAGS_data_root,
          .run_commands = FLAGS_run_commands,
          .header_cache = CacheFolder("audio_headers")};
}

FieldNames FieldNamesFromFlags() {
  return {FLAGS_source_field, FLAGS_target_field, FLAGS_id_field};
}

}  // namespace lockstep
