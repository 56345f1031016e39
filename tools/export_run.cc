// Writes what the PyTorch twin needs to repeat a Conformer run, and values to compare it with.
// Takes the flags of `train`. Under --out:
//
//   initial/            the model before step 1
//   plan.json           the steps, as lists of micro-batches of clips
//   step1.safetensors   step 1's filter banks, logits and gradients

#include "base/file.h"
#include "base/program.h"
#include "base/status.h"
#include "data/speech_corpus.h"
#include "models/asr/conformer.h"
#include "models/asr/speech_dataset.h"
#include "models/safetensors.h"
#include "trainer/train_flags.h"

namespace lockstep {
namespace {

void AddGradients(Task& task, const Step& step, const TrainOptions& options,
                  Communicator& communicator, NamedTensors& values) {
  const FlatParameters parameters(task.module());
  GradientReducer reducer(parameters, communicator, options.reducer, options.plan.micro_batches);
  int64_t count = 0;
  for (const std::vector<int64_t>& counts : step.counts) count += counts[0];
  for (const LoadedMicroBatch& mine : step.mine) {
    reducer.Backward(task.Loss(*mine.batch, RandomKey(0))[0].sum / count, false,
                     at::zeros({}, at::kLong));
  }
  const GradientSum sum = reducer.Finish().value();
  for (const FlatParameters::Entry& entry : parameters.entries) {
    const at::Tensor flat = sum.values.narrow(0, entry.begin, entry.parameter.numel());
    values["gradient." + entry.name] = (flat.to(at::kDouble) * sum.unit).view_as(entry.parameter);
  }
}

absl::Status AddFeaturesAndLogits(Task& task, const Step& step, const SpeechCorpus& corpus,
                                  NamedTensors& values) {
  for (const LoadedMicroBatch& mine : step.mine) {
    const auto& batch = dynamic_cast<const SpeechBatch&>(*mine.batch);
    const at::Tensor logits =
        dynamic_cast<Conformer&>(task.module())(batch.features, batch.frames, Dropout());
    for (int64_t clip = 0; const int64_t example : step.plan[mine.index].examples) {
      ASSIGN_OR_RETURN(const auto samples,
                       ReadAudio(corpus.utterances[example].audio, kFeatureSampleRate));
      Features features = FilterBank(samples);
      const std::string name = absl::StrCat(mine.index, ".", clip);
      values["features." + name] =
          at::from_blob(features.data(), {std::ssize(features), kMelBins}).clone();
      values["logits." + name] = logits[clip].slice(0, 0, SubsampledLength(batch.frames[clip]));
      ++clip;
    }
  }
  return absl::OkStatus();
}

Json ClipsOf(const Step& step, const SpeechCorpus& corpus) {
  Json micro_batches;
  for (const MicroBatch& micro_batch : step.plan) {
    Json& clips = micro_batches.emplace_back();
    for (const int64_t example : micro_batch.examples) {
      const Utterance& utterance = corpus.utterances[example];
      clips.push_back({{"path", utterance.audio.path},
                       {"text", utterance.text},
                       {"seconds", utterance.audio.seconds()}});
    }
  }
  return micro_batches;
}

absl::Status Main(const Arguments&) {
  ASSIGN_OR_RETURN(const RunOptions options, RunOptionsFromFlags());
  const std::unique_ptr<Communicator> alone = MakeSoloCommunicator();
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task, CreateTask(options.task));
  ASSIGN_OR_RETURN(const std::unique_ptr<Dataset> dataset,
                   task->Open(options.train_corpus, Split::kTrain));
  ASSIGN_OR_RETURN(const SpeechCorpus corpus, ReadSpeechCorpus(options.train_corpus, {}));
  RETURN_IF_ERROR(InitializeTask(*task, RandomKey(options.train.plan.seed), *alone));
  RETURN_IF_ERROR(PublishModel(*task, options.out / "initial"));

  Json steps;
  NamedTensors values;
  for (StepSource source(*dataset, options.train.plan, 0, 1);;) {
    ASSIGN_OR_RETURN(const std::optional<Step> step, source.Next());
    if (!step) break;
    steps.push_back(ClipsOf(*step, corpus));
    if (step->position.step > 1) continue;
    RETURN_IF_ERROR(AddFeaturesAndLogits(*task, *step, corpus, values));
    AddGradients(*task, *step, options.train, *alone, values);
  }
  RETURN_IF_ERROR(WriteJson(options.out / "plan.json", steps));
  return WriteSafetensors(options.out / "step1.safetensors", values);
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, "Exports a run for the PyTorch twin.", lockstep::Main);
}
