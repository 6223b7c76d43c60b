package scenario

import (
	"math"
	"strings"
	"testing"
	"time"

	"example.com/tandem/model/client"
)

const site = `switches: {name: wifi}
broker: {count: 3}
publishers:
  - {host: robot, switch: wifi, topic: robot/camera, messages: 10, rate: 30Hz, size: 1kB..2kB, never-wait: true}
  - {host: robot, topic: robot/pose, messages: 100, rate: 200Hz, urgency: 2, link: {delay: 3ms}}
  - {topic: plan, request: true, messages: 7, count: 2}
  - {topic: orders, confirm: true, messages: 5}
subscribers:
  - {host: robot, name: driver, filter: orders, queue-size: 1MiB}
  - {filter: robot/#, count: 2}
  - {filter: [plan, robot/pose], count: 3, group: planners, reply: 1kB}
faults: {at: 1s, kind: pause, host: [driver, broker-2]}
expect:
  - {topic: robot/+, p99: 20ms}
  - {topic: robot/pose, lost: 1%}
`

func TestGroupsThatNameOneHostAreOneClient(t *testing.T) {
	s := mustParse(t, site)
	var names []string
	for _, host := range s.Hosts()[:7] {
		names = append(names, host.Name)
	}
	equal(t, "names", strings.Join(names, " "), "broker-1 broker-2 broker-3 robot publisher-1 publisher-2 publisher-3")
	robot := s.Hosts()[3]
	equal(t, "the robot's streams and subscriptions", []int{len(robot.Streams), len(robot.Subscribers)}, []int{2, 1})
	equal(t, "its place", robot.Place, Place{Switch: 1, Link: Link{Delay: 3 * time.Millisecond, Queue: DefaultQueue}})
	var config client.Config
	robot.Configure(&config)
	equal(t, "its marks", []int{int(config.UrgencyOf("robot/pose")), int(config.UrgencyOf("robot/camera")), len(config.NeverWait)}, []int{2, 0, 1})
	equal(t, "the fault's hosts", s.Faults[0].Hosts, []int{1, 3})
	equal(t, "topics", s.Topics(), []Topic{{"robot/camera", false, 20}, {"robot/pose", false, 300}, {"plan", true, 14}, {"orders", false, 5}})
	equal(t, "objectives", s.Objectives, []Objective{
		{Topic: "robot/camera", Figure: "p99", Thousandths: 990, Latency: 20e6}, {Topic: "robot/pose", Figure: "p99", Thousandths: 990, Latency: 20e6},
		{Topic: "robot/pose", Figure: Lost, Messages: 3},
	})

	fleet := mustParse(t, "{publishers: {host: car, count: 2, topic: a}, subscribers: {host: car, count: 2, filter: a}}").Hosts()
	equal(t, "a fleet", []any{len(fleet), fleet[2].Name, len(fleet[2].Streams), len(fleet[2].Subscribers)}, []any{3, "car-2", 1, 1})
}

func TestARangeOfSizesAsPeopleTypeIt(t *testing.T) {
	for _, text := range []string{"1000B-2kB", "1 kB – 2 kB", "1kB to 2kB", "1000..2000", "[1kB, 2kB]", "{min: 1kB, max: 2kB}"} {
		equal(t, text, mustParse(t, strings.Replace(site, "1kB..2kB", text, 1)), mustParse(t, site))
	}
}

