#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <archive.h>
#include <archive_entry.h>

#include "base/testing/scratch_folder.h"
#include "data/audio/test_audio.h"
#include "data/corpora/speech_corpus.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class SpeechFormats : public testing::Test {
 protected:
  SpeechFormats() {
    WriteAudio(folder / "a.wav", samples);
    WriteAudio(folder / "two.wav", {0.5, 0.25, 0.5, 0.25}, {.channels = 2});
  }

  std::string Put(const fs::path& name, std::string_view contents) {
    Must(MakeFolder((folder / name).parent_path()));
    Must(WriteFile(folder / name, contents));
    return folder / name;
  }

  std::string Tar(const std::vector<std::pair<std::string, std::string>>& members) {
    const std::string path = folder / "shard.tar";
    archive* tar = archive_write_new();
    archive_write_set_format_gnutar(tar);
    archive_write_open_filename(tar, path.c_str());
    for (const auto& [name, contents] : members) {
      archive_entry* entry = archive_entry_new();
      archive_entry_set_pathname(entry, name.c_str());
      archive_entry_set_filetype(entry, AE_IFREG);
      archive_entry_set_size(entry, std::ssize(contents));
      archive_write_header(tar, entry);
      archive_write_data(tar, contents.data(), contents.size());
      archive_entry_free(entry);
    }
    archive_write_free(tar);
    return Put("shards.list", "shard.tar\n");
  }

  absl::StatusOr<SpeechCorpus> Read(const std::string& path) const {
    return ReadSpeechCorpus(path, options);
  }

  // "id speaker start+samples text" for each utterance.
  std::vector<std::string> Listed(const std::string& path) const {
    std::vector<std::string> lines;
    const SpeechCorpus corpus = Must(Read(path));
    lines.reserve(corpus.utterances.size());
    for (const Utterance& one : corpus.utterances) {
      lines.push_back(absl::StrFormat("%s %s %d+%d %s", one.id, one.speaker, one.audio.start,
                                      one.audio.samples, one.text));
    }
    return lines;
  }

  std::string Warnings(const std::string& path) const {
    testing::internal::CaptureStderr();
    Must(Read(path));
    return testing::internal::GetCapturedStderr();
  }

  std::vector<float> FirstSamples(const std::string& path) const {
    return Must(ReadAudio(Must(Read(path)).utterances[0].audio, 16'000));
  }

  const fs::path folder = ScratchFolder();
  const std::vector<float> samples = Noise(16'000);
  SpeechCorpusOptions options;
};

TEST_F(SpeechFormats, EachManifestGivesTheSameSegment) {
  setenv("HOME", folder.c_str(), 1);
  Put("u.txt", "x\r\ny\n");
  const char* spreadsheet =
      "My corpus\r\n\r\nId;File;Start Time;End Time;Speaker;Transcript\r\n"
      "u;.\\a.wav;0,25;0,75;s;\"x y\"\r\n";
  for (
      const std::string_view manifest : {
          R"({"id": "u", "audio_filepath": "a.wav", "offset": 0.25, "duration": 0.5, "text": "x y", "speaker": "s"})",
          R"({"key": "u", "wav": "a.wav", "start": 0.25, "end": 0.75, "txt": "x y", "spk": "s"})",
          R"({"meta": {}, "key": "u", "source": "a.wav", "start": 0.25, "end": 0.75, "target": "x y", "spk": "s"})",
          R"({"u": {"wav": {"file": "{root}/a.wav", "start": 4000, "stop": 12000}, "words": "x y", "spk_id": "s"}})",
          R"({
              "u": {"wav": "a.wav", "start": "4000", "stop": 12000.0,
              "wrd": "x y", "spk_id": "s"}
              })",
          "ID,duration,start,stop,wav,spk_id,target,wrd\nu,9,4000,12000,$data/a.wav,s,other,x y",
          spreadsheet,
          "Transcript\nid,wav,start,end,speaker,text\nu,a.wav,00:00:00.25,\"0:00,750\",s,x y",
          R"({"id": "u", "audio_filename": "~/a.wav", "offset": 0.25, "duration": 0.5, "text_filepath": "u.txt", "speaker": "s"})",
          "id|path|offset|duration|speaker|text\nu|a.wav|0.25|0.5|s|x y",
      }) {
    EXPECT_THAT(Listed(Put("manifest", manifest)), ElementsAre("u s 4000+8000 x y")) << manifest;
  }
}

