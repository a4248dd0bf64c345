// What a write leaves in its folder when it is stopped.
#include "runtime/io/files/write/replacement.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <spillway/errors.hpp>

#include "runtime/io/files/write/drafts.hpp"
#include "tests/files/file_fixture.hpp"
#include "tests/support/failure.hpp"

namespace spillway::test {
namespace {

class Replacements : public FileFixture {
 protected:
  using Writers = files::Replacement::Writers;

  Replacements() : FileFixture("out") {}

  [[nodiscard]] std::filesystem::path abandon_draft_of(std::string_view name, int hours_ago) const {
    std::filesystem::path draft = files::draft_path(folder().path() / name, "draft");
    std::ofstream(draft) << "half";
    last_write_time(draft, last_write_time(draft) - std::chrono::hours(hours_ago));
    return draft;
  }
};

TEST_F(Replacements, OneUnderWayHasNoNameForAKillToLeave) {
  const files::File probe(open(folder().path().c_str(), O_TMPFILE | O_WRONLY, 0600), {});
  if (probe.descriptor() < 0) GTEST_SKIP() << "the file system has no nameless files";
  for (const std::string text : {"first", "second"}) {
    const auto before = folder().files();
    files::Replacement output(path());
    output.file().append(text);
    EXPECT_EQ(folder().files(), before);
    output.commit();
    EXPECT_EQ(contents_of(path()), text);
    EXPECT_EQ(folder().files(), std::vector{path()});
  }
}

TEST_F(Replacements, AbandonedDraftsAreRemoved) {
  const auto own = abandon_draft_of("out", 0);
  const auto recent = abandon_draft_of("other", 1);
  const auto old = abandon_draft_of("third", 25);
  files::Replacement(path()).commit();
  EXPECT_FALSE(exists(own) || exists(old));
  EXPECT_TRUE(exists(recent));
  files::Replacement(folder().path() / "other").commit();
  EXPECT_FALSE(exists(recent));
}

TEST_F(Replacements, ADraftInUseIsKept) {
  files::Replacement first(path(), Writers::shared);
  first.file().append("first");
  files::Replacement(path(), Writers::shared).commit();
  first.commit();
  EXPECT_EQ(contents_of(path()), "first");
  EXPECT_EQ(folder().files(), std::vector{path()});
}

TEST_F(Replacements, AFileSizeLimitRaisesNoSignal) {
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{100, usual.rlim_max};
  const std::string text(200, 'x');
  sigset_t too_large;
  sigemptyset(&too_large);
  sigaddset(&too_large, SIGXFSZ);
  for (const int how : {SIG_BLOCK, SIG_UNBLOCK}) {
    pthread_sigmask(how, &too_large, nullptr);
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &tight), 0);
    const std::string of_output =
        failure_of<FileError>([&] { files::Replacement(path()).file().append(text); });
    const std::string of_scratch =
        failure_of<FileError>([&] { files::File::scratch(folder().path(), path()).append(text); });
    setrlimit(RLIMIT_FSIZE, &usual);
    expect_message(of_output, "cannot be written", "too large");
    expect_message(of_scratch, "needs a scratch file", "too large");

    sigset_t signals;
    pthread_sigmask(SIG_BLOCK, nullptr, &signals);
    EXPECT_EQ(sigismember(&signals, SIGXFSZ) == 1, how == SIG_BLOCK);
    sigpending(&signals);
    EXPECT_EQ(sigismember(&signals, SIGXFSZ), 0);
  }
}

}  // namespace
}  // namespace spillway::test
