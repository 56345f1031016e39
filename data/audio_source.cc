#include "data/audio_source.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <vector>

#include "base/random.h"
#include "base/status.h"
#include "base/text.h"

namespace lockstep {
namespace {

absl::StatusOr<AudioBytes> Collect(const Descriptor& output) {
  // In memory, but with a descriptor, so that it reads like any other source.
  AudioBytes bytes{std::make_shared<Descriptor>(memfd_create("audio", MFD_CLOEXEC))};
  std::vector<char> buffer(1 << 16);
  while (const int64_t count =
             TEMP_FAILURE_RETRY(read(output.get(), buffer.data(), buffer.size()))) {
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot read its output");
    bytes.size += count;
    if (bytes.size > kMaxCommandOutputBytes)
      return BadInput("prints more than the limit of ", kMaxCommandOutputBytes, " bytes");
    RETURN_IF_ERROR(
        WriteAll(*bytes.file, "its output", {buffer.data(), static_cast<size_t>(count)}));
  }
  return bytes;
}

// In a process group of its own, so that the Ctrl-C which pauses a run leaves its batch whole.
absl::StatusOr<pid_t> StartShell(std::string command, Descriptor output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::string shell = "/bin/sh";
  std::string option = "-c";
  char* arguments[] = {shell.data(), option.data(), command.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawn(&child, shell.c_str(), &files, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start a shell");
  return child;
}

absl::StatusOr<AudioBytes> Run(const std::string& command) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  const Descriptor output(ends[0]);
  ASSIGN_OR_RETURN(const pid_t child, StartShell(command, Descriptor(ends[1])));
  absl::StatusOr<AudioBytes> bytes = Collect(output);
  if (!bytes.ok()) kill(-child, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (!bytes.ok() || status == 0) return bytes;
  return WIFEXITED(status) ? BadInput("failed with exit code ", WEXITSTATUS(status))
                           : BadInput("was ended by signal ", WTERMSIG(status));
}

// The segments of one recording mostly follow each other.
absl::StatusOr<AudioBytes> RunOrRecall(const std::string& command) {
  thread_local std::string last_command;
  thread_local AudioBytes last_output;
  if (last_output.file == nullptr || command != last_command) {
    last_output = {};
    ASSIGN_OR_RETURN(last_output, Run(command));
    last_command = command;
  }
  return last_output;
}

RandomKey WithFile(RandomKey hash, const std::string& path) {
  struct stat about{};
  if (stat(path.c_str(), &about) != 0 || !S_ISREG(about.st_mode)) return hash;
  // Unlike the time of the last write, that of the last change cannot be set back.
  return hash.With(about.st_size).With(about.st_ctim.tv_sec).With(about.st_ctim.tv_nsec);
}

}  // namespace

std::string AudioSource::Name() const {
  if (is_command) return "the command " + Quoted(path);
  return offset == 0 ? path : absl::StrCat(path, " at byte ", offset);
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
  return std::max<int64_t>(
      pread(file->get(), to, std::min(count, size - position), offset + position), 0);
}

absl::StatusOr<AudioBytes> OpenAudioBytes(const AudioSource& source) {
  if (source.is_command) return At(source.Name(), RunOrRecall(source.path));
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  ASSIGN_OR_RETURN(Descriptor file, OpenFile(source.path, O_RDONLY | O_NONBLOCK));
  struct stat about{};
  if (fstat(file.get(), &about) != 0 || !S_ISREG(about.st_mode))
    return BadInput(source.path, ": not a regular file");
  const int64_t rest = about.st_size - source.offset;
  if (rest < std::max<int64_t>(source.bytes, 0))
    return BadInput(source.Name(), ": truncated: the file has ", about.st_size, " bytes");
  return AudioBytes{std::make_shared<Descriptor>(std::move(file)), source.offset,
                    source.bytes < 0 ? rest : source.bytes};
}

}  // namespace lockstep
