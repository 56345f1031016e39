// The topics of the flags that only some model families read.
#pragma once

namespace lockstep {

inline constexpr const char* kFieldsTopic = "fields";
inline constexpr const char* kBeamsTopic = "beams";
inline constexpr const char* kSpeechTopic = "speech";
inline constexpr const char* kSpecAugmentTopic = "spec_augment";
inline constexpr const char* kWav2Vec2Topic = "wav2vec2";
inline constexpr const char* kSummariesTopic = "summaries";

}  // namespace lockstep
