// All that a new summarizer or recognizer needs beside api/lockstep.h, which this header includes.
// docs/stability.md lists the names that are stable. The headers that declare them may move.
#pragma once

// IWYU pragma: begin_exports
#include "api/lockstep.h"
#include "models/asr/recognizer.h"
#include "models/nn/decoder.h"
#include "models/summarization/summarizer.h"
// IWYU pragma: end_exports
