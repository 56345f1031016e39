// Threads that load batches ahead of their use.
#pragma once

#include <absl/functional/any_invocable.h>

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace lockstep {

// Jobs start in the order in which they were given. The destructor waits for those that have
// started, and drops the others.
class WorkerPool {
 public:
  explicit WorkerPool(int threads);
  ~WorkerPool();

  // The future gets what the job returns or throws.
  template <typename Job>
  auto Start(Job job) {
    std::packaged_task<std::invoke_result_t<Job>()> task(std::move(job));
    auto result = task.get_future();
    Queue(std::move(task));
    return result;
  }

 private:
  void Queue(absl::AnyInvocable<void()> job);
  void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<absl::AnyInvocable<void()>> jobs_;
  bool is_closing_ = false;
  // Last, so that they are joined before the other members go.
  std::vector<std::jthread> threads_;
};

}  // namespace lockstep
