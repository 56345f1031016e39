// The CTC loss and its gradient (Graves et al. 2006), with every sum in a fixed order.
#pragma once

#include "kernels/device/math.h"
#include "kernels/device/work.h"

namespace lockstep::device {

inline constexpr float kNever = -kInfinity;

inline float LogSum(float a, float b, float c) {
  const float most = -Min(-a, Min(-b, -c));
  // Min may pass over a NaN, which a sum does not.
  if (most == kNever) return a + b + c;
  return most + Log(Exp(a - most) + Exp(b - most) + Exp(c - most));
}

// A clip's states are its tokens, with the blank before, between and after them.
struct CtcProblem {
  int64_t Frames(int64_t clip) const { return targets[clip * (2 + max_tokens)]; }
  int64_t States(int64_t clip) const { return 2 * targets[clip * (2 + max_tokens) + 1] + 1; }
  int64_t Symbol(int64_t clip, int64_t state) const {
    return state % 2 == 0 ? blank : targets[clip * (2 + max_tokens) + 2 + state / 2];
  }
  int64_t Row(int64_t clip, int64_t frame) const { return (clip * max_frames + frame) * symbols; }
  float* Paths(int64_t clip, bool backwards, int64_t step) const {
    return paths + ((2 * clip + (backwards ? 1 : 0)) * max_frames + step) * (2 * max_tokens + 1);
  }

  const float* log_probabilities;  // [clip, frame, symbol]
  const int64_t* targets;          // A row for each clip: its frames, its tokens' count, and those.
  // [clip, direction, step, state]: the log-probability of all paths that are in the state at that
  // step. Backwards, steps and states count from the end.
  float* paths;
  float* losses;
  int64_t max_frames;
  int64_t max_tokens;
  int64_t symbols;
  int64_t blank;
};

// A group for each clip and direction. Fills `paths` and `losses`.
struct CtcPaths {
  static constexpr const char* kName = "CtcPaths";

  void operator()(int64_t group, const auto& lane) const {
    const int64_t clip = group / 2;
    const bool backwards = group % 2 == 1;
    const int64_t frames = problem.Frames(clip);
    const int64_t states = problem.States(clip);
    const auto symbol = [&](int64_t state) {
      return problem.Symbol(clip, backwards ? states - 1 - state : state);
    };
    for (int64_t step = 0; step < frames; ++step) {
      const float* row =
          problem.log_probabilities + problem.Row(clip, backwards ? frames - 1 - step : step);
      Share(lane, 0, states, [&](int64_t state) {
        float arriving = state < 2 ? 0 : kNever;
        if (step > 0) {
          const float* before = problem.Paths(clip, backwards, step - 1) + state;
          const bool may_skip = state > 1 && symbol(state) != symbol(state - 2);
          arriving =
              LogSum(before[0], state > 0 ? before[-1] : kNever, may_skip ? before[-2] : kNever);
        }
        problem.Paths(clip, backwards, step)[state] = arriving + row[symbol(state)];
      });
      lane.Sync();
    }
    if (backwards || lane.index() > 0) return;
    const float* end = problem.Paths(clip, false, frames - 1) + states;
    problem.losses[clip] = -LogSum(end[-1], states > 1 ? end[-2] : kNever, kNever);
  }

  CtcProblem problem;
};

// A lane has a whole frame, so no two add to one place. `gradient` starts as zeros, and the
// forward paths are overwritten.
struct CtcGradient {
  static constexpr const char* kName = "CtcGradient";
  static constexpr int64_t kFramesInGroup = 32;

  void operator()(int64_t group, const auto& lane) const {
    const int64_t groups_in_clip = CeilDivide(problem.max_frames, kFramesInGroup);
    const int64_t clip = group / groups_in_clip;
    const int64_t first = group % groups_in_clip * kFramesInGroup;
    const int64_t frames = problem.Frames(clip);
    const int64_t states = problem.States(clip);
    Share(lane, first, Min(first + kFramesInGroup, frames), [&](int64_t frame) {
      float* shares = problem.Paths(clip, false, frame);
      const float* from = problem.Paths(clip, true, frames - 1 - frame);
      const auto place = [&](int64_t state) {
        return problem.Row(clip, frame) + problem.Symbol(clip, state);
      };
      float total = 0;
      for (int64_t state = 0; state < states; ++state) {
        // Both directions include this frame's symbol.
        shares[state] = Exp(shares[state] + from[states - 1 - state] -
                            problem.log_probabilities[place(state)] + problem.losses[clip]);
        total += shares[state];
      }
      // The total is 1 but for rounding, most of which a frame's states have in common.
      const float scale = total > 0 ? 1 / total : 1;
      for (int64_t state = 0; state < states; ++state)
        gradient[place(state)] -= shares[state] * scale;
    });
  }

  CtcProblem problem;
  float* gradient;  // Of each clip's loss by its log-probabilities.
};

}  // namespace lockstep::device
