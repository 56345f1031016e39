// Corpora in Parquet. tools/fixtures/make_parquet_fixtures.py has their contents.
#include <absl/strings/str_format.h>

#include "base/testing/scratch_folder.h"
#include "data/audio/test_audio.h"
#include "data/corpora/speech_corpus.h"
#include "data/corpora/summary_corpus.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

class Parquet : public testing::Test {
 protected:
  Parquet() {
    setenv("LOCKSTEP_CACHE", cache.c_str(), 1);
    WriteAudio(folder / "beside.wav", std::vector<float>(100, 5 / 32.0), {.sample_rate = 1000});
  }

  std::string Copy(const std::string& fixture, const std::string& name) const {
    Must(WriteFile(folder / name, Must(ReadFile("data/records/testdata/" + fixture + ".parquet"))));
    return folder / name;
  }

  // "id speaker text level" for each utterance.
  static std::vector<std::string> Listed(const std::string& path) {
    std::vector<std::string> lines;
    for (const Utterance& one : Must(ReadSpeechCorpus(path, {})).utterances) {
      lines.push_back(absl::StrFormat("%s %s %s %g", one.id, one.speaker, one.text,
                                      32 * Must(ReadAudio(one.audio, 1000)).back()));
    }
    return lines;
  }

  const fs::path folder = ScratchFolder();
  const fs::path cache = ScratchFolder();
};

TEST_F(Parquet, EmbeddedAudioIsTheSameHoweverItIsStored) {
  for (const std::string stored : {"plain", "snappy", "zstd", "zstd"}) {
    EXPECT_THAT(Listed(Copy("speech-" + stored, "x")),
                ElementsAre("a.wav 7 one 1", "audio.wav 7 два 2", "x:3 8 three 3", "x:4 8 four 4",
                            "beside.wav  five 5"))
        << stored;
    EXPECT_EQ(fs::is_empty(cache), stored == "plain");
  }
}

TEST_F(Parquet, CompressedAudioIsUnpackedOnce) {
  const std::string path = Copy("speech-snappy", "x");
  const auto unpacked = [&] {
    return Must(ReadSpeechCorpus(path, {})).utterances[0].audio.source.Fingerprint();
  };
  EXPECT_EQ(unpacked(), unpacked());
}

TEST_F(Parquet, ListsAreSentencesOrReferences) {
  const std::string path = Copy("summaries", "x.parquet");
  EXPECT_THAT(ReadSummaryCorpus(path, {}), FailsWith("x.parquet:3: '12': \"document\" must be"));
  const SummaryCorpus corpus = Must(ReadSummaryCorpus(path, {.skip_bad_records = true}));
  EXPECT_THAT(corpus.documents[0], testing::FieldsAre("10", "a. b.", ElementsAre("x", "y")));
  EXPECT_THAT(ReadSummaryCorpus(path, {.fields = {"a", "b", "c"}}),
              FailsWith("has the columns 'id', 'document', 'summary'"));
}

TEST_F(Parquet, ShardsAreAFolderOfOneSplitOrAPattern) {
  Copy("summaries", "train-00000-of-00002.parquet");
  Copy("summaries", "train-00001-of-00002.parquet");
  for (const fs::path& shards : {folder, folder / "train-*"}) {
    EXPECT_THAT(ReadSummaryCorpus(shards, {}),
                FailsWith("train-00001-of-00002.parquet:1: the id '10' is also in " +
                          folder.string() + "/train-00000"));
  }
  Copy("summaries", "test-00000-of-00001.parquet");
  EXPECT_THAT(ReadSummaryCorpus(folder, {}), FailsWith("several splits: 'test', 'train'"));
  EXPECT_THAT(ReadSummaryCorpus(folder / "dev-*", {}), FailsWith("no file has or matches"));
}

TEST_F(Parquet, ACutFileIsRefused) {
  const std::string path = Copy("speech-plain", "x");
  fs::resize_file(path, fs::file_size(path) - 20);
  EXPECT_THAT(ReadSpeechCorpus(path, {}), FailsWith("x: cannot be read as Parquet"));
}

}  // namespace
}  // namespace lockstep
