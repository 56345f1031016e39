#include "base/file.h"

#include "base/testing/scratch_folder.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

TEST(ReadFile, NamesAMissingFileAndRefusesALargeOne) {
  EXPECT_THAT(ReadFile(ScratchFolder() / "absent"), FailsWith("absent: cannot open"));
  EXPECT_THAT(ReadFile(ScratchFile("large", "12345"), 4), FailsWith("limit of 4 bytes"));
}

TEST(PublishFolder, ReplacesOnlyWhatItWrites) {
  const fs::path folder = ScratchFolder() / "best";
  Must(PublishFolder(folder, [](const fs::path& fresh) { return WriteFile(fresh / "new", "1"); }));
  Must(MakeFolder(folder / ".git"));
  Must(WriteFile(folder / ".git/HEAD", "mine"));
  Must(PublishFolder(folder, [](const fs::path& fresh) { return WriteFile(fresh / "new", "2"); }));
  EXPECT_EQ(Must(ReadFile(folder / ".git/HEAD")), "mine");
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

TEST(PublishFolder, LosesNoFileOfTheUsersWhereverItIsCutOff) {
  const auto fill = [](const fs::path& fresh) { return WriteFile(fresh / "weights", "new"); };
  int spared = 0;
  for (bool is_cut = true; is_cut; ++spared) {
    const fs::path folder = ScratchFile("README.md", "mine").parent_path();
    SetFileFaultForTesting(
        [left = spared](const fs::path&) mutable { return left-- > 0 ? 0 : EIO; });
    is_cut = !PublishFolder(folder, fill).ok();
    SetFileFaultForTesting(nullptr);
    Must(PublishFolder(folder, fill));
    EXPECT_EQ(ReadFile(folder / "README.md").value_or(""), "mine") << spared;
  }
  EXPECT_GT(spared, 8);
}

TEST(RemoveFolder, KeepsWhatIsNotListed) {
  const fs::path folder = ScratchFile("weights", "1").parent_path();
  Must(WriteFile(folder / "notes", "mine"));
  Must(RemoveFolder(folder, {"weights"}));
  const fs::path kept = folder.native() + ".kept";
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(kept), {}),
              testing::ElementsAre(kept / "notes"));
}

TEST(WriteThrough, KeepsALinkAndReportsAFullDevice) {
  const fs::path target = ScratchFile("target", "long and old");
  const fs::path link = target.parent_path() / "link";
  fs::create_symlink(target, link);
  Must(WriteThrough(link, "new"));
  EXPECT_EQ(Must(ReadFile(target)), "new");
  EXPECT_THAT(WriteThrough("/dev/full", "new"), FailsWith("No space left"));
}

}  // namespace
}  // namespace lockstep
