#include "comm/launch/sockets.h"

#include <absl/time/time.h>
#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>
#include <optional>
#include <random>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

std::optional<in_addr> LoopbackAddress(const std::string& host) {
  in_addr address{};
  if (inet_pton(AF_INET, host == "localhost" ? "127.0.0.1" : host.c_str(), &address) != 1 ||
      ntohl(address.s_addr) >> 24 != IN_LOOPBACKNET) {
    return std::nullopt;
  }
  return address;
}

// `port` lies in `address`.
template <typename Address>
absl::StatusOr<Listener> Listen(Address& address, const in_port_t& port, std::string_view where) {
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int on = 1;
  const int off = 0;
  Descriptor listener(socket(generic->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (listener.get() < 0 ||
      setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      (generic->sa_family == AF_INET6 &&
       setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) != 0) ||
      bind(listener.get(), generic, size) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
      getsockname(listener.get(), generic, &size) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot listen on ", where));
  }
  return Listener{std::move(listener), ntohs(port)};
}

}  // namespace

bool IsLoopback(const std::string& host) { return LoopbackAddress(host).has_value(); }

absl::StatusOr<Listener> ListenOnLoopback(const std::string& host, int port) {
  const std::optional<in_addr> loopback = LoopbackAddress(host);
  if (!loopback) return BadInput(Quoted(host), " is not a loopback address");
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = *loopback};
  return Listen(address, address.sin_port, absl::StrCat(host, ":", port));
}

absl::StatusOr<Listener> ListenEverywhere(int port) {
  sockaddr_in6 both{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  if (auto listener = Listen(both, both.sin6_port, ""); listener.ok()) return listener;
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  return Listen(address, address.sin_port, absl::StrCat("port ", port));
}

Descriptor Accept(const Descriptor& listener) {
  const int on = 1;
  Descriptor line(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  setsockopt(line.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return line;
}

absl::StatusOr<Descriptor> Connect(const std::string& host, const std::string& port,
                                   std::chrono::milliseconds timeout) {
  const timeval patience = absl::ToTimeval(absl::FromChrono(timeout));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &first)) {
    return BadInput("cannot find ", Quoted(host), ": ", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    Descriptor line(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    setsockopt(line.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(line.get(), address->ai_addr, address->ai_addrlen) == 0) return line;
  }
  return absl::ErrnoToStatus(errno == EINPROGRESS ? ETIMEDOUT : errno,
                             absl::StrCat("cannot reach rank 0 at ", host, ":", port));
}

std::string UniqueName() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random()), "-", absl::Hex(random()), "-", absl::Hex(random()));
}

Ends EndsOf(const Descriptor& socket) {
  const auto end = [&](int (*find)(int, sockaddr*, socklen_t*)) -> std::string {
    sockaddr_storage address{};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    std::array<char, NI_MAXHOST> text{};
    if (find(socket.get(), generic, &size) == 0)
      getnameinfo(generic, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    return text.data();
  };
  return {end(getsockname), end(getpeername)};
}

}  // namespace lockstep
