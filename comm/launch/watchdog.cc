#include "comm/launch/watchdog.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <list>
#include <vector>

#include "base/progress.h"
#include "base/status.h"
#include "base/stopwatch.h"
#include "comm/launch/launcher.h"
#include "comm/launch/sockets.h"

namespace lockstep {
namespace {

// Carries lines of text, and never blocks.
struct Line {
  void Send(std::string_view text) const {
    const std::string line = absl::StrCat(text, "\n");
    send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  // The whole lines that have come. Closes the socket at its end.
  std::vector<std::string> Receive() {
    std::array<char, 4096> buffer;
    const ssize_t size = recv(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size > 0) unfinished.append(buffer.data(), size);
    std::vector<std::string> lines = absl::StrSplit(unfinished, '\n');
    unfinished = std::move(lines.back());
    lines.pop_back();
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR) ||
        unfinished.size() > buffer.size()) {
      socket = Descriptor();
    }
    return lines;
  }

  bool IsOpen() const { return socket.get() >= 0; }

  Descriptor socket;
  std::string unfinished;
  int rank = 0;  // At the other end, once that has said so.
};

}  // namespace

class Watchdog::Patrol {
 public:
  Patrol(double timeout, const std::atomic<bool>& ending)
      : timeout(timeout), ending(ending), tick_(std::min(timeout / 10, 1.0)) {}
  virtual ~Patrol() = default;

  void Run() {
    Stopwatch clock;
    for (double next_tick = 0;;) {
      std::vector<pollfd> events{{.fd = stop_.get(), .events = POLLIN}};
      for (const int socket : Sockets()) events.push_back({.fd = socket, .events = POLLIN});
      poll(events.data(), events.size(),
           static_cast<int>(1000 * std::max(next_tick - now, 0.0)) + 1);
      if (events[0].revents != 0) return;
      // A job that is suspended as a whole has not stalled, so a long gap counts as a short one.
      now += std::min(clock.Lap(), 2 * tick_);
      Listen();
      if (now < next_tick) continue;
      next_tick = now + tick_;
      Tick();
    }
  }

  void Stop() const { eventfd_write(stop_.get(), 1); }

 protected:
  virtual std::vector<int> Sockets() const = 0;
  virtual void Listen() = 0;
  virtual void Tick() = 0;

  static std::string Gone(int rank) {
    return absl::StrCat("rank ", rank, " ended", process_progress->AtStep(),
                        "; its own output may say why");
  }

  std::string Stalled(const std::string& cause) const {
    return absl::StrCat("no progress for --timeout=", timeout, " seconds",
                        process_progress->AtStep(), ": ", cause);
  }

  const double timeout;
  const std::atomic<bool>& ending;
  double now = 0;

 private:
  const double tick_;
  const Descriptor stop_{eventfd(0, EFD_CLOEXEC)};
};

// Rank 0. It sends an empty line each tick, and its verdict when it has one.
class Watchdog::Leader final : public Patrol {
 public:
  Leader(double timeout, const std::atomic<bool>& ending, int ranks, Descriptor listener,
         std::string token)
      : Patrol(timeout, ending),
        listener_(std::move(listener)),
        token_(std::move(token)),
        reports_(ranks) {}

 private:
  struct Report {
    int64_t beats = 0;
    bool waits = false;
    double time = 0;
  };

  std::vector<int> Sockets() const override {
    std::vector<int> sockets{listener_.get()};
    for (const Line& line : lines_) sockets.push_back(line.socket.get());
    return sockets;
  }

  void Listen() override {
    if (pollfd caller{.fd = listener_.get(), .events = POLLIN}; poll(&caller, 1, 0) > 0) {
      lines_.push_back({.socket = Accept(listener_)});
    }
    for (Line& line : lines_) {
      for (const std::string& text : line.Receive()) Read(text, line);
      if (!line.IsOpen() && line.rank > 0 && !ending) End(Gone(line.rank));
    }
    lines_.remove_if([](const Line& line) { return !line.IsOpen(); });
  }

  // "TOKEN RANK BEATS WAITS". Any other text is from a stranger.
  void Read(std::string_view text, Line& line) {
    const std::vector<std::string_view> words = absl::StrSplit(text, ' ');
    int rank = 0;
    int64_t beats = 0;
    if (words.size() != 4 || words[0] != token_ || !absl::SimpleAtoi(words[1], &rank) || rank < 1 ||
        rank >= std::ssize(reports_) || !absl::SimpleAtoi(words[2], &beats)) {
      line.socket = Descriptor();
      return;
    }
    line.rank = rank;
    Note(rank, beats, words[3] != "0");
  }

