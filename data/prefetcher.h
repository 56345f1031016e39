// Makes items on a background thread, a few ahead of their use.
#pragma once

#include <absl/status/statusor.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/program.h"
#include "base/status.h"

namespace lockstep {

template <typename T>
class Prefetcher {
 public:
  // An item, an error, or nothing at the end.
  using Result = absl::StatusOr<std::optional<T>>;

  // Calls `produce` until it ends or fails, with at most `depth` results waiting.
  Prefetcher(size_t depth, std::function<Result()> produce)
      : depth_(depth),
        produce_(std::move(produce)),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  // Results come in the order made. Not to be called again after the end or an error.
  Result Next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty(); });
    Result result = std::move(ready_.front());
    ready_.pop_front();
    changed_.notify_all();
    return result;
  }

 private:
  Result Produce() {
    Result result;
    RETURN_IF_ERROR(CatchExceptions([&] {
      result = produce_();
      return result.status();
    }));
    return result;
  }

  void Run(const std::stop_token& stop) {
    for (bool more = true; more && !stop.stop_requested();) {
      Result result = Produce();
      more = result.ok() && result->has_value();
      std::unique_lock lock(mutex_);
      ready_.push_back(std::move(result));
      changed_.notify_all();
      changed_.wait(lock, stop, [&] { return ready_.size() < depth_; });
    }
  }

  const size_t depth_;
  std::function<Result()> produce_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Result> ready_;
  // Last, so that it starts after the other members and is joined before they go.
  std::jthread thread_;
};

}  // namespace lockstep
