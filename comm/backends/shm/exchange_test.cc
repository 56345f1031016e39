// What is particular to shared memory, with no watchdog to help. The contract's tests do the rest.
#include "comm/backends/shm/exchange.h"

#include <hwy/targets.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/random.h"
#include "base/testing/status_matchers.h"
#include "comm/launch/launcher.h"
#include "comm/launch/sockets.h"

namespace lockstep::shm {
namespace {

const Task kBarrier{{CollectiveKind::kBarrier}};

// This process is rank 0 and a child is rank 1, which does `other` once both have joined.
class TwoRanks {
 public:
  explicit TwoRanks(absl::FunctionRef<void(Exchange&)> other) {
    const std::string name = UniqueName();
    const Descriptor listener = Must(SharedFile::Listen(name));
    const Descriptor call = Must(SharedFile::Call(name));
    SharedFile file = Must(SharedFile::Create(1 << 20));
    Must(file.Offer(listener, 1));
    exchange = Must(Exchange::Join(std::make_shared<SharedFile>(std::move(file)), 0, 2, false));
    child_ = fork();
    if (child_ == 0) {
      const auto own = Must(
          Exchange::Join(std::make_shared<SharedFile>(Must(SharedFile::Take(call))), 1, 2, false));
      raise(SIGSTOP);
      other(*own);
      pause();
    }
    waitpid(child_, nullptr, WUNTRACED);
    kill(child_, SIGCONT);
  }

  ~TwoRanks() {
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
  }

  absl::Status Run(const Task& task, Deadline deadline = kNoDeadline) const {
    exchange->Post(task, nullptr, nullptr);
    return exchange->FinishOldest(deadline);
  }

  std::unique_ptr<Exchange> exchange;

 private:
  pid_t child_;
};

TEST(Exchange, NoticesADeadPeer) {
  EXPECT_THAT(TwoRanks([](Exchange&) { raise(SIGKILL); }).Run(kBarrier),
              FailsWith("rank 1 failed or is gone"));
}

TEST(Exchange, NoticesAPeersAbort) {
  EXPECT_THAT(TwoRanks([](Exchange& own) { own.Abort(); }).Run(kBarrier),
              FailsWith("rank 1 failed or is gone"));
}

TEST(Exchange, ADeadlineNamesWhoIsLate) {
  const Deadline soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(250);
  EXPECT_THAT(TwoRanks([](Exchange&) {}).Run(kBarrier, soon),
              FailsWith("rank 1 had not started it"));
}

TEST(Exchange, DifferentCollectivesAreAnError) {
  const TwoRanks ranks([](Exchange& own) { own.Post(kBarrier, nullptr, nullptr); });
  EXPECT_THAT(ranks.Run({{CollectiveKind::kAllReduce}}),
              FailsWith("started different collectives"));
}

// Gives all ranks the same addresses, by which alone ThreadSanitizer knows memory.
class FileForThreads final : public SharedFile {
 public:
  static constexpr int64_t kBytes = 4 << 20;

  FileForThreads() : SharedFile(Must(Create(kBytes))), whole_(Must(SharedFile::Map({0, kBytes}))) {}

  absl::StatusOr<Mapping> Map(Extent extent) const override {
    return Mapping(whole_.get() + extent.offset, {.bytes = 0});
  }
  bool IsPresent(int) const override { return true; }

 private:
  Mapping whole_;
};

TEST(Exchange, RanksThatAreThreadsSumWithoutARace) {
  constexpr int kRanks = 3;
  constexpr int64_t kParts = 3;
  constexpr int64_t kSize = 6000;
  const Task sum{{CollectiveKind::kAllReduce}, Element::kInt64, kSize * sizeof(int64_t)};
  const auto work = [&](Exchange& exchange, int rank) {
    const std::unique_ptr<Buffer> buffer = Must(exchange.Allocate(kParts * sum.bytes));
    const std::span values(reinterpret_cast<int64_t*>(buffer->data.get()), kParts * kSize);
    // More tasks than there are notes, so that each is used again.
    for (int64_t round = 0; round < 200; ++round) {
      for (int64_t part = 0; part < kParts; ++part) {
        std::ranges::fill(values.subspan(part * kSize, kSize), round + rank);
        exchange.Post(sum, buffer.get(), buffer->data.get() + part * sum.bytes);
      }
      for (int64_t part = 0; part < kParts; ++part) Must(exchange.FinishOldest(kNoDeadline));
      EXPECT_EQ(std::ranges::count(values, kRanks * round + 0 + 1 + 2), std::ssize(values));
    }
  };
  for (const bool spins : {false, true}) {
    const auto file = std::make_shared<FileForThreads>();
    std::array<std::unique_ptr<Exchange>, kRanks> exchanges;
    for (int rank = 0; rank < kRanks; ++rank)
      exchanges[rank] = Must(Exchange::Join(file, rank, kRanks, spins));
    std::array<std::jthread, kRanks> threads;
    for (int rank = 0; rank < kRanks; ++rank)
      threads[rank] = std::jthread(work, std::ref(*exchanges[rank]), rank);
  }
}

std::vector<struct stat> SharedFiles() {
  std::vector<struct stat> files;
  for (std::error_code ignored;
       const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (read_symlink(entry, ignored).string().starts_with("/memfd:lockstep"))
      stat(entry.path().c_str(), &files.emplace_back());
  }
  return files;
}

TEST(Exchange, ItsMemoryHasNoNameAndIsGivenBack) {
  {
    const TwoRanks ranks([](Exchange&) {});
    const struct stat before = SharedFiles().at(0);
    EXPECT_EQ(before.st_nlink, 0);
    auto buffer = Must(ranks.exchange->Allocate(1 << 20));
    EXPECT_EQ(SharedFiles().at(0).st_blocks, before.st_blocks + (1 << 20) / 512);
    buffer.reset();
    EXPECT_EQ(SharedFiles().at(0).st_blocks, before.st_blocks);
  }
  EXPECT_THAT(SharedFiles(), testing::IsEmpty());
}

TEST(Exchange, AnotherUserGetsNoMemory) {
  const std::string name = UniqueName();
  const Descriptor listener = Must(SharedFile::Listen(name));
  const absl::Status called = LaunchRanks(1, [&](const Rendezvous&) {
    if (seteuid(geteuid() + 1) != 0) return absl::PermissionDeniedError("cannot change user");
    return SharedFile::Call(name).status();
  });
  if (absl::IsPermissionDenied(called)) GTEST_SKIP() << "only root can be a second user";
  EXPECT_THAT(called, FailsWith("not as its user"));
  EXPECT_THAT(Must(SharedFile::Create(4096)).Offer(listener, 1),
              FailsWith("cannot share memory: Resource temporarily"));
}

TEST(CombineArrays, SumsInOrderOnEveryInstructionSet) {
  constexpr int kSize = 203;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    std::vector<std::vector<float>> arrays(3, std::vector<float>(kSize));
    std::vector<float> expected(kSize);
    std::vector<std::byte*> pointers;
    for (std::vector<float>& array : arrays) {
      for (int i = 0; i < kSize; ++i)
        expected[i] += array[i] = RandomKey(pointers.size()).With(i).Uniform();
      pointers.push_back(reinterpret_cast<std::byte*>(array.data()));
    }
    CombineArrays(Element::kFp32, Combine::kSum, pointers, pointers, kSize * sizeof(float));
    EXPECT_THAT(arrays, testing::Each(expected)) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace lockstep::shm
