#include "models/io/hub.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

#include "base/testing/scratch_folder.h"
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
    size_t cut_after = std::string::npos;  // So many bytes of the body.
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
        Answer(std::exchange(client, Descriptor()));
    });
  }
  ~Server() { shutdown(socket_.get(), SHUT_RDWR); }

  void Serve(const std::string& name, Reply reply) {
    const std::scoped_lock lock(mutex_);
    replies_[name] = std::move(reply);
  }

  // The next downloads of that file get these in place of its reply.
  void Disturb(const std::string& name, std::deque<Reply> replies) {
    const std::scoped_lock lock(mutex_);
    disturbances_[name] = std::move(replies);
  }

  // Since the last call.
  std::string Requests() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(requests_, "");
  }

  std::string url;
  std::atomic<char> commit_digit = kCommit[0];  // Replaces the first of kCommit.
  std::atomic<int64_t> bytes_sent = 0;

 private:
  void Answer(const Descriptor& client) {
    std::string request;
    for (char byte = 0; !request.ends_with("\r\n\r\n") && read(client.get(), &byte, 1) == 1;)
      request += byte;
    const std::vector<std::string> words = absl::StrSplit(request, ' ');
    const std::scoped_lock lock(mutex_);
    requests_ += request;
    const auto found = replies_.find(fs::path(words.at(1)).filename());
    Reply reply = found != replies_.end() ? found->second : Reply{.status = 404};
    std::deque<Reply>& disturbances = disturbances_[fs::path(words[1]).filename()];
    if (words[0] == "GET" && !disturbances.empty()) {
      reply = disturbances.front();
      disturbances.pop_front();
    }
    if (const size_t range = request.find("Range: bytes=");
        range != std::string::npos && reply.status == 200) {
      reply.status = 206;
      reply.body.erase(0, std::stoi(request.substr(range + 13)));
    }
    const std::string body = words[0] == "HEAD" ? "" : reply.body.substr(0, reply.cut_after);
    if (reply.status < 300) bytes_sent += std::ssize(body);
    Must(WriteAll(
        client, "",
        absl::StrCat("HTTP/1.1 ", reply.status,
                     " \r\nConnection: close\r\nX-Repo-Commit: ", std::string(1, commit_digit),
                     kCommit.substr(1), "\r\nContent-Length: ", reply.body.size(), "\r\n",
                     reply.headers, "\r\n", body)));
  }

  Descriptor socket_;
  std::mutex mutex_;
  std::map<std::string, Reply> replies_;
  std::map<std::string, std::deque<Reply>> disturbances_;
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
    HubOptions options = HubOptions::FromEnvironment();
    options.first_pause = std::chrono::milliseconds(1);
    return HubModel::Open(name, options);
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
  HubModel model = Must(Open("name@refs/pr/1"));
  EXPECT_THAT(hub.Requests(), HasSubstr("HEAD /name/resolve/refs%2Fpr%2F1/config.json"));
  storage.Serve("blob", {"abd"});
  EXPECT_THAT(model.Fetch("large"), FailsWith("the hub states ba7816bf"));
  EXPECT_FALSE(fs::exists(model.folder() / "large"));
  storage.Serve("blob", {"abc"});
  EXPECT_TRUE(Must(model.Fetch("large")));
  EXPECT_EQ(Must(ReadFile(model.folder() / "large")), "abc");
  EXPECT_THAT(storage.Requests(),
              testing::AllOf(HasSubstr("GET /blob"), testing::Not(HasSubstr("secret"))));
}

TEST_F(HubTest, AFileArrivesWholeThroughFaultsAndNoByteComesTwice) {
  HubModel model = Must(Open());
  hub.bytes_sent = 0;
  hub.Serve("large", {"abc", absl::StrCat("ETag: \"", kSha256, "\"\r\n")});
  const Server::Reply busy{.body = "busy", .status = 503};
  hub.Disturb("large",
              {{.body = "slow down", .status = 429}, busy, {.body = "abc", .cut_after = 1}, busy});
  EXPECT_TRUE(Must(model.Fetch("large")));
  EXPECT_EQ(Must(ReadFile(model.folder() / "large")), "abc");
  EXPECT_EQ(hub.bytes_sent, 3);

  // A later start goes on where one that gave up has left off.
  hub.Serve("other", {"defg"});
  hub.Disturb("other", {{.body = "defg", .cut_after = 2}, busy, busy, busy, busy, busy, busy});
  EXPECT_THAT(model.Fetch("other"), FailsWith("HTTP status 503"));
  EXPECT_TRUE(Must(Must(Open()).Fetch("other")));
  EXPECT_EQ(Must(ReadFile(model.folder() / "other")), "defg");
  EXPECT_EQ(hub.bytes_sent, 3 + 4);
}

TEST_F(HubTest, ANameKeepsItsCommitUnlessItNamesABranch) {
  Must(Open());
  hub.commit_digit = 'f';
  EXPECT_EQ(Must(Open()).commit(), kCommit);
  const HubModel latest = Must(Open("owner/name@main"));
  EXPECT_EQ(latest.commit()[0], 'f');
  EXPECT_EQ(Must(Open()).commit(), kCommit);
  Must(latest.Remember());
  for (const int status : {503, 401}) {
    hub.Serve("config.json", {.status = status});
    EXPECT_EQ(Must(Open("owner/name@main")).commit()[0], 'f');
  }
}

TEST_F(HubTest, ARefusalAsksForALaterCommitAndACachedModelNeedsNoHub) {
  RegisterModelFamily({.model_type = "extra", .hub_files = {"optional"}});
  EXPECT_THAT(FamilyOf("owner/name"), FailsWith("'toy' is not among"));
  hub.commit_digit = 'f';
  hub.Serve("config.json", {R"({"model_type": "extra"})"});
  hub.Serve("model.safetensors", {"1"});
  // The first part of the name is a folder here, as "google" may be in a user's.
  ASSERT_TRUE(fs::is_directory("models"));
  ASSERT_THAT(FamilyOf("models/name"), IsOk());
  ASSERT_THAT(FamilyOf("owner/name"), IsOk());
  EXPECT_EQ(HubCommitOf("owner/name")[0], 'f');

  fs::remove_all(home / "hub/models--owner--name/.no_exist");
  SetFileFaultForTesting([](const fs::path& path) { return path.empty() ? 0 : EROFS; });
  EXPECT_THAT(FamilyOf("owner/name"), IsOk());
  SetFileFaultForTesting(nullptr);
  hub.Serve("optional", {.status = 503});
  EXPECT_THAT(FamilyOf("owner/name"), IsOk());
}

TEST_F(HubTest, TheTokenCanBeWithheld) {
  setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", 1);
  Must(Open());
  unsetenv("HF_HUB_DISABLE_IMPLICIT_TOKEN");
  EXPECT_THAT(hub.Requests(), testing::Not(HasSubstr("secret")));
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
