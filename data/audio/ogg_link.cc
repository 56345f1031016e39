#include "data/audio/ogg_link.h"

#include <absl/cleanup/cleanup.h>
#include <ogg/ogg.h>
#include <opus/opus.h>
#include <vorbis/codec.h>

#include <optional>

#include "base/status.h"

namespace lockstep {
namespace {

// Follows the pages of an Opus or Vorbis stream, and compares their times with their packets.
class Clock {
 public:
  explicit Clock(int serial) {
    ogg_stream_init(&stream_, serial);
    vorbis_info_init(&vorbis_);
    vorbis_comment_init(&comment_);
  }
  Clock(const Clock&) = delete;
  Clock& operator=(const Clock&) = delete;
  ~Clock() {
    vorbis_comment_clear(&comment_);
    vorbis_info_clear(&vorbis_);
    ogg_stream_clear(&stream_);
  }

  bool Agrees(ogg_page& page) {
    if (ogg_stream_pagein(&stream_, &page) != 0) return false;
    for (ogg_packet packet; ogg_stream_packetout(&stream_, &packet) == 1; ++packets_) {
      if (!Add(packet)) return false;
    }
    const int64_t stated = ogg_page_granulepos(&page);
    if (samples_ == 0 || stated == -1) return true;
    // The last page may cut its packets short.
    return ogg_page_eos(&page) != 0 ? stated <= samples_ : stated == samples_;
  }

 private:
  bool Add(ogg_packet& packet) {
    const std::string_view bytes(reinterpret_cast<const char*>(packet.packet), packet.bytes);
    if (packets_ == 0) is_opus_ = bytes.starts_with("OpusHead");
    if (is_opus_) {
      if (packets_ >= 2)
        samples_ += opus_packet_get_nb_samples(packet.packet, packet.bytes, 48'000);
      return true;
    }
    if (packets_ < 3) return vorbis_synthesis_headerin(&vorbis_, &comment_, &packet) == 0;
    // A Vorbis packet gives the samples from the middle of the block before to that of its own.
    const int64_t block = vorbis_packet_blocksize(&vorbis_, &packet);
    if (last_block_ > 0) samples_ += (last_block_ + block) / 4;
    last_block_ = block;
    return true;
  }

  ogg_stream_state stream_{};
  vorbis_info vorbis_{};
  vorbis_comment comment_{};
  bool is_opus_ = false;
  int64_t packets_ = 0;
  int64_t samples_ = 0;
  int64_t last_block_ = 0;
};

}  // namespace

absl::StatusOr<OggLink> FirstOggLink(const AudioBytes& bytes) {
  constexpr int64_t kBlockBytes = 1 << 16;
  ogg_sync_state pages;
  ogg_sync_init(&pages);
  const absl::Cleanup clear = [&] { ogg_sync_clear(&pages); };
  OggLink link;
  std::optional<Clock> clock;
  bool is_opening = true;
  bool has_ended = false;
  for (int64_t read = 0, padding = 0;;) {
    ogg_page page;
    const int64_t size = ogg_sync_pageseek(&pages, &page);
    if (size == 0) {
      const int64_t count = bytes.Read(read, ogg_sync_buffer(&pages, kBlockBytes), kBlockBytes);
      ogg_sync_wrote(&pages, count);
      read += count;
      if (count > 0) continue;
    }
    if (size < 0 && has_ended) {
      padding -= size;
      continue;
    }
    // Many recorders never mark their last page as that.
    if (size == 0 && (has_ended || link.size == bytes.size)) return link;
    if (size < 0) return BadInput("damaged at byte ", link.size);
    if (size == 0) return BadInput("truncated: it ends within a page");
    link.size += std::exchange(padding, 0);
    if (ogg_page_bos(&page) != 0 && !is_opening) return link;
    is_opening = ogg_page_bos(&page) != 0;
    has_ended = ogg_page_eos(&page) != 0;
    if (!clock) clock.emplace(ogg_page_serialno(&page));
    link.has_irregular_times = link.has_irregular_times || !clock->Agrees(page);
    link.size += size;
  }
}

}  // namespace lockstep
