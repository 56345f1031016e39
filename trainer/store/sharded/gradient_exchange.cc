#include "trainer/store/sharded/gradient_exchange.h"

#include "base/status.h"

namespace lockstep {
namespace {

constexpr size_t kBitsInWord = 63;

size_t WordOf(size_t entry) { return 1 + entry / kBitsInWord; }
int64_t BitOf(size_t entry) { return int64_t{1} << entry % kBitsInWord; }

bool Has(const GradientExchange::Offer& offer, size_t entry) {
  return (offer[WordOf(entry)] & BitOf(entry)) != 0;
}

}  // namespace

GradientExchange::GradientExchange(const FlatParameters& parts, at::Tensor sums,
                                   Communicator& sharers, int64_t message_size,
                                   at::ScalarType wire_type)
    : parts_(parts),
      sums_(std::move(sums)),
      sharers_(sharers),
      buffer_(sharers.Allocate(message_size, wire_type)),
      held_(parts.entries.size()),
      offer_(WordOf(held_.size()) + 1) {}

void GradientExchange::BeginStep(const Summation& summation) {
  summation_ = summation;
  sums_.zero_();
}

void GradientExchange::Hold(size_t entry, const at::Tensor& gradient, int64_t micro_batch) {
  CHECK(!held_[entry].defined()) << parts_.entries[entry].name << " got two gradients in a turn";
  held_[entry] = gradient.contiguous().view(-1);
  held_size_ += gradient.numel();
  offer_[0] = micro_batch;
  offer_[WordOf(entry)] |= BitOf(entry);
}

// The gradient has no padding, so it may end within a row.
void GradientExchange::Pack(const Piece& piece, const at::Tensor& rows) const {
  const at::Tensor& gradient = held_[piece.tensor];
  const FlatParameters::Entry& entry = parts_.entries[piece.tensor];
  const int64_t part = entry.end - entry.begin;
  const int64_t full_rows = gradient.numel() / part;
  const at::Tensor columns = piece.InMessage(rows);
  columns.slice(0, 0, full_rows)
      .copy_(piece.InPart(gradient.slice(0, 0, full_rows * part).view({full_rows, part})));
  if (full_rows == rows.size(0)) return;
  const int64_t start = full_rows * part + piece.offset;
  const at::Tensor rest = gradient.slice(0, start, start + piece.size);
  columns.slice(0, full_rows).zero_()[0].narrow(0, 0, rest.numel()).copy_(rest);
}

absl::Status GradientExchange::Send(std::vector<Offer> offers) {
  RETURN_IF_ERROR(Finish());
  offers_ = std::move(offers);
  std::vector<Message> messages;
  for (size_t index = 0; const FlatParameters::Entry& entry : parts_.entries) {
    if (std::ranges::any_of(offers_, [&](const Offer& offer) { return Has(offer, index); }))
      AddToMessages(index, entry.end - entry.begin, buffer_.numel() / sharers_.size(), messages);
    ++index;
  }
  for (Message& message : messages) {
    RETURN_IF_ERROR(Finish());
    message_ = std::move(message);
    const at::Tensor rows = message_.RowsIn(buffer_, sharers_.size());
    for (const Piece& piece : message_.pieces) {
      if (held_[piece.tensor].defined()) Pack(piece, rows);
    }
    sending_ = sharers_.StartAllToAll(rows);
  }
  std::ranges::fill(held_, at::Tensor());
  std::ranges::fill(offer_, 0);
  held_size_ = 0;
  return absl::OkStatus();
}

absl::Status GradientExchange::Finish() {
  if (!sending_) return absl::OkStatus();
  RETURN_IF_ERROR(std::exchange(sending_, nullptr)->Wait());
  const at::Tensor rows = message_.RowsIn(buffer_, sharers_.size());
  for (int rank = 0; const Offer& offer : offers_) {
    const at::Tensor row = rows[rank++].to(at::kFloat);
    std::vector<kernels::Contribution> gradients;
    for (const Piece& piece : message_.pieces) {
      if (!Has(offer, piece.tensor)) continue;
      gradients.push_back({piece.InMessage(row),
                           piece.InPart(parts_.entries[piece.tensor].SpanIn(sums_)),
                           /*overwrite=*/false});
    }
    summation_.Add(gradients, offer[0]);
  }
  return absl::OkStatus();
}

}  // namespace lockstep
