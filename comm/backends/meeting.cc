#include "comm/backends/meeting.h"

#include <absl/strings/str_split.h>
#include <unistd.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <iostream>
#include <set>
#include <thread>

#include "base/program/program.h"
#include "base/progress.h"
#include "base/status.h"
#include "comm/launch/sockets.h"
#include "comm/operation.h"

namespace lockstep {
namespace {

using std::chrono::milliseconds;
using StorePointer = c10::intrusive_ptr<c10d::Store>;

// Spaces out the tries of a wait, less and less closely.
class Patience {
 public:
  Patience(const Rendezvous& rendezvous, milliseconds timeout)
      : rendezvous_(rendezvous), timeout_(timeout) {}

  bool Pause() {
    const bool is_long = std::chrono::steady_clock::now() > start_ + std::chrono::seconds(3);
    if (is_long && !std::exchange(has_told_, true)) {
      std::cerr << absl::StrCat(
          "note: rank ", rendezvous_.rank, " of ", rendezvous_.size,
          rendezvous_.source.empty() ? "" : " (by " + rendezvous_.source + ")",
          " is waiting for the other ranks at ", rendezvous_.host, ":", rendezvous_.port,
          ", which must come ", Within(), "\n");
    }
    std::this_thread::sleep_for(pause_);
    pause_ = std::min(pause_ + milliseconds(1), milliseconds(200));
    return std::chrono::steady_clock::now() < start_ + timeout_;
  }

  std::string Within() const {
    return absl::StrCat("within --timeout=", timeout_.count() / 1e3, " seconds");
  }

 private:
  const Deadline start_ = std::chrono::steady_clock::now();
  const Rendezvous& rendezvous_;
  const milliseconds timeout_;
  bool has_told_ = false;
  milliseconds pause_{1};
};

StorePointer Under(const std::string& prefix, const StorePointer& store) {
  return c10::make_intrusive<c10d::PrefixStore>(prefix, store);
}

struct StoreConnection {
  StorePointer store;
  Ends ends;
};

absl::StatusOr<StoreConnection> OpenStore(const Rendezvous& rendezvous, milliseconds timeout,
                                          Patience& patience) {
  const std::string& host = rendezvous.host;
  c10d::TCPStoreOptions options{.port = static_cast<uint16_t>(rendezvous.port),
                                .isServer = rendezvous.rank == 0 && !rendezvous.agent_serves_store,
                                .waitWorkers = false,
                                .timeout = timeout};
  // The store closes its copy of the socket.
  if (options.isServer && rendezvous.listener >= 0) {
    options.masterListenFd = dup(rendezvous.listener);
  } else if (options.isServer) {
    ASSIGN_OR_RETURN(
        const Listener listener,
        At("choose another MASTER_PORT", IsLoopback(host) ? ListenOnLoopback(host, options.port)
                                                          : ListenEverywhere(options.port)));
    options.masterListenFd = dup(listener.socket.get());
    options.port = listener.port;
  }
  // The store's own tries would fill the screen with warnings.
  const auto connect = [&] { return Connect(host, absl::StrCat(options.port), timeout); };
  absl::StatusOr<Descriptor> probe = connect();
  while (!probe.ok() && !absl::IsInvalidArgument(probe.status())) {
    if (!patience.Pause()) {
      return absl::UnavailableError(absl::StrCat("rank 0 of ", rendezvous.size, " did not come ",
                                                 patience.Within(), ": ",
                                                 probe.status().message()));
    }
    probe = connect();
  }
  RETURN_IF_ERROR(probe.status());
  StoreConnection connection{.ends = EndsOf(*probe)};
  RETURN_IF_ERROR(WithPeers([&] {
    connection.store = Under(absl::StrCat("lockstep/", rendezvous.job, "/", rendezvous.size),
                             c10::make_intrusive<c10d::TCPStore>(host, options));
  }));
  return connection;
}

// Rank 0 opens a roll under a new name, the others sign it, and rank 0 closes it once it is full.
// A roll of an earlier start is either never closed or has no place left, so none can be mistaken
// for this one.
class RollCall {
 public:
  RollCall(const StoreConnection& connection, const Rendezvous& rendezvous)
      : store_(connection.store),
        ends_(connection.ends),
        rank_(rendezvous.rank),
        size_(rendezvous.size) {}

