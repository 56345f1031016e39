#include "comm/rendezvous.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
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
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int on = 1;
  Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (listener.get() < 0 ||
      setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener.get(), generic, size) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
      getsockname(listener.get(), generic, &size) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot listen on ", host, ":", port));
  }
  return Listener{std::move(listener), ntohs(address.sin_port)};
}

}  // namespace lockstep