TEST_F(SpeechFormats, WhatCouldBeMisreadIsRefused) {
  for (const auto& [manifest, cause] : std::vector<std::pair<std::string, std::string>>{
           {"wav;start;stop;wrd\na.wav;0;8.000;x", "may have grouped digits"},
           {"wav,start,stop,wrd\na.wav,0.1,0.5,x", "in samples: \"start\" must be a whole number"},
           {"wav,start,end,wrd\na.wav,0.5,0.25,x", "lasts 1 s, but the segment is -0.25 s"},
           {"wav,wav_opts,wrd\na.wav,start:5,x", "wav_opts"},
           {"id,wav,from,to,wrd\nu,a.wav,0,0.5,x\nv,a.wav,0.5,1,y",
            "has the whole recording of 'u'"},
           {"a|x, y|x, y,,\n", "a spreadsheet"},
           {"wav,start,end,text\na.wav,,0.5,x", "\"start\" is empty"},
           {"wav,duration\na.wav,1", "has no text under wrd"},
           {R"({"source": "https://example.invalid/a.wav", "target": "x"})", "is a URL"},
           {R"({"wav": "a.wav", "channel": 1, "txt": "x"})", "has no channel 1"},
           {R"({"u": {"wav": "a.wav", "wrd": "x"},)"
            "\n"
            R"("u": {"wav": "a.wav", "wrd": "y"}})",
            "also on line 1"},
           {"client_id\tpath\tsentence\tup_votes\tage\ns\ta.wav\tx\ty\t2\t\n",
            "manifest:2: the row has 6 cells"},
           {"PK\3\4", "save the sheet as CSV"},
           {"absent.jsonl\n", "manifest:1: absent.jsonl is missing"},
       }) {
    EXPECT_THAT(Read(Put("manifest", manifest)), FailsWith(cause));
  }
  EXPECT_THAT(Read(Put("loop.list", "loop.list")), FailsWith("may not name another list"));
  EXPECT_THAT(Read(folder), FailsWith("has no wav.scp"));
}

TEST_F(SpeechFormats, WhatMayBeMeantOtherwiseIsNamed) {
  for (const auto& [manifest, doubt] : std::vector<std::pair<std::string, std::string>>{
           {R"({"audio_filepath": "a.wav", "duration": 0.3, "text": "x"})", "with \"offset\": 0"},
           {"wav,words,transcript\na.wav,1,x",
            "\"transcript\" is taken as the transcript, and \"words\" differs"},
           {"wav,text,sentence\na.wav,x,y",
            "\"text\" is taken as the transcript, and \"sentence\" differs"},
           {"wav,start_sec,EndTime,text\na.wav,0,0.5,x", "'start_sec', 'EndTime' not used"},
           {"wav,text,spk\na.wav,x,s\ntwo.wav,y, z,", "manifest:3: the row has more cells"},
           {R"({"key": "u", "wav": "two.wav", "txt": "x"})",
            "(1 of 1 records): the audio has several channels"}}) {
    EXPECT_THAT(Warnings(Put("manifest", manifest)), HasSubstr(doubt));
  }
  EXPECT_EQ(
      Warnings(Put("manifest",
                   R"({"audio_filepath": "a.wav", "duration": 1.01, "text": "x", "gender": 1})")),
      "");
}

TEST_F(SpeechFormats, UnusedTimesAreNamedAlsoIfNoRecordIsUsable) {
  testing::internal::CaptureStderr();
  EXPECT_THAT(Read(Put("manifest", "wav,start_s,end_s,text\nlost.wav,0,1,x\nlost.wav,1,2,y")),
              FailsWith("has no usable record"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("'start_s', 'end_s' not used"));
}

TEST_F(SpeechFormats, NumbersMayBeTextsAndADurationOf0IsTheRest) {
  EXPECT_THAT(
      Listed(Put(
          "list",
          R"({"id": 1.5, "audio_filepath": "a.wav", "offset": 0.5, "duration": 0, "text": 42})")),
      ElementsAre("1.5  8000+8000 42"));
}

TEST_F(SpeechFormats, KaldiTakesTheFirstChannel) {
  Put("text", "u x\n");
  EXPECT_THAT(FirstSamples(Put("wav.scp", "u two.wav\n")), ElementsAre(0.5, 0.5));
}

TEST_F(SpeechFormats, OtherFieldsChangeNoLayout) {
  for (const std::string& start : {std::string(R"("sources": ["web"], "tracks": 2)"),
                                   R"("meta": {}, "notes": ")" + std::string(100000, 'n') + '"'}) {
    EXPECT_THAT(Listed(Put("list", "{" + start + R"(, "id": "u", "wav": "a.wav", "txt": "x"})")),
                ElementsAre("u  0+16000 x"));
  }
}

TEST_F(SpeechFormats, AnIdFieldThatIsNamedMustBeThere) {
  options.sources.fields.id = "name";
  EXPECT_THAT(Read(Put("list", "id,wav,text\nu,a.wav,x")), FailsWith("has no id under name"));
}

TEST_F(SpeechFormats, AManifestMayNameAChannel) {
  EXPECT_THAT(FirstSamples(Put("list", "wav,channel,text\ntwo.wav,1,x")), ElementsAre(0.25, 0.25));
  EXPECT_THAT(FirstSamples(Put("list", "wav,channel,text\ntwo.wav,A,x")), ElementsAre(0.5, 0.5));
}

TEST_F(SpeechFormats, AFileThatIsCutAlreadyMayKeepTheTimesOfItsOrigin) {
  EXPECT_EQ(FirstSamples(Put("list", "wav,begin_time,end_time,text\na.wav,812.5,813.5,x")),
            samples);
  EXPECT_EQ(FirstSamples(Put("list", "wav,begin_time,end_time,text\na.wav,0.3,1.3,x")), samples);
}

TEST_F(SpeechFormats, PathsMayStartAtTheDataRoot) {
  const std::string manifest = Put("deep/list.csv", "path,text\na.wav,x");
  EXPECT_THAT(Read(manifest), FailsWith(folder.filename().string() + " would find it"));
  options.sources.data_root = folder;
  EXPECT_EQ(FirstSamples(manifest), samples);
}

TEST_F(SpeechFormats, CommonVoiceHasNoQuoting) {
  Put("clips/1.mp3", Must(ReadFile(folder / "a.wav")));
  Put("clips/2.mp3", Must(ReadFile(folder / "a.wav")));
  EXPECT_THAT(
      Listed(Put("dev.tsv",
                 "client_id\tpath\tsentence\tage\ns\t1.mp3\t\"Well\t\nt\t2.mp3\t\"No.\"\t\n")),
      ElementsAre("1.mp3 s 0+16000 \"Well", "2.mp3 t 0+16000 \"No.\""));
}

TEST_F(SpeechFormats, BookCorpora) {
  const std::string audio = Must(ReadFile(folder / "a.wav"));
  Put("lj/wavs/u.wav", audio);
  Put("lj/metadata.csv", "u|\"1, 2|\"one, two\n");
  EXPECT_THAT(Listed(folder / "lj"), ElementsAre("u  0+16000 \"one, two"));
  Put("libri/7/8/7-8-0.flac", audio);
  Put("libri/7/8/7-8.trans.txt", "7-8-0 A B\n");
  EXPECT_THAT(Listed(folder / "libri"), ElementsAre("7-8-0 7 0+16000 A B"));
  Put("libri/7/8/7-8-1.flac", audio);
  EXPECT_THAT(Read(folder / "libri"), FailsWith("has no line for '7-8-1.flac'"));
}

TEST_F(SpeechFormats, Kaldi) {
  Put("wav.scp", "r\ta.wav\n");
  Put("text", "u x  y\nv\n");
  Put("utt2spk", "u s\nv t\n");
  Put("segments", "v r 0.75 -1\nu r 0.25 0.75\n");
  EXPECT_THAT(Listed(folder), ElementsAre("u s 4000+8000 x y", "v t 12000+4000 "));
  Put("text", "u x\nu y\nw z\nq z\nd z\n");
  Put("segments", "u r 0 1\nv r 0 1\nq r 0,5 1\nd r 0 1\nd r 0 1\n");
  EXPECT_THAT(Read(folder),
              AllOf(FailsWith("text:2: the id 'u' is also on line 1"),
                    FailsWith("segments has no line for 'w'"),
                    FailsWith("segments:3: expected a recording"),
                    FailsWith("'d' on lines 4 and 5"), FailsWith("text has no line for 'v'")));
}

TEST_F(SpeechFormats, ACommandRunsOnlyWhenAskedFor) {
  Put("train_text.txt", "u x\n");
  const std::string scp =
      Put("train_wav.scp", absl::StrCat("u cd ", folder.string(), "; : >ran; cat a.wav |\n"));
  EXPECT_THAT(Read(scp), FailsWith("--run_commands"));
  EXPECT_FALSE(fs::exists(folder / "ran"));
  options.sources.run_commands = true;
  EXPECT_EQ(FirstSamples(scp), samples);
  EXPECT_THAT(Read(Put("train_wav.scp", "u exit 3 |\n")), FailsWith("failed with exit code 3"));
}

TEST_F(SpeechFormats, KaldiArchivesAndFlacNeedNoCommand) {
  Put("text", "u x\n");
  const std::string audio = Must(ReadFile(folder / "a.wav"));
  Put("a.flac", audio);
  Put("wav.ark", "u " + audio + "v " + audio);
  EXPECT_EQ(FirstSamples(Put("wav.scp", "u flac -c -d -s a.flac |\n")), samples);
  EXPECT_EQ(FirstSamples(Put("wav.scp", "u wav.ark:2\n")), samples);
  const std::string size = {'\2', static_cast<char>(audio.size()),
                            static_cast<char>(audio.size() >> 8)};
  Put("espnet.ark", "u AUDIO" + size + audio + "v AUDIO" + size + audio);
  EXPECT_EQ(FirstSamples(Put("wav.scp", "u espnet.ark:2\n")), samples);
}

TEST_F(SpeechFormats, ShardsAreReadInPlace) {
  const std::string audio = Must(ReadFile(folder / "a.wav"));
  const std::string key = std::string(120, 'k') + ".天";
  const std::string list =
      Tar({{key + ".wav", audio}, {key + ".txt", "x y\n"}, {"v.txt", ""}, {"v.wav", audio}});
  EXPECT_THAT(Listed(list), ElementsAre(key + "  0+16000 x y", "v  0+16000 "));
  EXPECT_EQ(FirstSamples(list), samples);
  fs::resize_file(folder / "shard.tar", 100'000);
  EXPECT_THAT(Read(list), FailsWith("shard.tar"));
  EXPECT_THAT(Read(Tar({{"u.txt", "x"}})), FailsWith("'u': has 1 .txt and 0 audio files"));
}

TEST_F(SpeechFormats, LhotsesOverlappingSupervisionsCountOnce) {
  const auto cut = [](const char* id, double start, double duration) {
    return absl::StrFormat(
        R"({"id": "%s", "start": %g, "duration": %g, "channel": 0, "supervisions": [)"
        R"({"id": "long", "start": %g, "duration": 0.75, "text": "x"}, {"id": "short", "start": %g, "duration": 0.25, "text": "y"}], )"
        R"("recording": {"sources": [{"type": "file", "channels": [0], "source": "a.wav"}]}})"
        "\n",
        id, start, duration, -start, 0.25 - start);
  };
  EXPECT_THAT(Listed(Put("cuts.jsonl", cut("short", 0.25, 0.25) + cut("long", 0, 0.75))),
              ElementsAre("short  4000+4000 y", "long  0+12000 x"));
}

TEST_F(SpeechFormats, Lhotse) {
  const std::string cut =
      R"({"id": "c", "start": 0.25, "duration": 0.5, "channel": 0, "supervisions": [)"
      R"({"id": "s", "recording_id": "r", "start": 0.125, "duration": 0.25, "text": "x", "speaker": "p"}], )"
      R"("recording": {"id": "r", "sources": [{"type": "file", "channels": [0], "source": "a.wav"}], "transforms": []}})";
  const auto changed = [&](std::string_view from, std::string_view to) {
    return Put("cuts.jsonl", absl::StrReplaceAll(cut, {{from, to}}));
  };
  EXPECT_THAT(Listed(Put("cuts.json", "[" + cut + "]")), ElementsAre("c p 6000+4000 x"));
  const std::string faster = changed("[]", R"([{"name": "Speed", "kwargs": {"factor": 1.25}}])");
  EXPECT_THAT(Listed(faster), ElementsAre("c p 7500+5000 x"));
  EXPECT_EQ(FirstSamples(faster).size(), 4000);
  EXPECT_THAT(Read(changed("[]", R"([{"name": "Volume"}])")), FailsWith("the transform 'Volume'"));
  EXPECT_THAT(Read(changed("0.125", "0.4")), FailsWith("beyond its cut"));
  EXPECT_THAT(Read(changed("\"supervisions\"", "\"tracks\"")), FailsWith("a mixed or padded cut"));
  EXPECT_THAT(Read(changed("\"recording\"", "\"features\"")), FailsWith("has no recording"));

  const std::string alone = Put(
      "supervisions.jsonl",
      R"({"id": "s", "recording_id": "r", "channel": 5, "start": 0, "duration": 0.01, "text": "x"})");
  EXPECT_THAT(Read(alone), FailsWith("their recordings are missing"));
  Put("recordings.jsonl",
      R"({"id": "r", "sources": [{"type": "file", "channels": [4, 5], "source": "two.wav"}]})");
  EXPECT_THAT(FirstSamples(alone), ElementsAre(0.25, 0.25));
}

}  // namespace
}  // namespace lockstep
