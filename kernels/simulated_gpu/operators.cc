#include "kernels/simulated_gpu/operators.h"

#include <ATen/EmptyTensor.h>
#include <absl/strings/strip.h>

#include "kernels/simulated_gpu/cuda_rules.h"
#include "kernels/simulated_gpu/memory.h"
#include "kernels/simulated_gpu/simulated_gpu.h"

namespace lockstep::simulated_gpu {
namespace {

using std::optional;

constexpr c10::DispatchKeySet kOnCuda(c10::DispatchKey::CUDA);

at::Tensor Empty(at::IntArrayRef sizes, optional<at::ScalarType> type, optional<at::Layout>,
                 optional<at::Device> device, optional<bool>, optional<at::MemoryFormat> format) {
  const c10::OptionalDeviceGuard current(device);
  return at::detail::empty_generic(sizes, DeviceAllocator(), kOnCuda, c10::dtype_or_default(type),
                                   format);
}

at::Tensor EmptyStrided(at::IntArrayRef sizes, at::IntArrayRef strides,
                        optional<at::ScalarType> type, optional<at::Layout>,
                        optional<at::Device> device, optional<bool>) {
  const c10::OptionalDeviceGuard current(device);
  return at::detail::empty_strided_generic(sizes, strides, DeviceAllocator(), kOnCuda,
                                           c10::dtype_or_default(type));
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): the signature is LibTorch's.
const at::Tensor& Resize(const at::Tensor& tensor, at::IntArrayRef sizes,
                         optional<at::MemoryFormat> format) {
  if (tensor.sizes() == sizes && !format) return tensor;
  const c10::Storage& storage = tensor.storage();
  const size_t bytes =
      (tensor.storage_offset() + c10::multiply_integers(sizes)) * tensor.itemsize();
  if (bytes > storage.nbytes()) {
    const c10::DeviceGuard current(tensor.device());
    c10::DataPtr larger = DeviceAllocator()->allocate(bytes);
    DeviceAllocator()->copy_data(larger.get(), storage.data(), storage.nbytes());
    storage.set_data_ptr_noswap(std::move(larger));
    storage.set_nbytes(bytes);
  }
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  if (format) tensor.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  return tensor;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

at::Tensor& Copy(at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  if (to.numel() == 0) return to;
  if (to.is_cuda() && from.is_cuda()) {
    CountOperator(to.dtype() == from.dtype() ? "copy" : "cast");
  } else {
    const char* name = to.is_cuda() ? "upload" : "download";
    CountOperator(name);
    if (!non_blocking || !IsPinned((to.is_cuda() ? from : to).storage().data()))
      CountHostWait(name);
  }
  HostView(to).copy_(HostView(from));
  return to;
}

// One call of an operator, whose arguments lie at the top of a stack.
class Call {
 public:
  Call(const c10::OperatorHandle& op, torch::jit::Stack& stack)
      : op_(op),
        schema_(op.schema()),
        stack_(stack),
        first_(stack.size() - schema_.arguments().size()),
        given_(stack.begin() + first_, stack.end()) {}

  void Run() {
    const std::string_view name = absl::StripPrefix(schema_.name(), "aten::");
    CheckDeterministic(name, given_);
    CountOperator(name);
    if (WaitsForDevice(name, given_)) CountHostWait(name);
    for (size_t i = 0; i < given_.size(); ++i)
      MoveToHost(schema_.arguments()[i], stack_[first_ + i]);
    op_.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack_);
    for (const auto& [tensor, view] : written_) {
      // An out= argument has been resized.
      if (tensor.sizes() != view.sizes()) HostView(Resize(tensor, view.sizes(), {})).copy_(view);
    }
    for (size_t i = first_; i < stack_.size(); ++i)
      MoveToDevice(schema_.returns()[i - first_], stack_[i]);
  }

 private:
  at::Tensor ViewOf(const c10::Argument& argument, const at::Tensor& tensor) {
    if (!tensor.defined()) return tensor;
    const bool is_written = argument.alias_info() != nullptr && argument.alias_info()->isWrite();
    // CUDA accepts a CPU scalar. It also accepts CPU indices in `x[indices]`, and uploads them.
    const bool are_indices =
        schema_.name().starts_with("aten::index") && argument.name() == "indices";
    const bool fits = tensor.is_cuda() ? device_.value_or(tensor.device()) == tensor.device()
                                       : !is_written && (tensor.dim() == 0 || are_indices);
    TORCH_CHECK(fits, "mixed devices: `", argument.name(), "` of ", schema_.name(), " is on ",
                tensor.device());
    if (tensor.is_cuda()) device_ = tensor.device();
    if (tensor.is_cpu() && tensor.dim() > 0) CountHostWait("upload");
    return is_written ? written_.emplace_back(tensor, HostView(tensor)).second : HostView(tensor);
  }

  void MoveToHost(const c10::Argument& argument, c10::IValue& value) {
    if (value.isTensor()) {
      value = ViewOf(argument, value.toTensor());
    } else if (value.isDevice()) {
      device_ = std::exchange(value, at::Device(at::kCPU)).toDevice();
    } else if (value.isList()) {
      const c10::impl::GenericList list = value.toList().copy();
      for (size_t i = 0; i < list.size(); ++i) {
        if (list.get(i).isTensor()) list.set(i, ViewOf(argument, list.get(i).toTensor()));
      }
      value = list;
    }
  }

  void MoveToDevice(const c10::Argument& result, c10::IValue& value) const {
    if (const c10::AliasInfo* alias = result.alias_info()) {
      TORCH_CHECK(alias->isWrite(), "the simulated GPU lacks the view ", schema_.name());
      for (size_t i = 0; i < given_.size(); ++i) {
        const c10::AliasInfo* other = schema_.arguments()[i].alias_info();
        if (other != nullptr && *other == *alias) value = given_[i];
      }
    } else if (value.isTensor()) {
      value = DeviceCopy(value.toTensor(), device_.value());
    } else if (value.isTensorList()) {
      std::vector<at::Tensor> tensors = value.toTensorVector();
      for (at::Tensor& tensor : tensors) tensor = DeviceCopy(tensor, device_.value());
      value = tensors;
    }
  }

  const c10::OperatorHandle& op_;
  const c10::FunctionSchema& schema_;
  torch::jit::Stack& stack_;
  const size_t first_;
  const std::vector<c10::IValue> given_;
  optional<at::Device> device_;
  std::vector<std::pair<at::Tensor, at::Tensor>> written_;  // Each with its view on the host.
};

void RunOnCpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) { Call(op, *stack).Run(); }

// These have a composite kernel on the CPU and a kernel of their own on CUDA.
bool IsOneKernelOnCuda(std::string_view name) {
  return name.starts_with("aten::_foreach_") || name == "aten::convolution" ||
         name == "aten::convolution_backward";
}

}  // namespace

void AddCpuOperators(torch::Library& library) {
  library.impl("empty.memory_format", Empty);
  library.impl("empty_strided", EmptyStrided);
  library.impl("resize_", Resize);
  library.impl("copy_", Copy);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("unfold", at::native::unfold);
  library.impl("view", at::native::view);
  library.impl("view_as_complex", at::native::view_as_complex);
  library.impl("view_as_real", at::native::view_as_real);
  // A composite kernel would win over a fallback for the whole backend, so each operator is named.
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with("aten::") ||
        op->hasKernelForDispatchKey(c10::DispatchKey::CUDA)) {
      continue;
    }
    if (op->hasKernelForDispatchKey(c10::DispatchKey::CPU) || IsOneKernelOnCuda(name.name)) {
      library.impl(c10::toString(name).c_str(),
                   torch::CppFunction::makeFromBoxedFunction<&RunOnCpu>());
    }
  }
}

}  // namespace lockstep::simulated_gpu