  // Returns whether all have come.
  bool Poll() {
    if (rank_ == 0 && name_.empty()) Open();
    if (rank_ > 0 && store_->check({"roll"})) Sign(store_->get_to_str("roll"));
    if (!signed_) return false;
    signatures_ = roll()->get_to_str("signatures");
    if (rank_ == 0 && std::ranges::count(signatures_, ' ') == size_ - 1) roll()->set("closed", "");
    return roll()->check({"closed"});
  }

  StorePointer roll() const { return Under(name_, store_); }

  // Many machines map their own name to loopback. Rank 0's then learns its address from the others.
  std::string OwnAddress() const {
    return IsLocal() && roll()->check({"address"}) ? roll()->get_to_str("address") : ends_.own;
  }

  absl::Status Failure(const Patience& patience) const {
    if (!signed_) {
      return absl::UnavailableError(absl::StrCat(
          "no rank 0 of a job of ", size_, " had a place for rank ", rank_, " ", patience.Within(),
          "; does another process have this rank, or another job this port?"));
    }
    const std::set<std::string> came = absl::StrSplit(signatures_, ' ');
    std::vector<int> missing;
    for (int rank = 0; rank < size_; ++rank) {
      if (!came.contains(absl::StrCat(rank))) missing.push_back(rank);
    }
    if (missing.empty()) return absl::UnavailableError("rank 0 left while the ranks met");
    return absl::UnavailableError(absl::StrCat("only ", came.size(), " of ", size_, " ranks came ",
                                               patience.Within(), "; ", NamedRanks(missing),
                                               " did not"));
  }

 private:
  bool IsLocal() const { return IsLoopback(ends_.own) || ends_.own == "::1"; }

  void Open() {
    name_ = UniqueName();
    signed_ = true;
    roll()->set("signatures", "0");
    store_->set("roll", name_);
  }

  void Sign(const std::string& name) {
    if (std::exchange(name_, name) == name) return;
    signed_ = roll()->add(absl::StrCat("place/", rank_), 1) == 1;
    if (signed_ && !IsLocal()) roll()->set("address", ends_.other);
    const std::string signature = absl::StrCat(" ", rank_);
    if (signed_) roll()->append("signatures", {signature.begin(), signature.end()});
  }

  const StorePointer store_;
  const Ends ends_;
  const int rank_;
  const int size_;
  std::string name_;
  bool signed_ = false;
  std::string signatures_;
};

}  // namespace

absl::StatusOr<Meeting> Meet(const Rendezvous& rendezvous, milliseconds timeout) {
  Patience patience(rendezvous, timeout);
  ASSIGN_OR_RETURN(const StoreConnection connection, OpenStore(rendezvous, timeout, patience));
  RollCall call(connection, rendezvous);
  for (bool complete = false; !complete;) {
    // The store goes when rank 0 gives up.
    if (!WithPeers([&] { complete = call.Poll(); }).ok() || (!complete && !patience.Pause()))
      return call.Failure(patience);
  }
  Meeting meeting{.store = call.roll()};
  RETURN_IF_ERROR(WithPeers([&] { meeting.own_address = call.OwnAddress(); }));
  return meeting;
}

absl::Status WithPeers(absl::FunctionRef<void()> body) {
  const WaitingForRanks waiting;
  absl::Status status = CatchExceptions([&] {
    body();
    NoteProgress();
    return absl::OkStatus();
  });
  if (status.ok()) return status;
  return absl::UnavailableError(absl::StrCat("another rank is gone: ", status.message()));
}

}  // namespace lockstep
