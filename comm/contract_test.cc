// What communicator.h promises, on every backend. The ranks are real processes.
#include <sys/mman.h>

#include <thread>

#include "base/testing/status_matchers.h"
#include "comm/job.h"
#include "comm/launch/launcher.h"

namespace lockstep {
namespace {

using enum CollectiveKind;
using std::chrono::milliseconds;

struct Team {
  std::string device;
  std::string backend;
  int ranks;  // 0: one for each GPU.
};

void PrintTo(const Team& team, std::ostream* out) { *out << team.backend << " " << team.ranks; }

// Small whole numbers, whose sums every type holds exactly. int64 also gets all of its bits.
at::Tensor Values(int rank, int64_t size, at::ScalarType type) {
  const at::Tensor small = (at::arange(size) * (2 * rank + 3) + rank) % 23 - 11;
  return type == at::kLong ? small * 0x0123456789abcdef : small.to(type);
}

at::Tensor Expected(const Operation& operation, int ranks, int64_t size, at::ScalarType type) {
  at::Tensor result = Values(operation.root, size, type);
  for (int rank = 1; rank < ranks && operation.kind != kBroadcast; ++rank) {
    const at::Tensor values = Values(rank, size, type);
    if (operation.kind == kAllGather) {
      result.chunk(ranks)[rank].copy_(values.chunk(ranks)[rank]);
    } else if (operation.combine == Combine::kSum) {
      result += values;
    } else {
      result = operation.combine == Combine::kMin ? result.minimum(values) : result.maximum(values);
    }
  }
  return result;
}

void ExpectResult(Communicator& communicator, const Operation& operation,
                  const at::Tensor& tensor) {
  const int64_t size = tensor.numel();
  const at::Tensor own = Values(communicator.rank(), size, tensor.scalar_type());
  Must(communicator.Start(operation, tensor.copy_(own))->Wait());
  const at::Tensor result = tensor.cpu();
  const at::Tensor expected = Expected(operation, communicator.size(), size, tensor.scalar_type());
  const int parts = operation.kind == kReduceScatter ? communicator.size() : 1;
  for (int part = 0; part < parts; ++part) {
    const auto is = [&](const at::Tensor& other) {
      return result.tensor_split(parts)[part].equal(other.tensor_split(parts)[part]);
    };
    EXPECT_TRUE(is(expected) || (parts > 1 && part != communicator.rank() && is(own)))
        << "kind " << static_cast<int>(operation.kind) << ", combine "
        << static_cast<int>(operation.combine) << ", " << size << " of " << tensor.scalar_type();
  }
}

class Contract : public testing::TestWithParam<Team> {
 protected:
  void SetUp() override {
    ASSERT_TRUE(GetParam().device != "cuda" || CountGpus() > 0) << "no GPU was found";
    ranks = GetParam().ranks > 0 ? GetParam().ranks : CountGpus();
    void* shared =
        mmap(nullptr, sizeof *arrivals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    arrivals = new (shared) std::atomic<int>(0);
  }

  void TearDown() override {
    if (arrivals != nullptr) munmap(arrivals, sizeof *arrivals);
  }

  // In a child even for one rank, as a process that has used CUDA cannot start further ranks. A
  // body that `breaks` the communicator ends its process, without the job's closing barriers.
  void Run(absl::FunctionRef<void(Communicator&)> body, bool breaks = false) const {
    const Team& team = GetParam();
    const JobOptions options{.nproc = ranks,
                             .device = team.device,
                             .backend = team.backend,
                             .timeout = std::chrono::seconds(60)};
    const absl::Status status = LaunchRanks(1, [&](const Rendezvous&) {
      return RunJob(options, {}, [&](Communicator& communicator) {
        EXPECT_EQ(communicator.backend(), team.backend == "auto" ? "solo" : team.backend);
        body(communicator);
        if (HasFailure()) return absl::AbortedError("an expectation failed");
        if (!breaks) return absl::OkStatus();
        Arrive();
        return absl::AlreadyExistsError("passed");
      });
    });
    if (breaks) {
      EXPECT_THAT(status, FailsWith("passed"));
    } else {
      EXPECT_THAT(status, IsOk());
    }
  }

  // A barrier that needs no communicator.
  void Arrive() const {
    const int end = (arrivals->fetch_add(1) / ranks + 1) * ranks;
    while (*arrivals < end) std::this_thread::sleep_for(milliseconds(1));
  }

  int ranks = 0;
  std::atomic<int>* arrivals = nullptr;
};

TEST_P(Contract, BroadcastsFromTheRootThatIsNamed) {
  Run([&](Communicator& communicator) {
    const at::Tensor value = communicator.Allocate(1, at::kLong).fill_(communicator.rank());
    EXPECT_THAT(communicator.StartBroadcast(value, ranks - 1)->Wait(), IsOk());
    EXPECT_EQ(value.item<int64_t>(), ranks - 1);
  });
}

TEST_P(Contract, EachOperationOnEachTypeAndSize) {
  std::vector<Operation> operations{
      {kAllGather}, {kBroadcast}, {.kind = kBroadcast, .root = ranks - 1}};
  for (const Combine combine : {Combine::kSum, Combine::kMin, Combine::kMax})
    operations.insert(operations.end(), {{kAllReduce, combine}, {kReduceScatter, combine}});
  Run([&](Communicator& communicator) {
    for (const at::ScalarType type : {at::kLong, at::kDouble, at::kFloat, at::kBFloat16}) {
      for (const int64_t part : {1, 37, 20011}) {
        const int64_t size = part * ranks;
        const at::Tensor buffer = communicator.Allocate(size + 2, type);
        EXPECT_FALSE(buffer.any().item<bool>());
        // Ranks need not agree on where their tensors come from.
        const at::Tensor view = buffer.narrow(0, 1, size);
        const at::Tensor mixed = communicator.rank() % 2 == 0 ? at::empty_like(view) : view;
        for (const Operation& operation : operations) {
          ExpectResult(communicator, operation, view);
          ExpectResult(communicator, operation, mixed);
        }
        EXPECT_FALSE(buffer[0].is_nonzero() || buffer[-1].is_nonzero());
      }
    }
    const at::Tensor large = communicator.Allocate(1'000'003, at::kLong);
    ExpectResult(communicator, {kAllReduce}, large);
    ExpectResult(communicator, {kAllReduce}, large.narrow(0, 0, 0));
    ExpectResult(communicator, {kAllGather}, communicator.Allocate(3 * ranks, at::kShort));
  });
}

TEST_P(Contract, AllToAllSwapsTheParts) {
  Run([&](Communicator& communicator) {
    for (const at::ScalarType type : {at::kLong, at::kBFloat16}) {
      for (const int64_t part : {1, 37, 200'003}) {
        const at::Tensor shared = communicator.Allocate(part * ranks, type);
        for (const at::Tensor& tensor : {shared, at::empty_like(shared)}) {
          tensor.copy_(Values(communicator.rank(), part * ranks, type));
          Must(communicator.StartAllToAll(tensor)->Wait());
          for (int rank = 0; rank < ranks; ++rank) {
            EXPECT_TRUE(tensor.cpu().chunk(ranks)[rank].equal(
                Values(rank, part * ranks, type).chunk(ranks)[communicator.rank()]))
                << part << " of " << type << " from rank " << rank;
          }
        }
      }
    }
  });
}

TEST_P(Contract, SubgroupsWorkApartOnTheDeviceAndOnTheHost) {
  Run([&](Communicator& communicator) {
    const int size = ranks % 2 == 0 && ranks > 2 ? ranks / 2 : ranks;
    std::vector<int> members;
    for (int rank = communicator.rank() % (ranks / size); rank < ranks; rank += ranks / size)
      members.push_back(rank);
    for (const at::Device device : {communicator.device(), at::Device(at::kCPU)}) {
      Communicator& subgroup = *Must(communicator.Split({members, device}));
      EXPECT_EQ(members.at(subgroup.rank()), communicator.rank());
      const at::Tensor all = subgroup.Allocate(size, at::kInt).fill_(communicator.rank());
      Must(subgroup.StartAllGather(all)->Wait());
      EXPECT_EQ(all.device(), device);
      EXPECT_TRUE(all.cpu().equal(at::tensor(members)));
    }
  });
}

TEST_P(Contract, AllRanksGetTheSameBitsFromARoundedSum) {
  Run([](Communicator& communicator) {
    for (const at::ScalarType type : {at::kDouble, at::kFloat, at::kBFloat16}) {
      const auto values = [&](int rank) { return at::arange(70001).mul(rank + 1).sin().to(type); };
      at::Tensor exact = at::zeros({70001}, at::kDouble);
      for (int rank = 0; rank < communicator.size(); ++rank) exact += values(rank);
      at::Tensor sum = values(communicator.rank()).to(communicator.device());
      Must(communicator.StartAllReduce(sum)->Wait());
      sum = sum.cpu();
      EXPECT_TRUE(sum.to(at::kDouble).allclose(exact, 0, type == at::kBFloat16 ? 0.2 : 1e-5));
      const std::string bytes(static_cast<const char*>(sum.const_data_ptr()), sum.nbytes());
      EXPECT_EQ(std::ranges::count(Must(communicator.AllGatherBytes(bytes)), bytes),
                communicator.size());
    }
  });
}

TEST_P(Contract, GathersBytesOfUnevenLength) {
  Run([](Communicator& communicator) {
    for (const int factor : {0, 1, 100'000}) {
      const auto bytes = [&](int rank) { return std::string(rank * factor, rank / 2); };
      const auto gathered = Must(communicator.AllGatherBytes(bytes(communicator.rank())));
      ASSERT_EQ(gathered.size(), communicator.size());
      for (int rank = 0; rank < communicator.size(); ++rank)
        EXPECT_TRUE(gathered[rank] == bytes(rank));
    }
  });
}

TEST_P(Contract, ManyAreUnderWayAndWaitedForInAnyOrder) {
  Run([](Communicator& communicator) {
    const at::Tensor rows = communicator.Allocate(600 * 5, at::kLong).view({600, 5});
    rows.copy_(Values(communicator.rank(), 3000, at::kLong).view_as(rows));
    std::vector<std::unique_ptr<Collective>> started;
    for (const at::Tensor& row : rows.unbind()) started.push_back(communicator.StartAllReduce(row));
    if (communicator.rank() % 2 == 0) std::ranges::reverse(started);
    for (const auto& collective : started) Must(collective->Wait());
    EXPECT_TRUE(
        rows.cpu().flatten().equal(Expected({kAllReduce}, communicator.size(), 3000, at::kLong)));
  });
}

TEST_P(Contract, NeitherStartingNorFinishingNeedsTheOthersToWait) {
  Run([&](Communicator& communicator) {
    const at::Tensor ones = at::ones({100}, communicator.device());
    // NCCL connects its ranks in the first collective of each kind.
    Must(communicator.StartAllReduce(ones.clone())->Wait());
    const bool is_first = communicator.rank() == 0;
    if (!is_first) Arrive();
    const std::unique_ptr<Collective> sum = communicator.StartAllReduce(ones);
    if (is_first) Arrive();
    if (!is_first) Arrive();
    Must(sum->WaitUntil(std::chrono::steady_clock::now() + std::chrono::minutes(1)));
    if (is_first) Arrive();
    EXPECT_EQ(ones.min().item<float>(), ranks);
  });
}

TEST_P(Contract, NoRankLeavesABarrierEarly) {
  Run([&](Communicator& communicator) {
    for (int round = 1; round <= 5; ++round) {
      if (communicator.rank() == round % ranks) std::this_thread::sleep_for(milliseconds(20));
      ++*arrivals;
      Must(communicator.StartBarrier()->Wait());
      EXPECT_GE(*arrivals, round * ranks);
    }
  });
}

TEST_P(Contract, AMissedDeadlineEndsTheCommunicator) {
  if (ranks == 1) GTEST_SKIP() << "one rank is never late";
  Run(
      [](Communicator& communicator) {
        Must(communicator.StartBarrier()->Wait());
        if (communicator.rank() > 0) return;
        const Deadline soon = std::chrono::steady_clock::now() + milliseconds(200);
        EXPECT_TRUE(absl::IsDeadlineExceeded(communicator.StartBarrier()->WaitUntil(soon)));
        EXPECT_FALSE(communicator.AllGatherBytes("").ok());
      },
      /*breaks=*/true);
}

TEST_P(Contract, AnotherThreadAbortsAWait) {
  Run(
      [&](Communicator& communicator) {
        Must(communicator.StartBarrier()->Wait());
        Arrive();
        if (communicator.rank() > 0) return;
        std::jthread aborter([&] {
          std::this_thread::sleep_for(milliseconds(100));
          communicator.Abort();
        });
        if (ranks == 1) aborter.join();
        EXPECT_TRUE(absl::IsCancelled(communicator.StartBarrier()->Wait()));
        EXPECT_TRUE(absl::IsCancelled(communicator.AllGatherBytes("").status()));
      },
      /*breaks=*/true);
}

std::string NameOf(const testing::TestParamInfo<Team>& info) {
  return absl::StrCat(info.param.backend, info.param.ranks);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Contract,
                         testing::Values(Team{"cpu", "auto", 1}, Team{"cpu", "shm", 1},
                                         Team{"cpu", "shm", 2}, Team{"cpu", "shm", 4},
                                         Team{"cpu", "shm", 5}, Team{"cpu", "gloo", 1},
                                         Team{"cpu", "gloo", 3}, Team{"cpu", "gloo", 4}),
                         NameOf);
INSTANTIATE_TEST_SUITE_P(Gpu, Contract,
                         testing::Values(Team{"cuda", "auto", 1}, Team{"cuda", "nccl", 1},
                                         Team{"cuda", "nccl", 0}, Team{"cuda", "gloo", 2}),
                         NameOf);

}  // namespace
}  // namespace lockstep
