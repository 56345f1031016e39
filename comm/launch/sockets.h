// The TCP sockets on which ranks find each other.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <string>

#include "base/file.h"

namespace lockstep {

// Says whether `host` is "localhost" or a 127.x address.
bool IsLoopback(const std::string& host);

struct Listener {
  Descriptor socket;
  int port;
};

// Listens on a loopback address. With port 0 the system picks a free one.
absl::StatusOr<Listener> ListenOnLoopback(const std::string& host, int port);

// Listens on every interface.
absl::StatusOr<Listener> ListenEverywhere(int port);

// Returns the next caller's socket, which sends each write at once. By default TCP holds a short
// write back, and drops it if the process ends with anything unread.
Descriptor Accept(const Descriptor& listener);

absl::StatusOr<Descriptor> Connect(const std::string& host, const std::string& port,
                                   std::chrono::milliseconds timeout);

// Returns a name that no other process has chosen or can guess.
std::string UniqueName();

// The numeric addresses of a connection's ends.
struct Ends {
  std::string own;
  std::string other;
};
Ends EndsOf(const Descriptor& socket);

}  // namespace lockstep
