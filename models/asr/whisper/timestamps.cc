#include "models/asr/whisper/timestamps.h"

#include <algorithm>
#include <ranges>

namespace lockstep {

std::vector<TokenRange> BreakTheGrammar(std::span<const int> written, const SpecialTokens& tokens,
                                        int64_t latest_start) {
  const int first = tokens.first_timestamp;
  const int end = tokens.last_timestamp + 1;
  if (written.empty())
    return {{0, first}, {static_cast<int>(first + latest_start + 1), kMaxTokenId}};
  const TokenRange opt_out{tokens.no_timestamps, first};
  const auto is_time = [&](int token) { return tokens.IsTimestamp(token); };
  const auto backwards = std::views::reverse(written);
  const auto latest = std::ranges::find_if(backwards, is_time);
  if (latest == backwards.end()) return {opt_out};
  // Within a segment, its end must be later than its start.
  if (latest != backwards.begin()) return {opt_out, {first, *latest + 1}};
  const bool has_started = written.size() == 1 || is_time(backwards[1]);
  if (has_started) return {opt_out, {first, end}};
  return {opt_out, {first, *latest}, {0, tokens.end}, {end, kMaxTokenId}};
}

KeptPart KeepWholeSegments(const Tokens& written, const SpecialTokens& tokens, int64_t frames,
                           bool is_last) {
  const int64_t least = (tokens.last_timestamp - tokens.first_timestamp) / 30 + 1;
  const auto frame_at = [&](size_t place) -> int64_t {
    return written[place] - tokens.first_timestamp;
  };
  std::vector<size_t> ends;
  for (size_t place = 1; place < written.size(); ++place) {
    if (tokens.IsTimestamp(written[place]) && !tokens.IsTimestamp(written[place - 1]))
      ends.push_back(place);
  }
  // A segment that ends with the window may have been cut by it.
  if (!is_last && ends.size() > 1 && frame_at(ends.back()) > frames - least / 2) ends.pop_back();
  const bool is_finished =
      is_last && !ends.empty() &&
      (ends.back() + 1 == written.size() || frame_at(ends.back()) > frames - least);
  if (ends.empty() || is_finished) return {tokens.WithoutTimestamps(written), frames};
  return {tokens.WithoutTimestamps({written.begin(), written.begin() + ends.back()}),
          std::min(std::max(frame_at(ends.back()), least), frames)};
}

}  // namespace lockstep
