#include "comm/benchmarks/measure.h"

#include <iostream>

#include "base/json.h"
#include "base/setting.h"
#include "base/stopwatch.h"
#include "comm/benchmarks/model_shapes.h"

namespace lockstep {
namespace {

using enum CollectiveKind;
using Body = absl::FunctionRef<absl::Status()>;

// With a deadline, the host waits for a GPU too.
absl::Status Finish(Collective& collective) {
  return collective.WaitUntil(std::chrono::steady_clock::now() + std::chrono::minutes(10));
}

// The median, over at least five rounds, of the slowest rank's time. Before each round every rank
// writes all of `input`, so that it lies in that rank's cache, as after a backward pass.
absl::StatusOr<double> MedianSeconds(Communicator& communicator, const at::Tensor& input,
                                     Body body) {
  constexpr double kWantedSeconds = 0.3;
  std::vector<double> times;
  const Stopwatch total;
  for (bool enough = false; !enough;) {
    input.fill_(communicator.rank() + 1);
    RETURN_IF_ERROR(Finish(*communicator.StartBarrier()));
    const Stopwatch round;
    RETURN_IF_ERROR(body());
    const double seconds = round.Seconds();
    const at::Tensor longest =
        at::tensor({seconds, total.Seconds()}, at::kDouble).to(input.device());
    RETURN_IF_ERROR(Finish(*communicator.StartAllReduce(longest, Combine::kMax)));
    times.push_back(longest[0].item<double>());
    enough = times.size() >= 5 && longest[1].item<double>() > kWantedSeconds;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// After rank r has filled the tensor with r + 1.
absl::Status CheckResult(const Communicator& communicator, CollectiveKind kind,
                         const at::Tensor& tensor) {
  const int ranks = communicator.size();
  for (int part = 0; const at::Tensor& values : tensor.tensor_split(ranks)) {
    double expected = ranks * (ranks + 1) / 2.0;
    if (kind == kAllGather || kind == kAllToAll) expected = part + 1;
    if (kind == kBroadcast) expected = 1;
    if (part++ != communicator.rank() && kind == kReduceScatter) continue;
    // bf16 holds whole numbers up to 256.
    const double slack = tensor.scalar_type() == at::kBFloat16 && expected > 256 ? expected / 8 : 0;
    if (!(values.min().item<double>() >= expected - slack &&
          values.max().item<double>() <= expected + slack))
      return absl::InternalError("the result is wrong");
  }
  return absl::OkStatus();
}

absl::StatusOr<Json> MeasureCollective(Communicator& communicator, const Json& request,
                                       at::ScalarType type) {
  const int64_t part =
      request.at("bytes").get<int64_t>() / c10::elementSize(type) / communicator.size();
  const at::Tensor tensor = communicator.Allocate(part * communicator.size(), type);
  Json reply{{"bytes", tensor.nbytes()}};
  if (request.at("collective") == "memcpy") {
    const at::Tensor copy = communicator.Allocate(tensor.numel(), type);
    ASSIGN_OR_RETURN(reply["seconds"], MedianSeconds(communicator, tensor, [&] {
                       std::memcpy(copy.data_ptr(), tensor.const_data_ptr(), tensor.nbytes());
                       return absl::OkStatus();
                     }));
    if (!copy.equal(tensor)) return absl::InternalError("the copy is wrong");
    return reply;
  }
  ASSIGN_OR_RETURN(
      const CollectiveKind kind,
      ParseChoice<CollectiveKind>("collective", request.at("collective").get<std::string>(),
                                  {{"all_reduce", kAllReduce},
                                   {"reduce_scatter", kReduceScatter},
                                   {"all_gather", kAllGather},
                                   {"all_to_all", kAllToAll},
                                   {"broadcast", kBroadcast},
                                   {"barrier", kBarrier}}));
  ASSIGN_OR_RETURN(reply["seconds"], MedianSeconds(communicator, tensor, [&] {
                     return Finish(*communicator.Start({kind}, tensor));
                   }));
  if (kind != kBarrier) RETURN_IF_ERROR(CheckResult(communicator, kind, tensor));
  return reply;
}

// Stands for a layer's backward pass by its two matrix products.
void ComputeGradients(Shape shape, const at::Tensor& scratch) {
  constexpr int64_t kPlaces = 256;
  const auto matrix = [&](int slot, int64_t rows, int64_t columns) {
    return scratch[slot].narrow(0, 0, rows * columns).view({rows, columns});
  };
  const at::Tensor upstream = matrix(0, kPlaces, shape.rows);
  upstream.t().mm(matrix(1, kPlaces, shape.columns));
  upstream.mm(matrix(1, shape.rows, shape.columns));
}

struct Way {
  int64_t bucket_bytes;  // 0: each tensor alone.
  bool computes = false;
  bool overlaps = false;
};

absl::Status ReduceGradients(Communicator& communicator, std::span<const Shape> shapes,
                             const Way& way, const at::Tensor& sums, const at::Tensor& scratch) {
  std::vector<std::unique_ptr<Collective>> started;
  int64_t sent = 0;
  const auto send = [&](int64_t size) {
    started.push_back(communicator.StartAllReduce(sums.narrow(0, sent, size)));
    sent += size;
  };
  const int64_t bucket = way.bucket_bytes / sums.element_size();
  for (int64_t ready = 0; const Shape& shape : shapes) {
    if (way.computes) ComputeGradients(shape, scratch);
    ready += shape.rows * shape.columns;
    if (bucket == 0) send(ready - sent);
    while (way.overlaps && ready - sent >= bucket) send(bucket);
  }
  while (sent < sums.numel()) send(std::min(bucket, sums.numel() - sent));
  for (const auto& collective : started) RETURN_IF_ERROR(Finish(*collective));
  return absl::OkStatus();
}

absl::StatusOr<Json> MeasureGradients(Communicator& communicator, const Json& request,
                                      at::ScalarType type) {
  constexpr int64_t kBucket = 10 << 20;
  ASSIGN_OR_RETURN(const Way way, ParseChoice<Way>("way", request.at("way").get<std::string>(),
                                                   {{"each_tensor", {0}},
                                                    {"flat", {INT64_MAX}},
                                                    {"buckets", {kBucket}},
                                                    {"backward_then_buckets", {kBucket, true}},
                                                    {"overlapped", {kBucket, true, true}}}));
  const std::vector<Shape> shapes =
      request.at("model") == "t5-small" ? T5SmallShapes() : ConformerBaseShapes();
  int64_t size = 0;
  for (const Shape& shape : shapes) size += shape.rows * shape.columns;
  const at::Tensor sums = communicator.Allocate(size, type);
  const at::Tensor scratch = at::ones({2, way.computes ? size / 2 : 0}, communicator.device());
  ASSIGN_OR_RETURN(const double seconds, MedianSeconds(communicator, sums, [&] {
                     return ReduceGradients(communicator, shapes, way, sums, scratch);
                   }));
  RETURN_IF_ERROR(CheckResult(communicator, kAllReduce, sums));
  return Json{{"seconds", seconds}, {"bytes", sums.nbytes()}};
}

}  // namespace

absl::Status ServeMeasurements(Communicator& communicator) {
  while (true) {
    std::string line;
    if (communicator.rank() == 0) std::getline(std::cin, line);
    ASSIGN_OR_RETURN(const std::vector<std::string> lines, communicator.AllGatherBytes(line));
    if (lines[0].empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Json request, ParseJsonObject(lines[0]));
    ASSIGN_OR_RETURN(const at::ScalarType type,
                     ParseChoice<at::ScalarType>("type", request.at("type").get<std::string>(),
                                                 {{"int64", at::kLong},
                                                  {"fp64", at::kDouble},
                                                  {"fp32", at::kFloat},
                                                  {"bf16", at::kBFloat16}}));
    const auto measure = request.contains("model") ? MeasureGradients : MeasureCollective;
    ASSIGN_OR_RETURN(Json reply, At(lines[0], measure(communicator, request, type)));
    reply["ranks"] = communicator.size();
    // Every rank has checked its result before this one answers.
    RETURN_IF_ERROR(Finish(*communicator.StartBarrier()));
    if (communicator.rank() == 0) std::cout << reply.dump() << '\n' << std::flush;
  }
}

}  // namespace lockstep
