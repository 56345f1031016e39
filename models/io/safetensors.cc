#include "models/io/safetensors.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <bit>
#include <cstring>
#include <fstream>

#include "base/file.h"
#include "base/json.h"
#include "base/progress.h"
#include "base/status.h"
#include "base/text/text.h"
#include "kernels/runtime/lazy_tensor.h"

namespace lockstep {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kMaxHeaderBytes = 16 << 20;
constexpr size_t kMaxDimensions = 8;

struct Type {
  std::string_view name;
  at::ScalarType type;
};
constexpr Type kTypes[] = {{"F64", at::kDouble},    {"F32", at::kFloat}, {"F16", at::kHalf},
                           {"BF16", at::kBFloat16}, {"I64", at::kLong},  {"I32", at::kInt},
                           {"U8", at::kByte}};

struct Entry {
  std::string name;
  at::ScalarType type;
  std::vector<int64_t> shape;
  int64_t begin;
  int64_t end;
};

absl::StatusOr<std::vector<int64_t>> Sizes(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  const auto is_size = [](const Json& n) {
    return n.is_number_unsigned() && n.get<int64_t>() >= 0;
  };
  if (list == entry.end() || !list->is_array() || list->size() > kMaxDimensions ||
      !std::ranges::all_of(*list, is_size)) {
    return BadInput("\"", key, "\" must list at most ", kMaxDimensions, " sizes");
  }
  return list->get<std::vector<int64_t>>();
}

absl::StatusOr<Entry> ParseEntry(const std::string& name, const Json& entry) {
  ASSIGN_OR_RETURN(const std::string type_name, StringField(entry, "dtype"));
  const Type* type = std::ranges::find(kTypes, type_name, &Type::name);
  if (type == std::end(kTypes))
    return BadInput("the type ", Quoted(type_name), " is not supported");
  ASSIGN_OR_RETURN(const std::vector<int64_t> shape, Sizes(entry, "shape"));
  ASSIGN_OR_RETURN(const std::vector<int64_t> offsets, Sizes(entry, "data_offsets"));
  auto bytes = static_cast<int64_t>(c10::elementSize(type->type));
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) return BadInput("its shape is too large");
  }
  if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes) {
    return BadInput("its offsets do not span the ", bytes, " bytes of its shape");
  }
  return Entry{name, type->type, shape, offsets[0], offsets[1]};
}

// In file order. Together they cover the data exactly.
absl::StatusOr<std::vector<Entry>> ParseHeader(std::string_view text, int64_t data_bytes) {
  ASSIGN_OR_RETURN(const Json header, ParseJsonObject(text));
  std::vector<Entry> entries;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    ASSIGN_OR_RETURN(entries.emplace_back(), At(Quoted(name), ParseEntry(name, entry)));
  }
  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != std::exchange(end, entry.end)) {
      return BadInput(Quoted(entry.name), " does not start where the tensor before it ends");
    }
  }
  if (end != data_bytes) {
    return BadInput("its header states ", end, " bytes of tensors, and it has ", data_bytes,
                    "; was it copied whole?");
  }
  return entries;
}

// Leaves `file` at the first tensor.
absl::StatusOr<std::vector<Entry>> ReadHeader(const std::filesystem::path& path,
                                              std::ifstream& file) {
  std::error_code error;
  const uint64_t file_bytes = std::filesystem::file_size(path, error);
  file.open(path, std::ios::binary);
  if (error || !file) return absl::ErrnoToStatus(error ? error.value() : errno, "cannot open");
  uint64_t header_bytes = 0;
  if (!file.read(reinterpret_cast<char*>(&header_bytes), sizeof header_bytes) ||
      header_bytes > std::min(kMaxHeaderBytes, file_bytes - sizeof header_bytes)) {
    return BadInput("not a safetensors file: it has ", file_bytes, " bytes and states a header of ",
                    header_bytes, " (the limit is ", kMaxHeaderBytes, ")");
  }
  std::string header(header_bytes, ' ');
  file.read(header.data(), std::ssize(header));
  return ParseHeader(header, file_bytes - sizeof header_bytes - header_bytes);
}

// `file` must be at the tensor's first byte.
absl::StatusOr<at::Tensor> ReadTensor(const std::filesystem::path& path, std::ifstream& file,
                                      const Entry& entry) {
  at::Tensor tensor = at::empty(entry.shape, entry.type);
  if (!file.read(static_cast<char*>(tensor.data_ptr()), entry.end - entry.begin))
    return absl::DataLossError(absl::StrCat(path.string(), ": cannot read ", Quoted(entry.name)));
  NoteProgress();
  return tensor;
}

}  // namespace

