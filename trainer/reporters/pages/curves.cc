#include "trainer/reporters/pages/curves.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "trainer/reporters/pages/html.h"

namespace lockstep {
namespace {

using Point = Curve::Point;

constexpr double kLeft = 62;
constexpr double kRight = 354;
constexpr double kTop = 10;
constexpr double kBottom = 160;

// Most people who are colour-blind can tell these apart (Okabe and Ito 2008).
constexpr std::array kColours = {"#2f7ed8", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"};

std::string Line(size_t place, std::string_view points) {
  const size_t round = place / kColours.size();
  return absl::StrFormat(R"(<polyline stroke="%s" stroke-dasharray="%d %d" points="%s"/>)",
                         kColours[place % kColours.size()], 2 * round, round > 0 ? 3 : 0, points);
}

// Says whether the second half of a falling curve would lie flat on the floor of a linear axis.
bool NeedsLogAxis(const Curve& curve) {
  const std::span<const Point> all = curve.points();
  const auto highest = [](auto points) {
    return std::ranges::max(points, {}, &Point::value).value;
  };
  return highest(all) > 4 * highest(all.last((all.size() + 1) / 2));
}

struct Axes {
  static Axes For(std::span<const Curve* const> curves) {
    Axes axes;
    for (const Curve* curve : curves) {
      if (curve == nullptr) continue;
      axes.is_log = axes.is_log || NeedsLogAxis(*curve);
      for (const auto [step, value] : curve->points()) {
        axes.last_step = std::max(axes.last_step, step);
        axes.least = std::min(axes.least, value);
        axes.most = std::max(axes.most, value);
        if (value > 0) axes.least_above_0 = std::min(axes.least_above_0, value);
      }
    }
    axes.is_log = axes.is_log && axes.least >= 0;
    return axes;
  }

  // An error rate may reach 0, which a log axis puts somewhat below the least other value.
  double Scaled(double value) const {
    return is_log ? std::log(std::max(value, least_above_0 / 2)) : value;
  }
  double X(double step) const { return std::lerp(kLeft, kRight, step / last_step); }
  double Y(double value) const {
    const double range = Scaled(most) - Scaled(least);
    return std::lerp(kBottom, kTop, range > 0 ? (Scaled(value) - Scaled(least)) / range : 0.5);
  }

  std::string Svg() const {
    std::string svg;
    const double middle = std::midpoint(Scaled(least), Scaled(most));
    for (const double value : std::set{least, is_log ? std::exp(middle) : middle, most}) {
      absl::StrAppendFormat(
          &svg,
          R"(<line x1="%g" x2="%g" y1="%.1f" y2="%.1f"/><text x="%g" y="%.1f" text-anchor="end">%.3g</text>)",
          kLeft, kRight, Y(value), Y(value), kLeft - 4, Y(value) + 4, value);
    }
    return svg +
           absl::StrFormat(
               R"(<text x="%g" y="176">step 0%s</text><text x="%g" y="176" text-anchor="end">%.0f</text>)",
               kLeft, is_log ? " (values on a log scale)" : "", kRight, last_step);
  }

  double last_step = 1;
  double least = INFINITY;
  double least_above_0 = INFINITY;
  double most = -INFINITY;
  bool is_log = false;
};

}  // namespace

void Curve::Add(Point point) {
  constexpr size_t kMaxPoints = 600;
  const auto blend = [](Point a, Point b, double share) {
    return Point{std::lerp(a.step, b.step, share), std::lerp(a.value, b.value, share)};
  };
  if (in_last_ < stride_) {
    points_.back() = blend(points_.back(), point, 1.0 / ++in_last_);
    return;
  }
  if (points_.size() == kMaxPoints) {
    for (size_t i = 0; i < kMaxPoints / 2; ++i)
      points_[i] = blend(points_[2 * i], points_[2 * i + 1], 0.5);
    points_.resize(kMaxPoints / 2);
    stride_ *= 2;
  }
  points_.push_back(point);
  in_last_ = 1;
}

void AddToCurves(const Json& record, std::vector<Curve>& curves) {
  if (record.value("skipped", Json()) == true) return;
  const std::string split = StringField(record, "split").value_or("");
  const auto is_of_training = [](const Curve& curve) { return !curve.name().starts_with("dev "); };
  // Counts are whole numbers, and have no curve.
  for (const auto& [key, value] : record.items()) {
    if (!value.is_number_float() || !std::isfinite(value.get<double>())) continue;
    // With one term, its curve would repeat the loss's.
    if (key.ends_with("_loss") && value == record.value("loss", Json())) continue;
    const std::string name = absl::StrCat(split, " ", key);
    auto curve = std::ranges::find(curves, name, &Curve::name);
    if (curve == curves.end())
      curve = curves.emplace(split == "dev" ? std::ranges::find_if(curves, is_of_training) : curve,
                             name);
    curve->Add({record.at("step").get<double>(), value.get<double>()});
  }
}

std::string Chart(std::span<const Curve* const> curves, std::optional<int64_t> best_step) {
  Axes axes = Axes::For(curves);
  const Curve& first = **std::ranges::find_if(curves, [](auto* each) { return each != nullptr; });
  if (first.name().ends_with("learning_rate")) axes.is_log = false;
  axes.last_step = std::max<double>(axes.last_step, best_step.value_or(0));
  std::string svg = axes.Svg();
  if (best_step) {
    absl::StrAppendFormat(&svg, R"(<line class="best" x1="%.1f" x2="%.1f" y1="%g" y2="%g"/>)",
                          axes.X(*best_step), axes.X(*best_step), kTop, kBottom);
  }
  for (size_t place = 0; place < curves.size(); ++place) {
    if (curves[place] == nullptr) continue;
    std::string points;
    for (const auto [step, value] : curves[place]->points())
      absl::StrAppendFormat(&points, "%.1f,%.1f ", axes.X(step), axes.Y(value));
    const auto [step, value] = curves[place]->points().back();
    absl::StrAppendFormat(&svg, R"(%s<circle fill="%s" cx="%.1f" cy="%.1f" r="3"/>)",
                          Line(place, points), kColours[place % kColours.size()], axes.X(step),
                          axes.Y(value));
  }
  const std::string last =
      curves.size() == 1 ? absl::StrFormat("<span>%.4g</span>", first.points().back().value) : "";
  return absl::StrCat("<figure><figcaption>", Escaped(first.name()), " ", last,
                      R"(</figcaption><svg viewBox="0 0 360 180" role="img">)", svg,
                      "</svg></figure>\n");
}

std::string ChartKey(std::span<const std::string> names) {
  std::string html = "<p>";
  for (size_t place = 0; place < names.size(); ++place) {
    absl::StrAppend(&html, R"(<span class="key"><svg>)", Line(place, "0,5 30,5"), "</svg> ",
                    Escaped(names[place]), "</span>");
  }
  return html + "\n";
}

}  // namespace lockstep
