#pragma once

namespace lockstep::device {

// The PTX of entry_points.cc.
extern const char* const kPtx;

}  // namespace lockstep::device
