#include "models/io/model_folder.h"

#include "base/testing/scratch_folder.h"

namespace lockstep {
namespace {

absl::StatusOr<NamedTensors> ReadBytes(std::string_view header, std::string_view data) {
  const uint64_t size = header.size();
  const std::string_view size_bytes(reinterpret_cast<const char*>(&size), sizeof size);
  return ReadSafetensors(ScratchFile("weights", absl::StrCat(size_bytes, header, data)));
}

TEST(Safetensors, RoundTrips) {
  const NamedTensors tensors{{"transposed", at::arange(6, at::kFloat).view({2, 3}).t()},
                             {"scalar", at::full({}, 7, at::kLong)},
                             {"empty", at::zeros({0, 2}, at::kBFloat16)}};
  const std::filesystem::path path = ScratchFolder() / "weights";
  Must(WriteSafetensors(path, tensors));
  const NamedTensors read = Must(ReadSafetensors(path));
  EXPECT_EQ(read.size(), 3);
  for (const auto& [name, tensor] : tensors) EXPECT_TRUE(read.at(name).equal(tensor)) << name;
}

TEST(Safetensors, ChecksEveryStatedSize) {
  constexpr std::string_view kHeader =
      R"({"w": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]}})";
  EXPECT_EQ(Must(ReadBytes(kHeader, "ab")).at("w")[1].item<int>(), 'b');
  EXPECT_THAT(ReadBytes(kHeader, "a"), FailsWith("states 2 bytes of tensors, and it has 1"));
  EXPECT_THAT(ReadBytes(R"({"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 2]}})", "ab"),
              FailsWith("do not span"));
  EXPECT_THAT(ReadBytes(R"({"w": {"dtype": "U8", "shape": [-2], "data_offsets": [0, 2]}})", "ab"),
              FailsWith("must list"));
  EXPECT_THAT(
      ReadBytes(
          R"({"w": {"dtype": "U8", "shape": [4294967296, 4294967296], "data_offsets": [0, 0]}})",
          ""),
      FailsWith("too large"));
  EXPECT_THAT(ReadSafetensors(ScratchFile("weights", "version https://git-lfs")),
              FailsWith("not a safetensors file"));
}

TEST(Weights, EveryMismatchIsListed) {
  const std::filesystem::path folder = ScratchFolder();
  Must(SaveWeights(folder, {{"a", at::ones({2})}, {"extra", at::ones({1})}}));
  const absl::Status status = LoadWeights(folder, {{"a", at::ones({3})}, {"b", at::ones({1})}});
  EXPECT_THAT(status, FailsWith("a: has shape [2], expected [3]"));
  EXPECT_THAT(status, FailsWith("b: missing"));
  EXPECT_THAT(status, FailsWith("'extra': not part"));
}

TEST(Weights, AreNeverSavedUnlessFinite) {
  const std::filesystem::path folder = ScratchFolder();
  EXPECT_THAT(SaveWeights(folder, {{"a", at::full({2}, NAN)}}), FailsWith("a is not finite"));
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

}  // namespace
}  // namespace lockstep
