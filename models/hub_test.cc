#include "models/hub.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <mutex>
#include <thread>

#include "base/scratch_folder.h"
#include "models/registry.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

constexpr std::string_view kCommit = "0123456789012345678901234567890123456789";
// Of "abc".
constexpr std::string_view kSha256 =
    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
constexpr std::string_view kGitSha1 = "f2ba8f84ab5c1bce84a7b441cb1959cfc7093b7f";

// Serves files by their last name, on loopback.
class Server {
 public:
  struct Reply {
    std::string body;
    std::string headers = {};
    int status = 200;
  };

  Server() : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    PCHECK(bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), size) == 0 &&
           listen(socket_.get(), 8) == 0 &&
           getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size) == 0);
    url = absl::StrCat("http://127.0.0.1:", ntohs(address.sin_port));
    thread_ = std::jthread([this] {
      for (Descriptor client;
           (client = Descriptor(accept(socket_.get(), nullptr, nullptr))).get() >= 0;)
        Answer(client);
    });
  }
  ~Server() { shutdown(socket_.get(), SHUT_RDWR); }

  void Serve(const std::string& name, Reply reply) {
    const std::scoped_lock lock(mutex_);
    replies_[name] = std::move(reply);
  }

  // Since the last call.
  std::string Requests() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(requests_, "");
  }

  std::string url;

 private:
  void Answer(const Descriptor& client) {
    std::string request;
    for (char byte = 0; !request.ends_with("\r\n\r\n") && read(client.get(), &byte, 1) == 1;)
      request += byte;
    const std::vector<std::string> words = absl::StrSplit(request, ' ');
    const std::scoped_lock lock(mutex_);
    requests_ += request;
    const auto found = replies_.find(fs::path(words.at(1)).filename());
    const Reply reply = found != replies_.end() ? found->second : Reply{.status = 404};
    Must(WriteAll(client, "",
                  absl::StrCat("HTTP/1.1 ", reply.status,
                               " \r\nConnection: close\r\nX-Repo-Commit: ", kCommit,
                               "\r\nContent-Length: ", reply.body.size(), "\r\n", reply.headers,
                               "\r\n", words[0] == "HEAD" ? "" : reply.body)));
  }

  Descriptor socket_;
  std::mutex mutex_;
  std::map<std::string, Reply> replies_;
  std::string requests_;
  std::jthread thread_;
};

class HubTest : public testing::Test {
 protected:
  HubTest() {
    setenv("HF_ENDPOINT", (hub.url + "/").c_str(), 1);
    setenv("HF_HOME", home.c_str(), 1);
    setenv("HF_TOKEN", "secret", 1);
    unsetenv("HF_HUB_OFFLINE");
    hub.Serve("config.json", {R"({"model_type": "toy"})"});
  }

  static absl::StatusOr<HubModel> Open(std::string_view name = "owner/name") {
    return HubModel::Open(name, HubOptions::FromEnvironment());
  }

  Server hub;
  const fs::path home = ScratchFolder();
};

TEST_F(HubTest, DownloadsOnceIntoTheUsualCache) {
  hub.Serve("small", {"abc", absl::StrCat("ETag: W/\"", kGitSha1, "\"\r\n")});
  const fs::path root = home / "hub/models--owner--name";
  for (const bool is_first : {true, false}) {
    HubModel model = Must(Open());
    EXPECT_TRUE(Must(model.Fetch("small")));
    EXPECT_FALSE(Must(model.Fetch("absent")));
    EXPECT_EQ(model.folder(), root / "snapshots" / kCommit);
    EXPECT_EQ(absl::StrContains(hub.Requests(), "Authorization: Bearer secret"), is_first);
  }
  EXPECT_EQ(Must(ReadFile(root / "refs/main")), kCommit);
  EXPECT_EQ(fs::canonical(root / "snapshots" / kCommit / "small"),
            fs::canonical(root / "blobs" / kGitSha1));
}

TEST_F(HubTest, ChecksALargeFileAndKeepsTheTokenFromItsHost) {
  Server storage;
  hub.Serve(
      "large",
      {"", absl::StrCat("Location: ", storage.url, "/blob\r\nX-Linked-Etag: \"", kSha256, "\"\r\n"),
       302});
  HubModel model = Must(Open("name@v2"));
  EXPECT_THAT(hub.Requests(), HasSubstr("GET /name/resolve/v2/config.json"));
  storage.Serve("blob", {"abd"});
  EXPECT_THAT(model.Fetch("large"), FailsWith("the hub states ba7816bf"));
  EXPECT_FALSE(fs::exists(model.folder() / "large"));
  storage.Serve("blob", {"abc"});
  EXPECT_TRUE(Must(model.Fetch("large")));
  EXPECT_EQ(Must(ReadFile(model.folder() / "large")), "abc");
  EXPECT_THAT(storage.Requests(),
              testing::AllOf(HasSubstr("GET /blob"), testing::Not(HasSubstr("secret"))));
}

TEST_F(HubTest, OfflineModeAsksNothing) {
  Must(Open());
  hub.Requests();
  setenv("HF_HUB_OFFLINE", "1", 1);
  EXPECT_FALSE(Must(Must(Open()).Fetch("other")));
  EXPECT_THAT(Open("owner/other"), FailsWith("offline mode is on"));
  EXPECT_EQ(hub.Requests(), "");
}

TEST_F(HubTest, ErrorsNameTheCause) {
  EXPECT_THAT(Must(Open()).Fetch("../outside"), FailsWith("outside its folder"));
  hub.Serve("config.json", {.status = 401});
  EXPECT_THAT(Open("owner/private"), FailsWith("HF_TOKEN"));
  for (const char* path : {"a/b/c", "./a", "/a", "a/..", "a b", "a@", ""})
    EXPECT_FALSE(IsHubName(path)) << path;
}

TEST_F(HubTest, TheRegistryFetchesShardsOfModelsThatItKnows) {
  EXPECT_THAT(FamilyOf("owner/name"), FailsWith("'toy' is not among"));
  EXPECT_THAT(hub.Requests(), testing::Not(HasSubstr("safetensors")));
  RegisterModelFamily({.model_type = "toy"});
  EXPECT_THAT(FamilyOf("owner/name"), FailsWith("To convert"));
  hub.Serve("model.safetensors.index.json", {R"({"weight_map": {"a": "one", "b": "two"}})"});
  hub.Serve("one", {"1"});
  hub.Serve("two", {"2"});
  EXPECT_EQ(Must(FamilyOf("owner/sharded"))->model_type, "toy");
  EXPECT_EQ(Must(ReadFile(Must(Open("owner/sharded")).folder() / "two")), "2");
}

}  // namespace
}  // namespace lockstep
