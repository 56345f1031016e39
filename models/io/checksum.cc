#include "models/io/checksum.h"

#include <absl/strings/escaping.h>
#include <openssl/evp.h>

#include <memory>

#include "base/file.h"
#include "base/status.h"

namespace lockstep {
namespace {

class Hash {
 public:
  explicit Hash(const EVP_MD* kind) { EVP_DigestInit(state_.get(), kind); }

  Hash& Add(std::string_view bytes) {
    EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size());
    return *this;
  }

  std::string Finish() {
    std::string bytes(EVP_MAX_MD_SIZE, 0);
    unsigned size = 0;
    EVP_DigestFinal(state_.get(), reinterpret_cast<unsigned char*>(bytes.data()), &size);
    return absl::BytesToHexString(bytes.substr(0, size));
  }

  absl::StatusOr<std::string> FinishWith(const std::filesystem::path& path) {
    RETURN_IF_ERROR(ForEachPiece(path, [&](std::string_view piece) {
      Add(piece);
      return absl::OkStatus();
    }));
    return Finish();
  }

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace

std::string Sha256(std::string_view bytes) { return Hash(EVP_sha256()).Add(bytes).Finish(); }

absl::StatusOr<std::string> Sha256OfFile(const std::filesystem::path& path) {
  return Hash(EVP_sha256()).FinishWith(path);
}

absl::StatusOr<std::string> GitHashOfFile(const std::filesystem::path& path) {
  const std::string header = absl::StrCat("blob ", std::filesystem::file_size(path)) + '\0';
  return Hash(EVP_sha1()).Add(header).FinishWith(path);
}

}  // namespace lockstep
