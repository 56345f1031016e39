// A benchmark's rank under mpirun, with Open MPI's blocking collectives, which are its fastest.
#include <mpi.h>

#include "base/program/program.h"
#include "comm/benchmarks/measure.h"

namespace lockstep {
namespace {

// As much of the contract as the measurements need: sums, maxima, and no bf16. An error ends the
// job.
class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::string_view backend() const override { return "openmpi"; }
  at::Device device() const override { return at::kCPU; }
  void Abort() override { MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE); }

 private:
  std::unique_ptr<Collective> Begin(const Operation& operation, const at::Tensor& values) override {
    if (operation.kind == CollectiveKind::kBarrier) {
      MPI_Barrier(MPI_COMM_WORLD);
    } else if (operation.kind == CollectiveKind::kBroadcast) {
      MPI_Bcast(values.data_ptr(), values.nbytes(), MPI_BYTE, operation.root, MPI_COMM_WORLD);
    } else if (operation.kind == CollectiveKind::kAllGather) {
      MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, values.data_ptr(), values.nbytes() / size_, MPI_BYTE,
                    MPI_COMM_WORLD);
    } else if (operation.kind == CollectiveKind::kAllToAll) {
      MPI_Alltoall(MPI_IN_PLACE, 0, MPI_BYTE, values.data_ptr(), values.nbytes() / size_, MPI_BYTE,
                   MPI_COMM_WORLD);
    } else {
      Reduce(operation, values);
    }
    return EndedCollective(absl::OkStatus());
  }

  void Reduce(const Operation& operation, const at::Tensor& values) const {
    CHECK(values.scalar_type() != at::kBFloat16 && operation.combine != Combine::kMin);
    MPI_Datatype type = values.scalar_type() == at::kDouble ? MPI_DOUBLE : MPI_FLOAT;
    if (values.scalar_type() == at::kLong) type = MPI_INT64_T;
    MPI_Op op = operation.combine == Combine::kSum ? MPI_SUM : MPI_MAX;
    if (operation.kind == CollectiveKind::kAllReduce) {
      MPI_Allreduce(MPI_IN_PLACE, values.data_ptr(), values.numel(), type, op, MPI_COMM_WORLD);
      return;
    }
    const int64_t part = values.numel() / size_;
    MPI_Reduce_scatter_block(MPI_IN_PLACE, values.data_ptr(), part, type, op, MPI_COMM_WORLD);
    // MPI leaves it at the start.
    if (rank_ > 0) values.narrow(0, rank_ * part, part).copy_(values.narrow(0, 0, part));
  }

  int rank_ = 0;
  int size_ = 0;
};

absl::Status Main(const Arguments&) {
  at::set_num_threads(1);
  MPI_Init(nullptr, nullptr);
  MpiCommunicator communicator;
  absl::Status status = ServeMeasurements(communicator);
  if (status.ok()) MPI_Finalize();
  return status;
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, "The ranks that a benchmark starts with mpirun.",
                              lockstep::Main);
}
