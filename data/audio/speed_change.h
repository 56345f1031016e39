// Speed perturbation's change of a clip's speed, which is a third of the time that loading takes if
// a general resampler does it. Here it is one matrix product.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace lockstep {

// Returns `size` samples of the signal played at `speed`, or nothing unless the speed is a multiple
// of 0.05 from 0.5 to 2. Tones up to 0.87 of the highest frequency that both speeds can hold keep
// their amplitude within 0.1%, and those beyond 1.04 of it lose over 70 dB.
std::optional<std::vector<float>> ChangeSpeed(std::span<const float> samples, double speed,
                                              int64_t size);

}  // namespace lockstep
