package bench

import (
	"context"
	"slices"
	"time"
)

// extraTime is how long a measurement may take beyond its duration.
const extraTime = time.Minute

// Rig is a system under test.
type Rig struct {
	// Worker is the command that does a Job.
	Worker []string
	// Forth carries the messages, and Back the answers of a round trip.
	Forth, Back Path
}

// Path is the two ends of one topic, or of the level above many.
type Path struct{ Out, In string }

// Sample is one measurement.
type Sample struct {
	// PerSecond is deliveries at all subscribers, from the first send to the last
	// delivery.
	PerSecond float64
	// Lost is deliveries that were due and did not happen.
	Lost int64
	// P50 and P99 are the worst subscriber's latency, from the call that sent
	// the message. They are zero for a flat-out load.
	P50, P99 time.Duration
}

// Stream sends a load from one process to its subscribers, each a process.
func (r Rig) Stream(ctx context.Context, load Load) (Sample, error) {
	jobs := []Job{load.job(Source, r.Forth.Out, "")}
	for range load.Subscribers {
		jobs = append(jobs, load.job(Sink, "", r.Forth.In))
	}
	reports, err := r.run(ctx, jobs)
	if err != nil {
		return Sample{}, err
	}
	source := reports[0]
	var sample Sample
	var delivered, ended int64
	for _, sink := range reports[1:] {
		delivered, ended = delivered+sink.count, max(ended, sink.unixNanos)
		sample.Lost += source.count - sink.count
		sample.P50, sample.P99 = max(sample.P50, sink.p50), max(sample.P99, sink.p99)
	}
	sample.PerSecond = float64(delivered) / time.Duration(ended-source.unixNanos).Seconds()
	return sample, nil
}

// RoundTrip bounces one message between two processes, on one topic each way.
func (r Rig) RoundTrip(ctx context.Context, load Load) (Sample, error) {
	load = Load{Size: load.Size, Duration: load.Duration}
	reports, err := r.run(ctx, []Job{load.job(Ping, r.Forth.Out, r.Back.In), load.job(Pong, r.Back.Out, r.Forth.In)})
	if err != nil {
		return Sample{}, err
	}
	return Sample{PerSecond: float64(reports[0].count) / load.Duration.Seconds(), P50: reports[0].p50, P99: reports[0].p99}, nil
}

func (l Load) job(role Role, out, in string) Job {
	return Job{Role: role, Out: out, In: in, Load: l}
}

type report struct {
	count, unixNanos int64
	p50, p99         time.Duration
}

// run starts a process for each job, and the measurement through the first.
func (r Rig) run(ctx context.Context, jobs []Job) ([]report, error) {
	ctx, cancel := context.WithTimeout(ctx, jobs[0].Duration+extraTime)
	defer cancel()
	var workers []*Process
	defer func() {
		for _, worker := range workers {
			worker.Stop()
		}
	}()
	for _, job := range jobs {
		worker, err := Start(ctx, r.Worker, job.Args()...)
		if err != nil {
			return nil, err
		}
		workers = append(workers, worker)
	}
	for i, job := range jobs {
		if job.Role == Sink || job.Role == Ping {
			if err := workers[i].Await("ready"); err != nil {
				return nil, err
			}
		}
	}
	if err := workers[0].Go(); err != nil {
		return nil, err
	}
	reports := make([]report, len(jobs))
	for i, job := range jobs {
		if r := &reports[i]; job.Role != Pong {
			if err := workers[i].Await("done", &r.count, &r.unixNanos, &r.p50, &r.p99); err != nil {
				return nil, err
			}
		}
	}
	return reports, nil
}

// Spread is the median of several rounds, and their extremes.
type Spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// SpreadOf summarizes one value or more.
func SpreadOf(values []float64) Spread {
	sorted := slices.Sorted(slices.Values(values))
	last := len(sorted) - 1
	return Spread{Median: (sorted[last/2] + sorted[len(sorted)/2]) / 2, Min: sorted[0], Max: sorted[last]}
}