func TestMistakesInApplications(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"1kB..2kB", "2kB..1kB", "write the smaller size first"},
		{"1kB..2kB", "1-2kB", "a unit on one end only"},
		{"1kB..2kB", "1kB..17MiB", "at most 16MiB"},
		{"urgency: 2", "urgency: 4", "from 0 to 3"},
		{"urgency: 2", "priority: 2", `did you mean "urgency"?`},
		{"urgency: 2", "switch: core", `x.yaml:4: publishers[1].host: a later group gives "robot" another link`},
		{"urgency: 2", "count: 2", "give each group the same"},
		{"urgency: 2", "arrivals: poison", `did you mean "poisson"?`},
		{"urgency: 2", "timeout: 1s", "only a request has a timeout"},
		{"never-wait: true", "never-wait: 1", "use one of: false, true"},
		{"host: robot, name", "host: broker, name", "the broker's name"},
		{"host: robot, name", "host: subscriber-2, name", `two hosts would be named "subscriber-2"`},
		{"confirm: true", "confirm: true, urgency: 1", "has no urgency"},
		{"confirm: true", "burst: 10", "publishers[4].rate: is needed"},
		{"topic: orders", "topic: plan", "both requests and other messages"},
		{"request: true", "request: true, retain: true", "neither confirmed nor retained"},
		{"request: true", "request: no", "matches no topic with requests"},
		{", reply: 1kB", "", `nobody replies on "plan"`},
		{"group: planners", "group: planners, overflow: latest", "cannot keep only the latest"},
		{"queue-size: 1MiB", "queue-size: 0", "from 1B to 256MiB"},
		{"queue-size: 1MiB", "queue: 1MiB", `did you mean "queue-size"?`},
		{"{count: 3}", "{count: 2}", "from 3 to 9 members"},
		{"robot/pose, lost", "robot/poze, lost", `did you mean "robot/pose"?`},
		{", p99: 20ms", "", "states no objective"},
		{"p99: 20ms", "p99: 20", "missing its unit"},
	} {
		if _, err := Parse("x.yaml", []byte(strings.Replace(site, c.old, c.new, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v; want %q", c.new, err, c.want)
		}
	}
}

func TestBurstsKeepTheMeanRate(t *testing.T) {
	schedule := mustParse(t, "{publishers: {topic: a, messages: 25, rate: 100/s, burst: 10, start: 1s}, subscribers: {filter: a}}").Streams()[0].Schedule()
	var got [][3]int
	for ; !schedule.Over(); schedule.Advance() {
		got = append(got, [3]int{schedule.First, schedule.End, int(schedule.Due.Milliseconds())})
	}
	equal(t, "bursts", got, [][3]int{{0, 10, 1000}, {10, 20, 1100}, {20, 25, 1200}})
}

func TestRandomArrivalsAndSizesHaveTheirDistributions(t *testing.T) {
	s := mustParse(t, "{publishers: {topic: a, count: 2, messages: 200k, rate: 2k/s, burst: 2, arrivals: poisson, size: 10..13}, subscribers: {filter: a}}")
	stream := s.Streams()[0]
	var short, long float64
	sizes := map[int]float64{}
	for schedule := stream.Schedule(); !schedule.Over(); {
		before := schedule.Due
		sizes[stream.Size(schedule.First)]++
		schedule.Advance()
		if gap := schedule.Due - before; gap < time.Millisecond/2 {
			short++
		} else if gap > 3*time.Millisecond {
			long++
		}
	}
	for what, c := range map[string][2]float64{
		"seconds in all": {s.LastDue().Seconds(), 100}, "short gaps": {short, 1e5 * (1 - math.Exp(-0.5))}, "long gaps": {long, 1e5 * math.Exp(-3)},
		"sizes": {float64(len(sizes)), 4}, "smallest": {sizes[10], 25_000}, "largest": {sizes[13], 25_000},
	} {
		if math.Abs(c[0]/c[1]-1) > 0.04 {
			t.Errorf("%s: got %v, want about %v", what, c[0], c[1])
		}
	}
	second := func(stream Stream) time.Duration {
		schedule := stream.Schedule()
		schedule.Advance()
		return schedule.Due
	}
	s.Seed++
	if own := second(stream); own != second(stream) || own == second(s.Streams()[0]) || own == second(Stream{stream.Publisher, 1, 0}) {
		t.Error("arrivals must follow from the seed and the stream, and from nothing else")
	}
}
