#include "data/audio/source.h"

#include <absl/base/no_destructor.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/progress.h"
#include "base/random.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"
#include "data/audio/streams.h"

namespace lockstep {
namespace {

std::map<std::string, AudioBytes>& KeptPipes() {
  static absl::NoDestructor<std::map<std::string, AudioBytes>> pipes;
  return *pipes;
}

// The segments of one recording mostly follow each other.
absl::StatusOr<AudioBytes> RunOrRecall(const AudioSource& source, bool afresh) {
  thread_local std::string last_command;
  thread_local AudioBytes last_output;
  if (afresh || last_output.file == nullptr || source.path != last_command) {
    last_output = {};
    ASSIGN_OR_RETURN(last_output, OutputOfCommand(source.path, source.command_timeout));
    last_command = source.path;
  }
  return last_output;
}

RandomKey WithFile(RandomKey hash, const std::string& path) {
  struct stat about{};
  if (stat(path.c_str(), &about) != 0 || !S_ISREG(about.st_mode)) return hash;
  // Unlike the time of the last write, that of the last change cannot be set back.
  return hash.With(about.st_size).With(about.st_ctim.tv_sec).With(about.st_ctim.tv_nsec);
}

// ESPnet's archives have "AUDIO", the size of a number, and as that number the size of the file.
AudioBytes WithoutEspnetHeader(const AudioBytes& entry) {
  const std::string head = entry.Peek(0, 6);
  const int digits = static_cast<uint8_t>(head[5]);
  if (!head.starts_with("AUDIO") || digits > 7) return entry;
  return entry.Range(6 + digits, entry.Number(6, digits, /*big_endian=*/false));
}

}  // namespace

std::string AudioSource::Name() const {
  if (is_command) return "the command " + Quoted(path);
  if (path == kStandardInput) return "standard input";
  return offset == 0 ? Printable(path) : absl::StrCat(Printable(path), " at byte ", offset);
}

uint64_t AudioSource::Fingerprint() const {
  RandomKey hash = RandomKey(is_command ? 1 : 0).With(path).With(offset).With(bytes);
  if (!is_command) return WithFile(hash, path).bits();
  for (const std::string_view word :
       absl::StrSplit(path, absl::ByAnyChar(" \t'\"<"), absl::SkipEmpty())) {
    hash = WithFile(hash, std::string(word));
  }
  return hash.bits();
}

int64_t AudioBytes::Read(int64_t position, char* to, int64_t count) const {
  if (position < 0 || position >= size || count <= 0) return 0;
  NoteProgress();
  return std::max<int64_t>(
      pread(file->get(), to, std::min(count, size - position), offset + position), 0);
}

std::string AudioBytes::Peek(int64_t position, int64_t count) const {
  std::string bytes(count, '\0');
  Read(position, bytes.data(), count);
  return bytes;
}

uint64_t AudioBytes::Number(int64_t position, int count, bool big_endian) const {
  std::string digits = Peek(position, count);
  if (!big_endian) std::ranges::reverse(digits);
  uint64_t number = 0;
  for (const uint8_t digit : digits) number = number << 8 | digit;
  return number;
}

AudioBytes AudioBytes::Range(int64_t position, int64_t count) const {
  position = std::min(position, size);
  return {file, offset + position, std::min(count, size - position)};
}

absl::StatusOr<AudioBytes> OpenAudioBytes(const AudioSource& source, bool afresh) {
  if (source.is_command) return At(source.Name(), RunOrRecall(source, afresh));
  if (KeptPipes().contains(source.path)) return KeptPipes().at(source.path);
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  ASSIGN_OR_RETURN(Descriptor file, OpenFile(source.path, O_RDONLY | O_NONBLOCK));
  struct stat about{};
  if (fstat(file.get(), &about) != 0 || !S_ISREG(about.st_mode))
    return BadInput(source.Name(), ": not a regular file");
  const int64_t rest = about.st_size - source.offset;
  if (rest < std::max<int64_t>(source.bytes, 0))
    return BadInput(source.Name(), ": truncated: the file has ", about.st_size, " bytes");
  const AudioBytes bytes{std::make_shared<Descriptor>(std::move(file)), source.offset,
                         source.bytes < 0 ? rest : source.bytes};
  return source.is_open_ended() ? WithoutEspnetHeader(bytes) : bytes;
}

absl::Status KeepIfPiped(const std::string& path) {
  std::error_code ignored;
  const bool is_input = path == kStandardInput;
  if (KeptPipes().contains(path) || (!is_input && !std::filesystem::is_fifo(path, ignored)))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const Descriptor pipe,
                   is_input ? Descriptor(dup(STDIN_FILENO)) : OpenFile(path, O_RDONLY));
  ASSIGN_OR_RETURN(const AudioBytes copy, At(AudioSource{path}.Name(), CopyOfPipe(pipe)));
  KeptPipes()[path] = copy;
  return absl::OkStatus();
}

}  // namespace lockstep
