#include "comm/rendezvous.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/time/time.h>
#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <vector>

#include "base/status.h"
#include "base/text.h"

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

bool Rendezvous::IsLoopback() const { return LoopbackAddress(host).has_value(); }

absl::StatusOr<std::optional<Rendezvous>> RendezvousFromEnvironment(
    absl::FunctionRef<const char*(const char*)> get_variable) {
  const auto text = [&](const char* name) -> std::string {
    const char* value = get_variable(name);
    return value == nullptr ? "" : value;
  };
  const auto number = [&](const char* name, int min, int max) -> absl::StatusOr<int> {
    int value = 0;
    if (absl::SimpleAtoi(text(name), &value) && value >= min && value <= max) return value;
    return BadInput(name, " is ", Quoted(text(name)), "; expected a number from ", min, " to ",
                    max);
  };
  std::vector<const char*> present;
  std::vector<const char*> missing;
  for (const char* name : {"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"}) {
    (text(name).empty() ? missing : present).push_back(name);
  }
  if (present.empty()) return std::nullopt;
  if (!missing.empty()) {
    return BadInput("the environment sets ", absl::StrJoin(present, ", "), " but not ",
                    absl::StrJoin(missing, ", "), "; set all four or none");
  }
  Rendezvous rendezvous{.host = text("MASTER_ADDR"),
                        .agent_serves_store = text("TORCHELASTIC_USE_AGENT_STORE") == "True",
                        .attempt = text("TORCHELASTIC_RESTART_COUNT")};
  ASSIGN_OR_RETURN(rendezvous.size, number("WORLD_SIZE", 1, kMaxRanks));
  ASSIGN_OR_RETURN(rendezvous.rank, number("RANK", 0, rendezvous.size - 1));
  ASSIGN_OR_RETURN(rendezvous.port, number("MASTER_PORT", 1, 65535));
  const char* local_rank = text("LOCAL_RANK").empty() ? "RANK" : "LOCAL_RANK";
  ASSIGN_OR_RETURN(rendezvous.local_rank, number(local_rank, 0, rendezvous.size - 1));
  return rendezvous;
}

absl::StatusOr<Listener> ListenOnLoopback(const std::string& host, int port) {
  const std::optional<in_addr> loopback = LoopbackAddress(host);
  if (!loopback) return BadInput(Quoted(host), " is not a loopback address");
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = *loopback};
  return Listen(address, address.sin_port, absl::StrCat(host, ":", port));
}

absl::StatusOr<Listener> ListenEverywhere() {
  sockaddr_in6 both{.sin6_family = AF_INET6};
  if (auto listener = Listen(both, both.sin6_port, ""); listener.ok()) return listener;
  sockaddr_in address{.sin_family = AF_INET};
  return Listen(address, address.sin_port, "a free port");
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

}  // namespace lockstep
