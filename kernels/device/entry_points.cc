// The one file that is compiled to PTX.
#include "kernels/device/ctc_work.h"
#include "kernels/device/step_work.h"
#include "kernels/device/token_work.h"

namespace lockstep::device {

struct GpuLane {
  int index() const { return __nvvm_read_ptx_sreg_tid_x(); }
  int count() const { return kLanes; }
  void Sync() const { __syncthreads(); }
};

#define LOCKSTEP_ENTRY_POINT(Work)                                                   \
  extern "C" [[clang::nvptx_kernel, gnu::flatten]] void Run##Work(const Work work) { \
    work(__nvvm_read_ptx_sreg_ctaid_x(), GpuLane());                                 \
  }

LOCKSTEP_ENTRY_POINT(AdamW)
LOCKSTEP_ENTRY_POINT(AddAsIntegers)
LOCKSTEP_ENTRY_POINT(BlockSquares)
LOCKSTEP_ENTRY_POINT(ChooseTokens)
LOCKSTEP_ENTRY_POINT(CtcGradient)
LOCKSTEP_ENTRY_POINT(CtcPaths)
LOCKSTEP_ENTRY_POINT(Dropout)

}  // namespace lockstep::device