  void Note(int rank, int64_t beats, bool waits) {
    if (beats != reports_[rank].beats) last_progress_ = now;
    reports_[rank] = {beats, waits, now};
  }

  void Tick() override {
    Note(0, process_progress->beats, process_progress->waits > 0);
    Tell("");
    if (now - last_progress_ < timeout) return;
    std::vector<int> silent;
    std::vector<int> stuck;
    for (int rank = 0; rank < std::ssize(reports_); ++rank) {
      if (now - reports_[rank].time > timeout / 2) silent.push_back(rank);
      if (!reports_[rank].waits) stuck.push_back(rank);
    }
    if (!silent.empty()) End(Stalled(NamedRanks(silent) + " stopped answering"));
    End(Stalled(stuck.empty() ? "every rank waits for another" : NamedRanks(stuck) + " got stuck"));
  }

  void Tell(std::string_view text) const {
    for (const Line& line : lines_) {
      if (line.rank > 0) line.Send(text);
    }
  }

  [[noreturn]] void End(const std::string& verdict) const {
    Tell(verdict);
    EndRank(absl::UnavailableError(verdict));
  }

  const Descriptor listener_;
  const std::string token_;
  std::list<Line> lines_;
  std::vector<Report> reports_;
  double last_progress_ = 0;
};

class Watchdog::Follower final : public Patrol {
 public:
  Follower(double timeout, const std::atomic<bool>& ending, Descriptor socket, std::string greeting)
      : Patrol(timeout, ending),
        line_{.socket = std::move(socket)},
        greeting_(std::move(greeting)) {
    Report();
  }

 private:
  std::vector<int> Sockets() const override { return {line_.socket.get()}; }

  void Listen() override {
    for (const std::string& verdict : line_.Receive()) {
      if (!verdict.empty()) EndRank(absl::UnavailableError(verdict));
      last_word_ = now;
    }
    if (!line_.IsOpen() && !ending) EndRank(absl::UnavailableError(Gone(0)));
  }

  void Tick() override {
    Report();
    if (now - last_word_ < timeout) return;
    EndRank(absl::UnavailableError(Stalled("rank 0 stopped answering")));
  }

  void Report() const {
    line_.Send(absl::StrCat(greeting_, " ", process_progress->beats.load(), " ",
                            process_progress->waits.load()));
  }

  Line line_;
  const std::string greeting_;
  double last_word_ = 0;
};

absl::StatusOr<std::unique_ptr<Watchdog>> Watchdog::Start(const Rendezvous& rendezvous,
                                                          std::chrono::milliseconds timeout,
                                                          Share share) {
  Listener listener{.socket = Descriptor(), .port = 0};
  std::string token = UniqueName();
  if (rendezvous.size > 1) {
    if (rendezvous.rank == 0) {
      ASSIGN_OR_RETURN(listener, IsLoopback(rendezvous.host) ? ListenOnLoopback(rendezvous.host, 0)
                                                             : ListenEverywhere(0));
    }
    ASSIGN_OR_RETURN(token, share(absl::StrCat(listener.port, ":", token)));
  }
  std::unique_ptr<Watchdog> watchdog(new Watchdog());
  const double seconds = std::chrono::duration<double>(timeout).count();
  if (rendezvous.rank == 0) {
    watchdog->patrol_ = std::make_unique<Leader>(seconds, watchdog->ending_, rendezvous.size,
                                                 std::move(listener.socket), token);
  } else {
    ASSIGN_OR_RETURN(Descriptor socket,
                     Connect(rendezvous.host, token.substr(0, token.find(':')), timeout));
    watchdog->patrol_ = std::make_unique<Follower>(seconds, watchdog->ending_, std::move(socket),
                                                   absl::StrCat(token, " ", rendezvous.rank));
  }
  watchdog->thread_ = std::thread(&Patrol::Run, watchdog->patrol_.get());
  return watchdog;
}

Watchdog::Watchdog() = default;

Watchdog::~Watchdog() {
  if (!thread_.joinable()) return;
  patrol_->Stop();
  thread_.join();
}

}  // namespace lockstep