absl::Status WriteSafetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                              std::optional<TensorVisitor> check) {
  Json header = {{"__metadata__", {{"format", "pt"}}}};
  uint64_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    const Type* type = std::ranges::find(kTypes, tensor.scalar_type(), &Type::type);
    CHECK(type != std::end(kTypes)) << name;
    header[name] = {{"dtype", type->name},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {end, end + tensor.nbytes()}}};
    end += tensor.nbytes();
  }
  std::string text = header.dump();
  text.append(-text.size() % 8, ' ');  // Aligns the data.
  const uint64_t text_bytes = text.size();
  text.insert(0, reinterpret_cast<const char*>(&text_bytes), sizeof text_bytes);
  return WriteFile(path, [&](PieceWriter write) {
    RETURN_IF_ERROR(write(text));
    for (const auto& [name, tensor] : tensors) {
      const at::Tensor dense = tensor.detach().cpu().contiguous();
      const kernels::Presence values({&dense, 1});
      if (check) RETURN_IF_ERROR((*check)(name, dense));
      RETURN_IF_ERROR(write({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()}));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<NamedTensors> OpenSafetensors(const std::filesystem::path& path) {
  const auto file = std::make_shared<std::ifstream>();
  ASSIGN_OR_RETURN(const std::vector<Entry> entries, At(path.string(), ReadHeader(path, *file)));
  const int64_t start = file->tellg();
  NamedTensors tensors;
  for (const Entry& entry : entries) {
    tensors[entry.name] = kernels::Computed(entry.shape, entry.type, [=] {
      file->seekg(start + entry.begin);
      return ReadTensor(path, *file, entry);
    });
  }
  return tensors;
}

absl::Status ForEachTensor(const std::filesystem::path& path, TensorVisitor visit) {
  std::ifstream file;
  ASSIGN_OR_RETURN(const std::vector<Entry> entries, At(path.string(), ReadHeader(path, file)));
  for (const Entry& entry : entries) {
    ASSIGN_OR_RETURN(const at::Tensor tensor, ReadTensor(path, file, entry));
    RETURN_IF_ERROR(visit(entry.name, tensor));
  }
  return absl::OkStatus();
}

absl::Status ForEachMappedTensor(const std::filesystem::path& path, TensorVisitor visit) {
  std::ifstream header;
  ASSIGN_OR_RETURN(const std::vector<Entry> entries, At(path.string(), ReadHeader(path, header)));
  const int64_t start = header.tellg();
  const int64_t size = start + (entries.empty() ? 0 : entries.back().end);
  ASSIGN_OR_RETURN(const Descriptor file, OpenFile(path, O_RDONLY));
  void* mapped =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  if (mapped == MAP_FAILED) return absl::ErrnoToStatus(errno, path.string() + ": cannot map");
  const std::shared_ptr<char> mapping(static_cast<char*>(mapped),
                                      [size](char* all) { munmap(all, size); });
  for (const Entry& entry : entries) {
    char* bytes = mapping.get() + start + entry.begin;
    const bool is_aligned = (start + entry.begin) % c10::elementSize(entry.type) == 0;
    const at::Tensor tensor = is_aligned ? at::from_blob(
                                               bytes, entry.shape, [mapping](void*) {}, entry.type)
                                         : at::empty(entry.shape, entry.type);
    if (!is_aligned) std::memcpy(tensor.data_ptr(), bytes, tensor.nbytes());
    RETURN_IF_ERROR(visit(entry.name, tensor));
    NoteProgress();
  }
  return absl::OkStatus();
}

absl::StatusOr<NamedTensors> ReadSafetensors(const std::filesystem::path& path) {
  NamedTensors tensors;
  RETURN_IF_ERROR(ForEachTensor(path, [&](const std::string& name, const at::Tensor& tensor) {
    tensors[name] = tensor;
    return absl::OkStatus();
  }));
  return tensors;
}

absl::StatusOr<std::vector<std::string>> SafetensorsNames(const std::filesystem::path& path) {
  std::ifstream file;
  ASSIGN_OR_RETURN(const std::vector<Entry> entries, At(path.string(), ReadHeader(path, file)));
  std::vector<std::string> names(entries.size());
  std::ranges::transform(entries, names.begin(), &Entry::name);
  return names;
}

}  // namespace lockstep
