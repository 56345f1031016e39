// The flags that say how corpora lie on this machine.
#pragma once

#include "data/corpora/speech_corpus.h"

namespace lockstep {

SpeechSources SpeechSourcesFromFlags();
FieldNames FieldNamesFromFlags();

}  // namespace lockstep
