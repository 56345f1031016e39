// Writes what a PyTorch twin needs to repeat a run, and values to compare it with.
// Takes the flags of `train`. Under --out:
//
//   initial/            the model with first weights
//   plan.json           the steps, as lists of micro-batches of examples
//   step1.safetensors   with --values: step 1's logits, gradients and filter banks

#include "base/file.h"
#include "base/program/program.h"
#include "base/status.h"
#include "data/corpora/speech_corpus.h"
#include "data/features/filter_bank.h"
#include "eval/replicas.h"
#include "models/asr/speech_dataset.h"
#include "models/asr/whisper/whisper.h"
#include "models/asr/whisper/whisper_dataset.h"
#include "models/io/safetensors.h"
#include "models/summarization/summary_dataset.h"
#include "trainer/run_flags.h"
#include "trainer/store/replicated_store.h"

DEFINE_bool(values, false, "Also write step1.safetensors.");
DEFINE_bool(gradients, true, "With the gradients in it.");

namespace lockstep {
namespace {

void AddGradients(Task& task, const Step& step, const StepOptions& options,
                  Communicator& communicator, NamedTensors& values) {
  const auto store =
      MakeReplicatedStore(task.module(), communicator, {.reduction = options.store.reduction});
  store->BeginStep({at::zeros({1}, at::kLong), options.plan.micro_batches});
  const std::vector<LossTerm> terms = task.terms(Split::kTrain);
  std::vector<int64_t> totals(terms.size());
  for (const std::vector<int64_t>& counts : step.counts)
    std::ranges::transform(totals, counts, totals.begin(), std::plus());
  for (const LoadedMicroBatch& mine : step.mine) {
    at::Tensor loss = at::zeros({});
    for (size_t i = 0; const LossSum& part : task.Loss(*mine.batch, RandomKey(0))) {
      loss = loss + part.sum * terms[i].weight / totals[i];
      ++i;
    }
    store->Backward(loss, /*micro_batch=*/0, /*last=*/false);
  }
  const GradientSum sum = store->FinishStep().value();
  for (const FlatParameters::Entry& entry : store->parameters().entries) {
    values["gradient." + entry.name] = sum.Of(entry.In(sum.values));
  }
}

absl::Status AddFeaturesAndLogits(const Recognizer& network, const Step& step,
                                  const SpeechCorpus& corpus, NamedTensors& values) {
  for (const LoadedMicroBatch& mine : step.mine) {
    const at::NoGradGuard no_grad;
    const auto& batch = dynamic_cast<const SpeechBatch&>(*mine.batch);
    const EncodedSpeech encoded = network.Encode(batch.features, batch.lengths, std::nullopt);
    for (int64_t clip = 0; const int64_t example : step.plan[mine.index].examples) {
      ASSIGN_OR_RETURN(const auto samples,
                       ReadAudio(corpus.utterances[example].audio, kFeatureSampleRate));
      Features features = FilterBank(samples);
      const std::string name = absl::StrCat(mine.index, ".", clip);
      values["features." + name] =
          at::from_blob(features.data(), {std::ssize(features), kMelBins}).clone();
      values["logits." + name] = encoded.logits[clip].slice(0, 0, batch.targets[clip].frames);
      ++clip;
    }
  }
  return absl::OkStatus();
}

// Each window must be one clip, and `folder` must store a language.
absl::Status AddFeaturesAndLogits(const Whisper& network, const Step& step,
                                  const std::filesystem::path& folder, NamedTensors& values) {
  const at::NoGradGuard no_grad;
  ASSIGN_OR_RETURN(const Json config, ReadJsonObject(folder / kConfigFile));
  ASSIGN_OR_RETURN(const WhisperSettings settings,
                   WhisperSettings::Resolve({config, folder}, {}, {}));
  for (const LoadedMicroBatch& mine : step.mine) {
    const auto& batch = dynamic_cast<const WhisperBatch&>(*mine.batch);
    std::vector<Tokens> targets;
    for (const WhisperBatch::Window& window : batch.windows) {
      Tokens& target = targets.emplace_back(settings.Prefix(settings.language, false));
      std::ranges::copy(window.target.tokens, std::back_inserter(target));
      target.push_back(settings.tokens.end);
    }
    values[absl::StrCat("features.", mine.index)] = batch.features;
    values[absl::StrCat("logits.", mine.index)] =
        network.Encode(batch.features)->Logits(targets, {});
  }
  return absl::OkStatus();
}

Tokens EndedTarget(const SummaryBatch& batch, size_t row) {
  Tokens tokens = batch.targets[row].tokens;
  tokens.push_back(batch.end_token);
  return tokens;
}

void AddLogits(const Summarizer& network, const Step& step, NamedTensors& values) {
  const at::NoGradGuard no_grad;
  for (const LoadedMicroBatch& mine : step.mine) {
    const auto& batch = dynamic_cast<const SummaryBatch&>(*mine.batch);
    std::vector<Tokens> targets(batch.targets.size());
    for (size_t row = 0; row < targets.size(); ++row) targets[row] = EndedTarget(batch, row);
    values[absl::StrCat("logits.", mine.index)] =
        network.Encode(batch.sources, Dropout())->Logits(targets, {});
  }
}

Json Describe(const Utterance& utterance) {
  return {{"path", utterance.audio.source.path},
          {"text", utterance.text},
          {"seconds", utterance.audio.seconds()}};
}

Json Describe(const SummaryBatch& batch, int64_t row) {
  return {{"source", batch.sources[row]},
          {"target", EndedTarget(batch, row)},
          {"references", batch.targets[row].references}};
}

// `speech` is absent for summaries.
Json ExamplesOf(const Step& step, const Dataset& dataset,
                const std::optional<SpeechCorpus>& speech) {
  Json micro_batches;
  for (const LoadedMicroBatch& mine : step.mine) {
    for (int64_t row = 0; const int64_t example : step.plan[mine.index].examples) {
      Json json = speech ? Describe(speech->utterances[example])
                         : Describe(dynamic_cast<const SummaryBatch&>(*mine.batch), row++);
      json.update({{"index", example}, {"length", dataset.lengths()[example]}});
      micro_batches[mine.index].push_back(std::move(json));
    }
  }
  return micro_batches;
}

absl::Status Main(const Arguments&) {
  ASSIGN_OR_RETURN(const RunOptions options, RunOptionsFromFlags());
  at::set_num_threads(options.job.threads);
  const std::unique_ptr<Communicator> alone = MakeSoloCommunicator();
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task, CreateTask(options.task));
  ASSIGN_OR_RETURN(TrainingData data, TrainingData::Open(*task, options.train_corpus));
  ASSIGN_OR_RETURN(const Dataset* dataset, data.Hold(0));
  const auto* summarizer = dynamic_cast<const Summarizer*>(&task->module());
  std::optional<SpeechCorpus> speech;
  if (summarizer == nullptr) {
    ASSIGN_OR_RETURN(
        speech, ReadSpeechCorpus(options.train_corpus, {.text_rules = task->text_rules().value()}));
  }
  RETURN_IF_ERROR(InitializeTask(*task, RandomKey(options.step.plan.seed), *alone));
  RETURN_IF_ERROR(PublishModel(*task, options.out / "initial"));

  Json steps;
  NamedTensors values;
  for (StepSource source(data, options.step.plan, *alone);;) {
    ASSIGN_OR_RETURN(const std::optional<Step> step, source.Next());
    if (!step) break;
    steps.push_back(ExamplesOf(*step, *dataset, speech));
    if (step->position.step > 1 || !FLAGS_values) continue;
    if (const auto* recognizer = dynamic_cast<const Recognizer*>(&task->module()))
      RETURN_IF_ERROR(AddFeaturesAndLogits(*recognizer, *step, *speech, values));
    if (const auto* whisper = dynamic_cast<const Whisper*>(&task->module()))
      RETURN_IF_ERROR(AddFeaturesAndLogits(*whisper, *step, options.out / "initial", values));
    if (summarizer != nullptr) AddLogits(*summarizer, *step, values);
    if (FLAGS_gradients) AddGradients(*task, *step, options.step, *alone, values);
  }
  RETURN_IF_ERROR(WriteJson(options.out / "plan.json", steps));
  return FLAGS_values ? WriteSafetensors(options.out / "step1.safetensors", values)
                      : absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  lockstep::DeclareRunFlags();
  return lockstep::RunProgram(argc, argv, "Exports a run for the PyTorch twin.", lockstep::Main);
}
