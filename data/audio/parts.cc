#include "data/audio/parts.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <cstring>

#include "base/status.h"
#include "data/audio/chunks.h"
#include "data/audio/ogg_link.h"

namespace lockstep {
namespace {

using std::string_view_literals::operator""sv;

constexpr int kHeadBytes = 20;

// How each file of a format begins. The tests are so strict that coded audio never passes them.
struct Opening {
  std::string_view mark;
  size_t mark_offset;
  bool (*is_confirmed)(std::string_view head);

  bool Begins(std::string_view head) const {
    return head.substr(mark_offset).starts_with(mark) && is_confirmed(head);
  }
};

constexpr Opening kId3{"ID3", 0, [](std::string_view head) {
                         const auto is_digit = [](char c) { return (c & 0x80) == 0; };
                         return head[3] >= 2 && head[3] <= 4 && head[4] == 0 &&
                                (head[5] & 0x0f) == 0 &&
                                std::ranges::all_of(head.substr(6, 4), is_digit);
                       }};

constexpr Opening kId3WithFrame{"ID3", 0, [](std::string_view head) {
                                  return kId3.Begins(head) &&
                                         std::ranges::all_of(head.substr(10, 3), [](char c) {
                                           return absl::ascii_isupper(c) || absl::ascii_isdigit(c);
                                         });
                                }};

constexpr Opening kOpenings[] = {
    {"fLaC", 0,
     [](std::string_view head) {
       return (head[4] & 0x7f) == 0 && head.substr(5, 3) == "\0\0\x22"sv;
     }},
    {"ftyp", 4, [](std::string_view head) { return head.starts_with("\0\0\0"sv); }},
    {"\x1a\x45\xdf\xa3", 0,
     [](std::string_view head) { return absl::StrContains(head, "\x42\x86\x81\x01"); }},
    {"#!AMR", 0,
     [](std::string_view head) { return head[5] == '\n' || head.substr(5, 3) == "-WB"; }}};

// Returns where the next file with that opening begins, or else the size.
int64_t FindNext(const AudioBytes& bytes, const Opening& opening) {
  std::string block(std::min<int64_t>(bytes.size, 1 << 16) + kHeadBytes, '\0');
  for (int64_t position = 1; position < bytes.size; position += std::ssize(block) - kHeadBytes) {
    const char* end = block.data() + bytes.Read(position, block.data(), std::ssize(block));
    for (const char* mark = block.data() + opening.mark_offset; mark < end; ++mark) {
      mark = static_cast<const char*>(
          memmem(mark, end - mark, opening.mark.data(), opening.mark.size()));
      if (mark == nullptr) break;
      const int64_t start = position + (mark - block.data()) - opening.mark_offset;
      if (opening.Begins(bytes.Peek(start, kHeadBytes))) return start;
    }
  }
  return bytes.size;
}

int64_t TagBytes(const AudioBytes& bytes) {
  int64_t total = 0;
  for (std::string head; kId3.Begins(head = bytes.Peek(total, kHeadBytes));) {
    int64_t size = 0;
    for (const char digit : head.substr(6, 4)) size = size << 7 | digit;
    const bool has_footer = (head[5] & 0x10) != 0;
    total += 10 + size + (has_footer ? 10 : 0);
  }
  return total;
}

// The decoder of MPEG audio prints errors for sound files, and GSM could not be sought.
bool IsWavForFfmpeg(const AudioBytes& bytes) {
  const std::optional<Chunk> format = FindChunk(bytes, "fmt ");
  const uint64_t codec = format ? bytes.Number(format->start, 2, /*big_endian=*/false) : 0;
  constexpr uint64_t kGsm = 0x31;
  constexpr uint64_t kMp2 = 0x50;
  constexpr uint64_t kMp3 = 0x55;
  return codec == kGsm || codec == kMp2 || codec == kMp3;
}

absl::StatusOr<int64_t> SizeByHeader(const AudioBytes& bytes, int64_t stated_end) {
  if (stated_end > bytes.size) return BadInput("truncated: it ends before its stated end");
  const std::string signature = bytes.Peek(0, 4);
  const int64_t outer_end = 8 + bytes.Number(4, 4, /*big_endian=*/signature != "RIFF");
  for (const int64_t end : {outer_end, outer_end + 1, stated_end}) {
    if (end >= stated_end && bytes.Peek(end + TagBytes(bytes.Range(end)), 4) == signature)
      return end;
  }
  return bytes.size;
}

}  // namespace

absl::StatusOr<AudioPart> FirstPart(const AudioBytes& bytes) {
  AudioPart part{.start = TagBytes(bytes)};
  const AudioBytes rest = bytes.Range(part.start);
  const std::string head = rest.Peek(0, kHeadBytes);
  const auto* opening =
      std::ranges::find_if(kOpenings, [&](const Opening& one) { return one.Begins(head); });
  part.size = rest.size;
  if (opening != std::end(kOpenings)) {
    part.size = FindNext(rest, *opening);
  } else if (head.starts_with("OggS")) {
    ASSIGN_OR_RETURN(const OggLink link, FirstOggLink(rest));
    part.size = link.size;
    part.needs_ffmpeg = link.has_irregular_times;
  } else if (head[0] == '\xff' && (head[1] & 0xe0) == 0xe0 && (head[1] & 0x06) != 0) {
    part.size = FindNext(rest, kId3WithFrame);
    part.needs_ffmpeg = true;
  } else {
    part.has_known_start = head.starts_with("RIFF") || StatedEnd(rest);
    part.needs_ffmpeg = IsWavForFfmpeg(rest) || head.starts_with("ID3");
    if (const std::optional<int64_t> end = StatedEnd(rest)) {
      ASSIGN_OR_RETURN(part.size, SizeByHeader(rest, *end));
    }
  }
  return part;
}

}  // namespace lockstep
