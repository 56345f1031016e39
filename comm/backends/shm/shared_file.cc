#include "comm/backends/shm/shared_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/status.h"

namespace lockstep::shm {
namespace {

absl::Status TooSmall(int64_t bytes, std::string_view cause) {
  return absl::ResourceExhaustedError(
      absl::StrCat("shared memory is too small for ", (bytes >> 20) + 1, " MiB: ", cause));
}

// Passing the limit would end the process with SIGXFSZ.
absl::Status CheckFileSizeLimit(int64_t bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= static_cast<rlim_t>(bytes))
    return absl::OkStatus();
  return TooSmall(bytes, "it counts as a file under ulimit -f");
}

struct flock LockOf(int rank, int16_t type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
}

// `attach` is bind or connect.
absl::StatusOr<Descriptor> OpenSocket(const std::string& name, int flags,
                                      int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  Descriptor end(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (attach(end.get(), reinterpret_cast<sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + 1 + length) == 0)
    return end;
  return absl::ErrnoToStatus(errno, "cannot open a Unix socket to share memory");
}

bool HasSameUser(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

// One byte, and room for one descriptor.
struct Parcel {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
};

}  // namespace

int64_t WholePages(int64_t bytes) {
  const int64_t page = getpagesize();
  return (bytes + page - 1) / page * page;
}

absl::StatusOr<SharedFile> SharedFile::Create(int64_t expected_bytes) {
  RETURN_IF_ERROR(CheckFileSizeLimit(expected_bytes));
  SharedFile shared(Descriptor(memfd_create("lockstep", MFD_CLOEXEC)));
  if (shared.file_.get() < 0) return absl::ErrnoToStatus(errno, "cannot create shared memory");
  // While the file is empty, this takes addresses and no memory.
  RETURN_IF_ERROR(shared.Map({.bytes = expected_bytes}).status());
  return shared;
}

absl::Status SharedFile::Reserve(Extent extent) const {
  RETURN_IF_ERROR(CheckFileSizeLimit(extent.offset + extent.bytes));
  if (TEMP_FAILURE_RETRY(fallocate(file_.get(), 0, extent.offset, extent.bytes)) == 0)
    return absl::OkStatus();
  return TooSmall(extent.bytes, std::strerror(errno));
}

void SharedFile::Release(Extent extent) const {
  for (int64_t done = 0; done < extent.bytes; done += kRunBytes) {
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, extent.offset + done,
              std::min(kRunBytes, extent.bytes - done));
  }
}

absl::StatusOr<Mapping> SharedFile::Map(Extent extent) const {
  void* data =
      mmap(nullptr, extent.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), extent.offset);
  if (data == MAP_FAILED) return TooSmall(extent.bytes, std::strerror(errno));
  return Mapping(static_cast<std::byte*>(data), {extent.bytes});
}

absl::Status SharedFile::SetPresent(int rank, bool present) const {
  const struct flock lock = LockOf(rank, present ? F_WRLCK : F_UNLCK);
  if (fcntl(file_.get(), F_SETLK, &lock) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot lock shared memory");
}

bool SharedFile::IsPresent(int other_rank) const {
  struct flock lock = LockOf(other_rank, F_WRLCK);
  return fcntl(file_.get(), F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

absl::StatusOr<Descriptor> SharedFile::Listen(const std::string& name) {
  ASSIGN_OR_RETURN(Descriptor listener, OpenSocket(name, SOCK_NONBLOCK, bind));
  if (listen(listener.get(), SOMAXCONN) == 0) return listener;
  return absl::ErrnoToStatus(errno, "cannot listen on a Unix socket");
}

absl::StatusOr<Descriptor> SharedFile::Call(const std::string& name) {
  absl::StatusOr<Descriptor> call = OpenSocket(name, SOCK_NONBLOCK, connect);
  if (call.ok() && HasSameUser(*call)) return call;
  return absl::FailedPreconditionError("not on rank 0's machine, or not as its user");
}

absl::Status SharedFile::Offer(const Descriptor& listener, int callers) const {
  while (callers > 0) {
    const Descriptor caller(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (caller.get() < 0) return absl::ErrnoToStatus(errno, "cannot share memory");
    if (!HasSameUser(caller)) continue;
    Parcel parcel;
    cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
    *header = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    const int file = file_.get();
    std::memcpy(CMSG_DATA(header), &file, sizeof file);
    if (sendmsg(caller.get(), &parcel.message, MSG_NOSIGNAL) < 0)
      return absl::ErrnoToStatus(errno, "cannot share memory");
    --callers;
  }
  return absl::OkStatus();
}

absl::StatusOr<SharedFile> SharedFile::Take(const Descriptor& call) {
  Parcel parcel;
  const bool received = recvmsg(call.get(), &parcel.message, MSG_CMSG_CLOEXEC) == 1;
  const cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  if (!received || header == nullptr || header->cmsg_type != SCM_RIGHTS)
    return absl::InternalError("rank 0's shared memory did not arrive");
  int file = -1;
  std::memcpy(&file, CMSG_DATA(header), sizeof file);
  return SharedFile(Descriptor(file));
}

}  // namespace lockstep::shm
