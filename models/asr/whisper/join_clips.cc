#include "models/asr/whisper/join_clips.h"

#include <algorithm>
#include <map>

namespace lockstep {
namespace {

constexpr size_t kMaxGroup = 32;
constexpr double kMaxLengthRatio = 1.15;
// A slot goes into the first of the last so many windows that has room.
constexpr int64_t kOpenWindows = 16;

}  // namespace

ClipJoiner::ClipJoiner(std::span<const ClipToJoin> clips, Room window) {
  std::map<std::string, std::vector<int64_t>> by_language;
  for (int64_t clip = 0; clip < std::ssize(clips); ++clip)
    by_language[clips[clip].language].push_back(clip);
  std::vector<Room> of_group;  // It is enough for any of the group's clips.
  std::vector<Room> left;
  for (auto& [language, own] : by_language) {
    std::ranges::stable_sort(own, {}, [&](int64_t clip) { return clips[clip].room.samples; });
    std::vector<Slot> slots;
    for (const int64_t clip : own) {
      const Room& room = clips[clip].room;
      if (slots.empty() || groups_.back().size() == kMaxGroup ||
          room.samples > kMaxLengthRatio * clips[groups_.back()[0]].room.samples) {
        groups_.emplace_back();
        of_group.emplace_back();
      }
      slots.push_back({std::ssize(groups_) - 1, std::ssize(groups_.back())});
      groups_.back().push_back(clip);
      of_group.back() = {room.samples, std::max(room.tokens, of_group.back().tokens)};
    }
    Shuffle(slots, RandomKey(0));
    const int64_t first = windows();
    for (const Slot& slot : slots) {
      const Room& room = of_group[slot.group];
      int64_t chosen = std::max(first, windows() - kOpenWindows);
      while (chosen < windows() &&
             (left[chosen].samples < room.samples || left[chosen].tokens < room.tokens))
        ++chosen;
      if (chosen == windows()) {
        windows_.emplace_back();
        left.push_back(window);
      }
      windows_[chosen].push_back(slot);
      left[chosen].samples -= room.samples;
      left[chosen].tokens -= room.tokens;
    }
  }
}

std::vector<int64_t> ClipJoiner::Clips(int64_t window, RandomKey epoch_key) const {
  std::vector<int64_t> clips;
  for (const auto [group, place] : windows_[window]) {
    std::vector<int64_t> dealt = groups_[group];
    Shuffle(dealt, epoch_key.With("group").With(group));
    clips.push_back(dealt[place]);
  }
  Shuffle(clips, epoch_key.With("order").With(window));
  return clips;
}

}  // namespace lockstep
