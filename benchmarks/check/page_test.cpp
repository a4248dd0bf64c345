// The verdict and the page, for findings that a sound machine does not give.
#include "check/page.hpp"

#include <gmock/gmock.h>

namespace bench {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Findings sound_findings() {
  const std::vector<Point> points{
      {.devices = 1, .shape = "8 x 8", .seconds = 4, .speed_up = 1, .digest = 7},
      {.devices = 2, .shape = "8 x 8", .seconds = 2.5, .speed_up = 1.6, .digest = 7}};
  return {.links = {{"Between devices", {"cuda:0", "cuda:1"}, {{0, 1, 25e9}, {1, 0, 50e9}}}},
          .curves = {{"ridge", points, points}},
          .is_complete = true};
}

TEST(MachinePage, ShowsLinksByReaderAndEfficiencyByDevices) {
  EXPECT_THAT(page_of(sound_findings()),
              AllOf(HasSubstr("Passed"), HasSubstr("<h2>Scaling"), HasSubstr("<polyline"),
                    HasSubstr("<th>cuda:0</th><td></td><td>25.00</td>"),
                    HasSubstr("<td>2500.000</td><td>1.60</td><td>80%</td>")));
}

TEST(MachinePage, AWrongLinkOtherBitsOrAFailedRunIsNoPass) {
  Findings findings = sound_findings();
  findings.links[0].trials[1].failure = "3 cells arrived wrong";
  findings.curves[0].strong[1].digest = 8;
  findings.curves[0].weak[1] = {.devices = 2, .shape = "16 x 8", .failure = "no room"};
  EXPECT_THAT(findings.faults(),
              ElementsAre("Between devices, to cuda:1 from cuda:0: 3 cells arrived wrong",
                          "ridge, 8 x 8, on 2 devices: other bits than on fewer devices",
                          "ridge, 16 x 8, on 2 devices: no room"));
  EXPECT_THAT(page_of(findings), AllOf(Not(HasSubstr("Passed")), HasSubstr("other bits")));
}

TEST(MachinePage, AnUnfinishedCheckIsNoPass) {
  EXPECT_THAT(page_of({}), AllOf(Not(HasSubstr("Passed")), HasSubstr("Unfinished")));
}

TEST(MachinePage, OutsideTextIsNeverMarkup) {
  const std::string text = "<b id=\"x\">A&B";
  Findings findings = sound_findings();
  findings.setup = {{text, text}};
  findings.caveats = {text};
  findings.links = {{text, {text, text}, {{0, 1, 0, text}}}};
  findings.curves = {{text, {{.shape = text, .failure = text}}}};
  EXPECT_THAT(page_of(findings), AllOf(Not(HasSubstr("<b ")), Not(HasSubstr("A&B")),
                                       HasSubstr("&lt;b id=&quot;x&quot;&gt;A&amp;B")));
}

}  // namespace
}  // namespace bench
