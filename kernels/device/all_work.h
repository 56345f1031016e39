// Every piece of device code. Those listed here get an entry point in the PTX.
#pragma once

#include "kernels/device/attention_work.h"
#include "kernels/device/convolution_work.h"
#include "kernels/device/ctc_work.h"
#include "kernels/device/element_work.h"
#include "kernels/device/noise_work.h"
#include "kernels/device/packing_work.h"
#include "kernels/device/step_work.h"
#include "kernels/device/token_work.h"

#define LOCKSTEP_FOR_EACH_WORK(EACH) \
  EACH(Activate)                     \
  EACH(AdamW)                        \
  EACH(AddAsIntegers)                \
  EACH(AttentionMask)                \
  EACH(AttentionWeights)             \
  EACH(BlockSquares)                 \
  EACH(ChooseTokens)                 \
  EACH(CtcGradient)                  \
  EACH(CtcPaths)                     \
  EACH(Depthwise)                    \
  EACH(DepthwiseTapGradients)        \
  EACH(Dropout)                      \
  EACH(MoveRows)                     \
  EACH(NormalNoise)                  \
  EACH(OffsetBiasGradient)           \
  EACH(PatchGradients)               \
  EACH(Patches)                      \
  EACH(Rotate)                       \
  EACH(SumRuns)
