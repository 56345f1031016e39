// The loss of connectionist temporal classification (Graves et al. 2006).
#pragma once

#include "models/objectives/objective.h"

namespace lockstep {

// Returns the negative log-likelihood, in fp32. A target that does not fit its frames is left out
// of both the sum and the count.
Objective Ctc(double weight, int blank);

}  // namespace lockstep
