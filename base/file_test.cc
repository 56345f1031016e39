#include "base/file.h"

#include "base/scratch_folder.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

TEST(ReadFile, NamesAMissingFileAndRefusesALargeOne) {
  EXPECT_THAT(ReadFile(ScratchFolder() / "absent"), FailsWith("absent: cannot open"));
  EXPECT_THAT(ReadFile(ScratchFile("large", "12345"), 4), FailsWith("limit of 4 bytes"));
}

TEST(PublishFolder, ReplacesTheWholeFolder) {
  const fs::path folder = ScratchFolder() / "best";
  Must(PublishFolder(folder, [](const fs::path& fresh) { return WriteFile(fresh / "old", "1"); }));
  Must(PublishFolder(folder, [](const fs::path& fresh) { return WriteFile(fresh / "new", "2"); }));
  EXPECT_FALSE(fs::exists(folder / "old"));
  EXPECT_EQ(Must(ReadFile(folder / "new")), "2");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.parent_path()), {}), 1);
}

TEST(PublishFolder, KeepsTheOldFolderOnAnError) {
  const fs::path folder = ScratchFile("weights", "old").parent_path();
  const auto fail_halfway = [](const fs::path& fresh) {
    Must(WriteFile(fresh / "weights", "new"));
    return absl::ResourceExhaustedError("disk full");
  };
  EXPECT_THAT(PublishFolder(folder, fail_halfway), FailsWith("disk full"));
  EXPECT_EQ(Must(ReadFile(folder / "weights")), "old");
}

}  // namespace
}  // namespace lockstep
