#include "trainer/reporters/report_page.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>

#include "trainer/reporters/html.h"

namespace lockstep {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 1120px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em; overflow-wrap: anywhere }
h2 { font-size: 1.15em; margin-top: 2em }
.tiles { display: grid; align-items: start; grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)); gap: 1.5em }
figure { margin: 0 }
figcaption span { float: right; font-weight: 600 }
svg text { font-size: 11px; fill: currentColor; opacity: .7 }
svg line { stroke: #8884 }
polyline { fill: none; stroke: #2f7ed8; stroke-width: 1.6; stroke-linejoin: round }
circle { fill: #2f7ed8 }
table { border-collapse: collapse }
caption { text-align: left; font-weight: 600 }
th, td { text-align: left; vertical-align: top; padding: .35em 1.2em .35em 0; border-top: 1px solid #8884 }
.text { overflow-wrap: anywhere; unicode-bidi: plaintext }
</style>
)";

std::string ScoresTable(const Json& scores) {
  std::string html = "<table>\n";
  for (const auto& [name, value] : scores.items()) {
    const std::string text = value.is_number_float() ? absl::StrFormat("%.3f", value.get<double>())
                             : value.is_string()     ? value.get<std::string>()
                                                     : value.dump();
    absl::StrAppend(&html, "<tr><th>", Escaped(name), "<td>", Escaped(text), "\n");
  }
  return html + "</table>\n";
}

std::string WorstTable(const DevSummary& summary) {
  std::string html =
      absl::StrCat("<table>\n<tr><th>", Escaped(summary.metric), "<th>Id<th>Reference<th>Model\n");
  for (const DevOutput& output : summary.worst) {
    absl::StrAppendFormat(&html, "<tr><td>%.1f", output.score);
    for (const std::string& text : {output.id, output.reference, output.text})
      absl::StrAppend(&html, "<td class=\"text\">", Escaped(text));
    html += "\n";
  }
  return html + "</table>\n";
}

}  // namespace

void ReportPage::Curve::Add(Point point) {
  constexpr size_t kMaxPoints = 600;
  const auto blend = [](Point a, Point b, double share) {
    return Point{std::lerp(a.step, b.step, share), std::lerp(a.value, b.value, share)};
  };
  if (in_last < stride) {
    points.back() = blend(points.back(), point, 1.0 / ++in_last);
    return;
  }
  if (points.size() == kMaxPoints) {
    for (size_t i = 0; i < kMaxPoints / 2; ++i)
      points[i] = blend(points[2 * i], points[2 * i + 1], 0.5);
    points.resize(kMaxPoints / 2);
    stride *= 2;
  }
  points.push_back(point);
  in_last = 1;
}

std::string ReportPage::Curve::Svg() const {
  constexpr double kLeft = 62;
  constexpr double kRight = 354;
  constexpr double kTop = 10;
  constexpr double kBottom = 160;
  const auto [least, most] = std::ranges::minmax(points, {}, &Point::value);
  // A loss that falls a hundredfold would be a flat line for most of a linear axis.
  const bool logarithmic =
      name.ends_with("loss") && least.value > 0 && most.value > 20 * least.value;
  const auto scaled = [&](double value) { return logarithmic ? std::log(value) : value; };
  const auto share = [](double value, double low, double high) {
    return high > low ? (value - low) / (high - low) : 0.5;
  };
  std::string svg = R"(<svg viewBox="0 0 360 180" role="img">)";
  for (const double level : {0.0, 0.5, 1.0}) {
    const double y = std::lerp(kBottom, kTop, level);
    const double value = std::lerp(scaled(least.value), scaled(most.value), level);
    if (level != 0.5 && least.value == most.value) continue;
    absl::StrAppendFormat(
        &svg,
        R"(<line x1="%g" x2="%g" y1="%g" y2="%g"/><text x="%g" y="%g" text-anchor="end">%.3g</text>)",
        kLeft, kRight, y, y, kLeft - 4, y + 4, logarithmic ? std::exp(value) : value);
  }
  absl::StrAppendFormat(
      &svg,
      R"(<text x="%g" y="176">step %.0f%s</text><text x="%g" y="176" text-anchor="end">%.0f</text>)",
      kLeft, points.front().step, logarithmic ? " (values on a log scale)" : "", kRight,
      points.back().step);
  std::string line;
  double x = 0;
  double y = 0;
  for (const Point& point : points) {
    x = std::lerp(kLeft, kRight, share(point.step, points.front().step, points.back().step));
    y = std::lerp(kBottom, kTop,
                  share(scaled(point.value), scaled(least.value), scaled(most.value)));
    absl::StrAppendFormat(&line, "%.1f,%.1f ", x, y);
  }
  return svg +
         absl::StrFormat(R"(<polyline points="%s"/><circle cx="%.1f" cy="%.1f" r="3"/></svg>)",
                         line, x, y);
}

void ReportPage::Add(const Json& record) {
  const auto step = record.at("step").get<double>();
  const std::string split = StringField(record, "split").value_or("");
  reached_ = absl::StrCat("Up to step ", record["step"].dump(), ", in epoch ",
                          record.value("epoch", Json()).dump(), ".");
  history_.Add(record);
  if (record.value("skipped", Json()) == true) return;
  // Counts are whole numbers, and have no curve.
  for (const auto& [key, value] : record.items()) {
    if (!value.is_number_float() || !std::isfinite(value.get<double>())) continue;
    // With one term, its curve would repeat the loss's.
    if (key.ends_with("_loss") && value == record.value("loss", Json())) continue;
    const std::string name = absl::StrCat(split, " ", key);
    auto curve = std::ranges::find(curves_, name, &Curve::name);
    if (curve == curves_.end())
      curve = curves_.insert(
          split == "dev"
              ? std::ranges::find_if(
                    curves_, [](const Curve& other) { return !other.name.starts_with("dev "); })
              : curves_.end(),
          {.name = name});
    curve->Add({step, value.get<double>()});
  }
}

std::string ReportPage::Html(const std::optional<DevSummary>& best) const {
  std::string html = absl::StrCat(kHead, "<title>", Escaped(title_), "</title>\n<h1>",
                                  Escaped(title_), "</h1>\n<p>", Escaped(reached_));
  if (best)
    absl::StrAppend(&html, " The best model is from step ", best->step, ": dev ",
                    Escaped(best->text));
  html += "\n<h2>Curves</h2>\n<div class=\"tiles\">\n";
  for (const Curve& curve : curves_) {
    absl::StrAppendFormat(&html,
                          "<figure><figcaption>%s <span>%.4g</span></figcaption>%s</figure>\n",
                          Escaped(curve.name), curve.points.back().value, curve.Svg());
  }
  html += "</div>\n" + history_.Html();
  if (!best)
    return html +
           "<p>Scores and examples appear after an evaluation on <code>--dev</code>.\n</html>\n";
  return absl::StrCat(html, "<h2>The best model's dev scores</h2>\n", ScoresTable(best->scores),
                      "<h2>Its worst examples</h2>\n", WorstTable(*best), "</html>\n");
}

bool IsReportPage(std::string_view html) {
  // Every release begins its page with these lines.
  return html.starts_with(kHead.substr(0, kHead.find("<style>")));
}

}  // namespace lockstep
