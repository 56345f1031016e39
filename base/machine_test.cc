#include "base/machine.h"

#include "base/testing/scratch_folder.h"

namespace lockstep {
namespace {

using testing::FieldsAre;

CgroupLimits LimitsWith(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = ScratchFolder();
  for (const auto& [name, contents] : files) {
    Must(MakeFolder((root / name).parent_path()));
    Must(WriteFile(root / name, contents));
  }
  return CgroupLimits::Read(root);
}

TEST(CgroupLimits, TheTightestAncestorCounts) {
  EXPECT_THAT(LimitsWith({{"proc/self/cgroup", "0::/slurm/job/step\n"},
                          {"sys/fs/cgroup/slurm/memory.max", "9000\n"},
                          {"sys/fs/cgroup/slurm/job/memory.max", "4000\n"},
                          {"sys/fs/cgroup/slurm/job/cpu.max", "250000 100000\n"},
                          {"sys/fs/cgroup/slurm/job/step/memory.max", "max\n"},
                          {"sys/fs/cgroup/slurm/job/step/cpu.max", "max 100000\n"},
                          {"sys/fs/cgroup/slurm/other/memory.max", "1\n"}}),
              FieldsAre(4000, 3));
}

TEST(CgroupLimits, Version1HasATreeForEachController) {
  EXPECT_THAT(LimitsWith({{"proc/self/cgroup", "5:cpuset:/a\n4:cpu,cpuacct:/b\n3:memory:/c/d\n"},
                          {"sys/fs/cgroup/memory/c/memory.limit_in_bytes", "7000\n"},
                          {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                          {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"},
                          {"sys/fs/cgroup/cpu/b/cpu.cfs_quota_us", "200000\n"},
                          {"sys/fs/cgroup/cpu/b/cpu.cfs_period_us", "100000\n"}}),
              FieldsAre(7000, 2));
  EXPECT_THAT(LimitsWith({}), FieldsAre(INT64_MAX, INT64_MAX));
}

}  // namespace
}  // namespace lockstep
