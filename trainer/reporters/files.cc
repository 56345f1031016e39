#include "trainer/reporters/files.h"

#include "base/status.h"
#include "eval/evaluation_report.h"
#include "trainer/reporters/event_file.h"
#include "trainer/reporters/metrics_file.h"
#include "trainer/reporters/pages/report_page.h"

namespace lockstep {
namespace {

// Each parameter feeds its module, and each module its parent. Returns the module's node.
std::string AddNodes(const torch::nn::Module& module, const std::string& path,
                     std::vector<GraphNode>& nodes) {
  const std::string kind = module.name().substr(module.name().rfind(':') + 1);
  GraphNode own{.name = absl::StrCat(path, "/(", kind, ")"), .kind = kind};
  for (const auto& parameter : module.named_parameters(/*recurse=*/false)) {
    nodes.push_back({.name = own.inputs.emplace_back(path + "/" + parameter.key()),
                     .kind = parameter->requires_grad() ? "Parameter" : "FrozenParameter",
                     .shape = parameter->sizes().vec()});
  }
  for (const auto& child : module.named_children())
    own.inputs.push_back(AddNodes(*child.value(), path + "/" + child.key(), nodes));
  return nodes.emplace_back(std::move(own)).name;
}

void AddScalars(const std::string& prefix, const Json& fields,
                std::map<std::string, double>& scalars) {
  for (const auto& [name, value] : fields.items()) {
    if (value.is_number()) scalars[absl::StrCat(prefix, "/", name)] = value;
  }
}

class FileReporter final : public Reporter {
 public:
  FileReporter(FileReportOptions options, MetricsFile metrics, EventFile events, ReportPage page,
               Pace pace)
      : options_(std::move(options)),
        metrics_(std::move(metrics)),
        events_(std::move(events)),
        page_(std::move(page)),
        pace_(std::move(pace)) {}

  absl::Status OnStep(const StepResult& result) override {
    const Position& position = result.position;
    pace_.Add(result);
    if (position.step % options_.log_every != 0 && !position.ends_run && !result.skipped)
      return absl::OkStatus();
    Json fields = result.losses.ToJson();
    fields.update({{"epoch_loss", result.epoch_losses.Total()},
                   {"examples", result.examples},
                   {"learning_rate", result.learning_rate},
                   {"grad_norm", result.gradient_norm},
                   {"skipped", result.skipped}});
    if (position.slices > 1) fields["slice"] = position.slice;
    if (result.loss_scale > 0) fields["loss_scale"] = result.loss_scale;
    if (!result.suspects.empty()) fields["suspects"] = result.suspects;
    return Record(position, "train", fields, pace_.Take());
  }

  absl::Status OnEvaluation(const DevResult& result) override {
    Json fields = result.summary.scores;
    fields["best"] = result.is_best;
    // A metric of the user's keeps its name.
    std::vector<DevOutput> outputs = result.summary.samples;
    for (DevOutput& output : outputs) output.source.clear();
    fields.emplace(kOutputsKey, outputs);
    if (!result.drift.empty()) fields.emplace(kDriftKey, result.drift);
    options_.scores = result.so_far;
    if (result.is_best) RETURN_IF_ERROR(WriteOutputs(result.evaluation, "best"));
    RETURN_IF_ERROR(Record(result.position, "dev", fields, Json::object()));
    RETURN_IF_ERROR(
        events_.AddOutputs(result.position.step, "dev/samples", result.summary.samples));
    return WritePage();
  }

  absl::Status OnAverage(const Evaluation& evaluation) override {
    options_.scores.average = evaluation.Summary();
    RETURN_IF_ERROR(WriteOutputs(evaluation, "average"));
    return WritePage();
  }

  absl::Status BeforeCheckpoint() override {
    RETURN_IF_ERROR(metrics_.Sync());
    return WritePage();
  }

 private:
  absl::Status Record(const Position& position, const std::string& split, const Json& fields,
                      const Json& timings) {
    Json record = {{"step", position.step}, {"epoch", position.epoch}, {"split", split}};
    record.update(fields);
    record["timings"] = timings;
    page_.Add(record);
    RETURN_IF_ERROR(metrics_.Add(std::move(record)));
    std::map<std::string, double> scalars;
    AddScalars(split, fields, scalars);
    AddScalars("timings", timings, scalars);
    return events_.AddScalars(position.step, scalars);
  }

  absl::Status WritePage() const {
    return WriteFile(options_.out / "report.html", page_.Html(options_.scores));
  }

  absl::Status WriteOutputs(const Evaluation& evaluation, const std::string& model) const {
    const std::filesystem::path folder = options_.out / ("dev_" + model);
    if (Exists(folder / "timings.json")) RETURN_IF_ERROR(KeepEarlier(folder, "is from `evaluate`"));
    RETURN_IF_ERROR(EvaluationReport::PrepareFolder(folder, options_.dev_corpus));
    const EvaluationReport::Subject subject{"../" + model, options_.dev_corpus};
    return EvaluationReport(evaluation, options_.scorer, *options_.dev, subject).Write(folder);
  }

  FileReportOptions options_;
  MetricsFile metrics_;
  EventFile events_;
  ReportPage page_;
  Pace pace_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reporter>> MakeFileReporter(FileReportOptions options,
                                                           const torch::nn::Module& module,
                                                           Pace pace) {
  ReportPage page(options.out, options.flags);
  ASSIGN_OR_RETURN(
      MetricsFile metrics,
      MetricsFile::Open(options.out / "metrics.jsonl", options.last_step,
                        options.repeats_evaluation, [&](const Json& record) { page.Add(record); }));
  ASSIGN_OR_RETURN(EventFile events,
                   EventFile::Create(options.out / "tensorboard", options.last_step + 1));
  std::vector<GraphNode> nodes;
  AddNodes(module, "model", nodes);
  RETURN_IF_ERROR(events.AddGraph(nodes));
  RETURN_IF_ERROR(events.AddHyperparameters(options.flags));
  return std::make_unique<FileReporter>(std::move(options), std::move(metrics), std::move(events),
                                        std::move(page), std::move(pace));
}

}  // namespace lockstep
