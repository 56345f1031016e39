#include "trainer/reporters/pages/html.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "base/text/text.h"

namespace lockstep {
namespace {

// Every release begins its pages with these lines.
constexpr std::string_view kOpening = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
)";

constexpr std::string_view kStyle = R"(<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 1120px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em }
h1, p, li, summary, .text { overflow-wrap: anywhere }
h2 { font-size: 1.15em; margin-top: 2em }
h3 { font-size: 1em; overflow-wrap: anywhere }
.tiles { display: grid; align-items: start; grid-template-columns: repeat(auto-fill, minmax(min(320px, 100%), 1fr)); gap: 1.5em }
.wide { overflow-x: auto }
.wide td { white-space: pre-wrap }
.wide table:has(th:nth-child(4)) { width: max-content; max-width: 74em }
.notice { border-left: 4px solid #e69f00; padding-left: .7em }
.key { display: inline-block; margin-right: 1.5em }
.key svg { width: 30px; height: 10px }
figure { margin: 0 }
figcaption span { float: right; font-weight: 600 }
svg text { font-size: 11px; fill: currentColor; opacity: .7 }
svg line { stroke: #8884 }
svg line.best { stroke: #009e73; stroke-dasharray: 4 3 }
polyline { fill: none; stroke-width: 1.6; stroke-linejoin: round }
table { border-collapse: collapse; margin-bottom: .5em }
caption { text-align: left; font-weight: 600 }
th, td { text-align: left; vertical-align: top; padding: .35em 1.2em .35em 0 }
tr { border-top: 1px solid #8884 }
th { white-space: nowrap }
.tiles table { width: 100% }
.tiles th { width: 1% }
.text { unicode-bidi: plaintext }
summary { cursor: pointer }
del, ins { border-radius: 3px; padding: 0 1px }
del { background: #d55e0040; text-decoration: none }
ins { background: #2f7ed840; text-decoration: underline }
</style>
)";

}  // namespace

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string Page(std::string_view title, std::string_view body) {
  return absl::StrCat(kOpening, kStyle, "<title>", Escaped(title), "</title>\n<h1>", Escaped(title),
                      "</h1>\n", body, "</html>\n");
}

bool IsOwnPage(std::string_view html) { return html.starts_with(kOpening); }

std::string ExampleHeading(std::string_view caption, std::string_view source) {
  constexpr size_t kShownCharacters = 120;
  std::string html =
      absl::StrCat("<table>\n<caption class=\"text\">", Escaped(caption), "</caption>\n");
  const std::vector<std::string_view> characters = Characters(source);
  if (characters.size() <= kShownCharacters)
    return source.empty() ? html : html + ExampleRow("Source", Escaped(source));
  const size_t cut = characters[kShownCharacters].data() - source.data();
  return html + ExampleRow("Source",
                           absl::StrCat("<details><summary>", Escaped(source.substr(0, cut)),
                                        "…</summary>…", Escaped(source.substr(cut)), "</details>"));
}

std::string ExampleRow(std::string_view label, std::string_view html) {
  return absl::StrCat("<tr><th>", Escaped(label), "<td class=\"text\">", html, "\n");
}

std::string TableAsHtml(const TextTable& table) {
  std::string html = "<div class=\"wide\"><table>\n";
  for (const std::vector<std::string>& row : table) {
    html += "<tr>";
    for (const std::string& cell : row)
      absl::StrAppend(&html, &row == table.data() ? "<th>" : "<td>", Escaped(cell));
    html += "\n";
  }
  return html + "</table></div>\n";
}

std::string TableAsText(const TextTable& table) {
  std::vector<int64_t> widths;
  for (const std::vector<std::string>& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], DisplayWidth(Printable(row[i])));
  }
  std::string text;
  for (const std::vector<std::string>& row : table) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = Printable(row[i]);
      absl::StrAppend(&line, "  ", cell, std::string(widths[i] - DisplayWidth(cell), ' '));
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

}  // namespace lockstep
