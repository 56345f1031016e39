// This is a module of its own, which a program loads when a file needs it, because Arrow's
// libraries are large. It starts no thread, so the program may fork afterwards.

#include "data/records/parquet_file.h"

#include <arrow/array.h>
#include <arrow/io/file.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <sys/mman.h>

#include <numeric>

#include "base/status.h"

namespace lockstep {
namespace {

absl::Status Unreadable(std::string_view cause) {
  return BadInput("cannot be read as Parquet: ", cause.substr(0, 300));
}

absl::Status FromArrow(const arrow::Status& status) {
  return status.ok() ? absl::OkStatus() : Unreadable(status.message());
}

template <typename T>
absl::StatusOr<T> FromArrow(arrow::Result<T> result) {
  RETURN_IF_ERROR(FromArrow(result.status()));
  return std::move(result).ValueUnsafe();
}

// Parquet's reader throws, and so does a size that memory cannot hold.
template <typename Body>
auto Guarded(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception& error) {
    return Unreadable(error.what());
  }
}

Json ToJson(const arrow::Scalar& value);

Json ToJson(const arrow::Array& array, int64_t row) {
  return ToJson(*array.GetScalar(row).ValueOrDie());
}

Json ToJson(const arrow::Scalar& value) {
  const arrow::Type::type type = value.type->id();
  if (!value.is_valid) return nullptr;
  if (const auto* text = dynamic_cast<const arrow::BaseBinaryScalar*>(&value)) return text->view();
  if (const auto* coded = dynamic_cast<const arrow::DictionaryScalar*>(&value))
    return ToJson(*coded->GetEncodedValue().ValueOrDie());
  if (const auto* wrapped = dynamic_cast<const arrow::ExtensionScalar*>(&value))
    return ToJson(*wrapped->value);
  if (const auto* list = dynamic_cast<const arrow::BaseListScalar*>(&value)) {
    Json items = Json::array();
    for (int64_t i = 0; i < list->value->length(); ++i) items.push_back(ToJson(*list->value, i));
    return items;
  }
  if (const auto* fields = dynamic_cast<const arrow::StructScalar*>(&value)) {
    Json object = Json::object();
    for (int i = 0; const auto& field : fields->value)
      object[value.type->field(i++)->name()] = ToJson(*field);
    return object;
  }
  // Through its text, a 32-bit 0.1 stays the 0.1 that was written.
  if (!arrow::is_numeric(type) && type != arrow::Type::BOOL) return value.ToString();
  const Json number = Json::parse(value.ToString(), nullptr, /*allow_exceptions=*/false);
  return number.is_discarded() ? Json() : number;
}

class ArrowParquetFile final : public ParquetFile {
 public:
  absl::Status Open(const std::string& path) {
    ASSIGN_OR_RETURN(const auto file,
                     FromArrow(arrow::io::MemoryMappedFile::Open(path, arrow::io::FileMode::READ)));
    ASSIGN_OR_RETURN(const int64_t size, FromArrow(file->GetSize()));
    ASSIGN_OR_RETURN(mapping_, FromArrow(file->ReadAt(0, size)));
    parquet::ReaderProperties reading(arrow::system_memory_pool());
    reading.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties converting(/*use_threads=*/false);
    converting.set_pre_buffer(false);
    converting.set_batch_size(64);
    parquet::arrow::FileReaderBuilder builder;
    RETURN_IF_ERROR(FromArrow(builder.Open(file, reading)));
    return FromArrow(
        builder.memory_pool(arrow::system_memory_pool())->properties(converting)->Build(&reader_));
  }

  std::vector<ParquetLeaf> leaves() const override {
    const parquet::SchemaDescriptor& schema = *reader_->parquet_reader()->metadata()->schema();
    std::vector<ParquetLeaf> leaves;
    for (int i = 0; i < schema.num_columns(); ++i) {
      const parquet::ColumnDescriptor& column = *schema.Column(i);
      const bool has_bytes = column.physical_type() == parquet::Type::BYTE_ARRAY;
      const bool is_single = column.max_repetition_level() == 0;
      using enum ParquetLeaf::Kind;
      leaves.push_back({schema.GetColumnRoot(i)->name(), !is_single   ? kOther
                                                         : !has_bytes ? kNumber
                                                         : column.logical_type()->is_none()
                                                             ? kBytes
                                                             : kOther});
    }
    return leaves;
  }

  absl::Status ForEachRow(const std::vector<int>& leaves,
                          absl::FunctionRef<absl::Status(Json)> visit) override {
    return Guarded([&]() -> absl::Status {
      std::vector<int> groups(reader_->num_row_groups());
      std::iota(groups.begin(), groups.end(), 0);
      ASSIGN_OR_RETURN(const auto batches,
                       FromArrow(reader_->GetRecordBatchReader(groups, leaves)));
      for (;; ReleasePages()) {
        ASSIGN_OR_RETURN(const auto batch, FromArrow(batches->Next()));
        if (batch == nullptr) return absl::OkStatus();
        RETURN_IF_ERROR(FromArrow(batch->Validate()));
        for (int64_t row = 0; row < batch->num_rows(); ++row) {
          Json::object_t record;
          for (int column = 0; column < batch->num_columns(); ++column)
            record.emplace_back(batch->column_name(column), ToJson(*batch->column(column), row));
          RETURN_IF_ERROR(visit(std::move(record)));
        }
      }
    });
  }

  absl::Status ForEachValue(int leaf,
                            absl::FunctionRef<absl::Status(ParquetBytes)> visit) override {
    return Guarded([&]() -> absl::Status {
      for (int group = 0; group < reader_->num_row_groups(); ++group) {
        const auto rows = reader_->parquet_reader()->RowGroup(group);
        const auto column = std::static_pointer_cast<parquet::ByteArrayReader>(rows->Column(leaf));
        for (int64_t row = 0; row < rows->metadata()->num_rows(); ++row, ReleasePages()) {
          parquet::ByteArray value;
          int16_t definition = 0;
          int64_t values = 0;
          if (column->ReadBatch(1, &definition, nullptr, &value, &values) != 1)
            return Unreadable("a column has fewer values than rows");
          RETURN_IF_ERROR(visit(values == 1 ? Locate(value) : ParquetBytes()));
        }
      }
      return absl::OkStatus();
    });
  }

 private:
  // The reader copies nothing from a page that is neither compressed nor encoded.
  ParquetBytes Locate(const parquet::ByteArray& value) const {
    const uint64_t offset = reinterpret_cast<uintptr_t>(value.ptr) - mapping_->address();
    return {std::string_view(value), std::cmp_less(offset, mapping_->size())
                                         ? std::optional<int64_t>(offset)
                                         : std::nullopt};
  }

  // What has been read would otherwise count as this process's memory.
  void ReleasePages() const {
    madvise(const_cast<uint8_t*>(mapping_->data()), mapping_->size(), MADV_DONTNEED);
  }

  std::shared_ptr<arrow::Buffer> mapping_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
};

absl::StatusOr<std::unique_ptr<ParquetFile>> Open(const std::string& path) {
  auto file = std::make_unique<ArrowParquetFile>();
  RETURN_IF_ERROR(Guarded([&] { return file->Open(path); }));
  return file;
}

}  // namespace

extern "C" const OpenParquet kLockstepOpenParquet = Open;

}  // namespace lockstep
