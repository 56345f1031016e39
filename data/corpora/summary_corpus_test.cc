#include "data/corpora/summary_corpus.h"

#include <absl/strings/str_join.h>
#include <zlib.h>

#include "base/testing/scratch_folder.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// "id: source => reference | reference; ..."
std::string Shown(const absl::StatusOr<SummaryCorpus>& corpus) {
  if (!corpus.ok()) return std::string(corpus.status().message());
  return absl::StrJoin(corpus->documents, "; ", [](std::string* out, const Document& document) {
    absl::StrAppend(out, document.id, ": ", document.source, " => ",
                    absl::StrJoin(document.references, " | "));
  });
}

absl::StatusOr<SummaryCorpus> Read(std::string_view text,
                                   const SummaryCorpusOptions& options = {}) {
  return ReadSummaryCorpus(ScratchFile("corpus", text), options);
}

fs::path Gzipped(std::string_view text, int repeats = 1) {
  fs::path path = ScratchFolder() / "corpus.jsonl.gz";
  gzFile file = gzopen(path.c_str(), "wb");
  for (int i = 0; i < repeats; ++i) gzwrite(file, text.data(), text.size());
  gzclose(file);
  return path;
}

TEST(SummaryCorpus, KnowsTheUsualFields) {
  EXPECT_EQ(Shown(Read(R"({"id": "c", "article": "a", "highlights": "x .\ny ."}
      {"id": 7, "document": "b", "summary": "x"}
      {"fname": "d", "dialogue": "c", "summary1": "x", "summary2": "y", "summary3": "z"}
      {"paper_id": "s", "source": ["d.", "e."], "target": ["x", "y"]})")),
            "c: a => x .\ny .; 7: b => x; d: c => x | y | z; s: d. e. => x | y");
  EXPECT_EQ(
      Shown(Read(R"({"k": "a", "body": "b", "text": "c"})", {.fields = {"body", "text", "k"}})),
      "a: b => c");
}

TEST(SummaryCorpus, ARecordsNumberIsAnIdLikeAnyOther) {
  EXPECT_THAT(Read(R"({"document": "a", "summary": "x"}
      {"id": 1, "document": "b", "summary": "y"})"),
              FailsWith("the id '1' is also on line 1"));
}

TEST(SummaryCorpus, EveryLayoutGivesTheSameDocuments) {
  const std::string expected = "1: a, \"b\" ]\n\nc => x; 2: \"d\" e => y";
  const std::string first = R"({"document": "a, \"b\" ]\n\nc", "summary": "x"})";
  const std::string second = R"({"document": "\"d\" e", "summary": "y", "more": [{}]})";
  for (const std::string& text : std::vector<std::string>{
           absl::StrCat(first, "\n", second), absl::StrCat("[", first, ",", second, "]"),
           absl::StrCat(" [\n", first, ",\n", second, "\n]\n"),
           "document,summary\r\n\"a, \"\"b\"\" ]\r\n\r\nc\",x\r\n\"\"\"d\"\" e\",y\r\n",
           "\ufeffMy export\nSummary ;note; DOCUMENT\nx;;\"a, \"\"b\"\" ]\n\nc\"\n;;\ny;1;\"d\" e;",
           "document\tsummary\n\"a, \"\"b\"\" ]\n\nc\"\tx\n\"d\" e\ty\n"}) {
    EXPECT_EQ(Shown(Read(text)), expected) << text;
    EXPECT_EQ(Shown(ReadSummaryCorpus(Gzipped(text), {})), expected);
  }
}

TEST(SummaryCorpus, ReadsAlignedLinesByAnyOfTheirNames) {
  const fs::path name = ScratchFile("val.source", "a\n\nb\n").replace_extension();
  Must(WriteFile(name.native() + ".target", "x\n\ny\n\n"));
  for (const char* suffix : {"", ".source", ".target"}) {
    EXPECT_EQ(Shown(ReadSummaryCorpus(name.native() + suffix, {})), "1: a => x; 2: b => y");
  }
  Must(WriteFile(name.native() + ".target", "x\ny\n"));
  EXPECT_THAT(ReadSummaryCorpus(name, {}), FailsWith("val.source has 3 lines"));
  EXPECT_THAT(ReadSummaryCorpus(name, {}), FailsWith("val.target has 2"));
}

