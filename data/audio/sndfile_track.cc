#include "data/audio/sndfile_track.h"

#include <sndfile.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "base/status.h"
#include "data/audio/chunks.h"

namespace lockstep {
namespace {

// A source's bytes as libsndfile sees them.
struct Stream {
  explicit Stream(AudioBytes source) : bytes(std::move(source)) {
    const std::optional<Chunk> samples = FindChunk(bytes, "data");
    if (samples && samples->size == 0) zero_data_size = samples->start - 4;
  }

  static Stream& Of(void* self) { return *static_cast<Stream*>(self); }

  static sf_count_t Seek(sf_count_t offset, int from, void* self) {
    Stream& stream = Of(self);
    const int64_t base = from == SEEK_SET   ? 0
                         : from == SEEK_CUR ? stream.position
                                            : stream.bytes.size;
    int64_t position = 0;
    if (__builtin_add_overflow(base, offset, &position) || position < 0) return -1;
    return stream.position = position;
  }

  static sf_count_t Read(void* to, sf_count_t count, void* self) {
    Stream& stream = Of(self);
    char* bytes = static_cast<char*>(to);
    count = stream.bytes.Read(stream.position, bytes, count);
    // The largest size means "to the end".
    for (int64_t byte = 0; stream.zero_data_size >= 0 && byte < 4; ++byte) {
      const int64_t index = stream.zero_data_size + byte - stream.position;
      if (index >= 0 && index < count) bytes[index] = '\xff';
    }
    stream.position += count;
    return count;
  }

  AudioBytes bytes;
  // Where a WAV file states that its samples take 0 bytes, as some programs do on a pipe; or -1.
  int64_t zero_data_size = -1;
  int64_t position = 0;
};

struct SoundFile {
  // Passes so many samples of each channel to `sink`, and returns how many of them were there.
  int64_t Decode(int64_t count, SampleSink sink) const {
    constexpr int64_t kBlock = 4096;
    std::vector<float> block(std::min(count, kBlock) * info.channels);
    int64_t done = 0;
    for (int64_t wanted = 0; (wanted = std::min(kBlock, count - done)) > 0; done += wanted) {
      if (sf_readf_float(handle.get(), block.data(), wanted) != wanted) break;
      sink(std::span(block).first(wanted * info.channels), info.channels);
    }
    return done;
  }

  bool Skip(int64_t count) const {
    return Decode(count, [](std::span<const float>, int) {}) == count;
  }

  bool Reaches(int64_t sample) const {
    return sf_seek(handle.get(), sample, SEEK_SET) >= 0 && Skip(1);
  }

  std::unique_ptr<Stream> stream;
  SF_INFO info{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> handle{nullptr, sf_close};
};

absl::StatusOr<SoundFile> Open(const AudioBytes& bytes) {
  SoundFile file{std::make_unique<Stream>(bytes)};
  SF_VIRTUAL_IO calls{.get_filelen = [](void* self) { return Stream::Of(self).bytes.size; },
                      .seek = Stream::Seek,
                      .read = Stream::Read,
                      .tell = [](void* self) { return Stream::Of(self).position; }};
  // libsndfile keeps the error of a failed open in a global.
  static std::mutex open_mutex;
  const std::scoped_lock lock(open_mutex);
  file.handle.reset(sf_open_virtual(&calls, SFM_READ, &file.info, file.stream.get()));
  if (file.handle) return file;
  return BadInput("cannot be read as audio: ", sf_strerror(nullptr));
}

// libsndfile takes the length of a SPHERE file from its size, and not from its header.
bool IsCutSphere(const SoundFile& file) {
  if ((file.info.format & SF_FORMAT_TYPEMASK) != SF_FORMAT_NIST) return false;
  constexpr std::string_view kLabel = "sample_count -i";
  const std::string header = file.stream->bytes.Peek(0, 1024);
  const size_t label = header.find(kLabel);
  return label != std::string::npos &&
         std::strtoll(&header[label + kLabel.size()], nullptr, 10) > file.info.frames;
}

}  // namespace

absl::StatusOr<AudioHeader> ProbeWithSndfile(const AudioBytes& bytes) {
  const absl::StatusOr<SoundFile> file = Open(bytes);
  if (!file.ok()) return absl::UnimplementedError(file.status().message());
  const SF_INFO& info = file->info;
  if (IsCutSphere(*file)) return BadInput("truncated: it ends before its stated end");
  // A FLAC file that was cut without decoding keeps the length of the original.
  if (info.frames == SF_COUNT_MAX || (info.frames > 0 && info.seekable != 0 &&
                                      !(file->Reaches(info.frames - 1) && file->Reaches(0)))) {
    return absl::UnimplementedError("truncated, or written without its length");
  }
  return AudioHeader{info.samplerate, info.channels, info.frames};
}

absl::Status ReadWithSndfile(const AudioBytes& bytes, int sample_rate, int64_t start, int64_t count,
                             SampleSink sink) {
  ASSIGN_OR_RETURN(const SoundFile file, Open(bytes));
  if (file.info.samplerate != sample_rate) return BadInput("has changed since it was listed");
  if (start > 0 && !(file.info.seekable != 0 ? sf_seek(file.handle.get(), start, SEEK_SET) >= 0
                                             : file.Skip(start))) {
    return BadInput("cannot seek to sample ", start);
  }
  const int64_t done = file.Decode(count, sink);
  if (done == count) return absl::OkStatus();
  return BadInput("damaged or truncated after sample ", start + done);
}

}  // namespace lockstep
