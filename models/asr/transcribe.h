// From a recognizer's outputs to its texts, by the search that its settings name.
#pragma once

#include "models/asr/speech_dataset.h"

namespace lockstep {

// Returns the texts of the batch's clips, and their details: up to `nbest` hypotheses, and for
// windows the times of the words. It leaves the losses empty.
Predictions Transcribe(const SpeechBatch& batch, const EncodedSpeech& encoded,
                       const SpeechModel& model, const SpeechSettings& settings, int64_t nbest);

}  // namespace lockstep