TEST(SummaryCorpus, ListsEveryBadRecord) {
  constexpr std::string_view kArray = R"([{"id": "a", "document": "a", "summary": "x"},
      {"id": "a", "document": "a", "summary": "x"},
      {"document": " ", "summary": "x"},
      {"document": "a", "summary": [""]},
      {"document": "a"},
      {"document": "a", "text": "b", "summary": "x"},
      {"document": true, "summary": "x"},
      {"key": "k", "source": "a.wav", "source_len": 9, "target": "x"},
      "a"])";
  for (const char* expected :
       {"8 of the 9", "corpus:2: the id 'a' is also on line 1",
        "corpus:3: '3': \"document\" is empty", "corpus:4: '4': \"summary\" is empty",
        "--target_field names one", "several of the fields document, text", "must be a string",
        "FunASR speech record", "corpus:9: expected a JSON object"}) {
    EXPECT_THAT(Read(kArray), FailsWith(expected));
  }
  EXPECT_EQ(Must(Read(kArray, {.skip_bad_records = true})).skipped, 8);
}

TEST(SummaryCorpus, BrokenFilesNameTheCause) {
  EXPECT_THAT(Read(""), FailsWith("no usable record"));
  EXPECT_THAT(Read(R"([{"document": "a", "summary": "x"},)"), FailsWith("the array is not closed"));
  EXPECT_THAT(Read("a,b\n1,2\n"), FailsWith("nor a table whose header"));
  EXPECT_THAT(Read("a,b\n1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n"),
              testing::AllOf(FailsWith("Line 1 is 'a,b'"), testing::Not(FailsWith(":11"))));
  EXPECT_THAT(Read("document,summary\na,x\na, b,x\n"), FailsWith("corpus:3: the row has 3 cells"));
  EXPECT_THAT(Read("document,summary\n\"a,x\nb,y\n"), FailsWith("row from line 2 is never closed"));
  EXPECT_THAT(Read("document\tsummary\n\"a\tx\nb\"\ty\n"),
              FailsWith("corpus:2: a quote joins 2 lines"));
  const fs::path cut = Gzipped("{\"document\": \"a\", \"summary\": \"x\"}\n", 100);
  fs::resize_file(cut, fs::file_size(cut) - 9);
  EXPECT_THAT(ReadSummaryCorpus(cut, {}), FailsWith("damaged or truncated"));
  EXPECT_THAT(ReadSummaryCorpus(Gzipped(std::string(1 << 20, '\n'), 20), {}),
              FailsWith("expands beyond the limit"));
}

TEST(Documents, AreFilesLinesOrRecords) {
  const std::string text = ScratchFile("a.txt", "one\n\ntwo\n");
  const std::string corpus = ScratchFile("b.JSONL", R"({"id": "r", "article": "three"})");
  EXPECT_EQ(Shown(ReadDocuments({{text, corpus}}, false, {})),
            text + ": one\ntwo => ; " + corpus + ":r: three => ");
  EXPECT_THAT(ReadDocuments({{text}}, true, {}), FailsWith("a.txt:3: follows a blank line"));
  const std::string lines = ScratchFile("lines", "a\rb\r\nc\n\n");
  EXPECT_EQ(Shown(ReadDocuments({{lines}}, true, {})),
            lines + ":1: a\rb => ; " + lines + ":2: c => ");
  EXPECT_THAT(ReadDocuments({{ScratchFile("d.txt", R"({"text": "a"})")}}, false, {}),
              FailsWith("is JSON"));
  EXPECT_THAT(ReadDocuments({{ScratchFile("c.txt", " \n")}}, false, {}),
              FailsWith("c.txt is empty"));
}

TEST(SummaryCorpus, SlicesShareOutTheRecordsAndSeeTheOthersText) {
  const std::filesystem::path aligned = ScratchFile("a.source", "a\nb\nc\n\n");
  Must(WriteFile(aligned.parent_path() / "a.target", "A\nB\nC"));
  for (const auto& path : {aligned, ScratchFile("a.csv", "document,summary\na,A\nb,B\nc,C\n")}) {
    std::string found;
    for (const int64_t index : {0, 1}) {
      const SummaryCorpusOptions options{
          .slice = {index, 2},
          .other_text = [&](const std::string& text) { found += index == 0 ? text : ""; }};
      for (const Document& document : Must(ReadSummaryCorpus(path, options)).documents)
        found += " " + document.id + document.source + document.references[0];
    }
    EXPECT_EQ(found, "bB 1aA 3cC 2bB");
  }
}

}  // namespace
}  // namespace lockstep
