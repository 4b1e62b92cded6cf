package benchmark_test

import (
	"os"
	"slices"
	"testing"
)

// throughput runs batches of tasks on one server, a batch for each side in each round.
func throughput(t testing.TB, size size, another func() bool) figures {
	t.Helper()
	r := newRig(t, devServer(t, "--no-worker"))
	sides := warmedUp(t, size, r.readback(), r.baseline(), r.unverified())
	seen := samples{}
	for another() {
		rate, cpu := map[string]float64{}, map[string]float64{}
		for _, s := range sides.next() {
			worker, server := cpuMeter(os.Getpid()), cpuMeter(r.server.process.PID())
			rate[s.name] = float64(size.batch) / s.many(t, size.batch, size.inFlight).Seconds()
			seen.add(s.name+"-tasks/s", rate[s.name])
			cpu[s.name] = max(milliseconds(worker()), 1) / float64(size.batch)
			seen.add(s.name+"-worker-cpu-ms/task", cpu[s.name])
			seen.add(s.name+"-server-cpu-ms/task", milliseconds(server())/float64(size.batch))
		}
		seen.add("x-baseline", rate["readback"]/rate["baseline"])
		seen.add("x-baseline-worker-cpu", cpu["readback"]/cpu["baseline"])
		seen.add("x-unverified", rate["readback"]/rate["unverified"])
	}
	all := seen.medians()
	all["x-baseline-worst"], all["x-baseline-best"] = slices.Min(seen["x-baseline"]), slices.Max(seen["x-baseline"])
	return all
}

// taskTime runs one task at a time. Readback's side is the whole of `readback
// dev`, reached by a client in another process, so it has no eager start.
func taskTime(t testing.TB, size size, another func() bool) figures {
	t.Helper()
	api := newTarget(t)
	dev := devServer(t, "--config", api.settingsFile(t))
	stock, tuned := newRig(t, stockServer(t)), newRig(t, devServer(t, "--no-worker"))
	sides := warmedUp(t, size,
		readbackSide(dev.Client, api, listed, usualWrites).named("dev"), stock.baseline().named("baseline-on-stock"),
		// These tell the server's share of the difference from Readback's.
		stock.readback().named("readback-on-stock"), tuned.readback(), tuned.baseline(), tuned.unverified())
	seen := samples{}
	for another() {
		for range size.samples {
			for _, s := range sides.next() {
				_, took := s.one(t)
				seen.add(s.name+"-ms", milliseconds(took))
			}
		}
	}
	all := seen.medians()
	all["x-stock"] = all["dev-ms"] / all["baseline-on-stock-ms"]
	return all
}

// longTask compares a task with one that has ten times its writes.
func longTask(shape shape) measurement {
	return func(t testing.TB, size size, another func() bool) figures {
		t.Helper()
		r := newRig(t, devServer(t, "--no-worker"))
		warmedUp(t, size, r.readback())
		sides := turns{
			readbackSide(r.temporal, r.target, shape, size.short).named("short"),
			readbackSide(r.temporal, r.target, shape, 10*size.short).named("long"),
		}
		seen := samples{}
		for another() {
			for _, s := range sides.next() {
				_, took := s.one(t)
				seen.add(s.name+"-s", took.Seconds())
			}
		}
		all := seen.medians()
		all["x-short"] = all["long-s"] / all["short-s"]
		return all
	}
}

// batch compares a loop at full concurrency with a workflow that has two activities for each item.
func batch(t testing.TB, size size, another func() bool) figures {
	t.Helper()
	r := newRig(t, devServer(t, "--no-worker"))
	warmedUp(t, size, r.readback(), r.baseline())
	sides := turns{readbackSide(r.temporal, r.target, batched, size.items), r.plain("baseline", "writeThenReadAtOnce", size.items, size.items)}
	seen := samples{}
	for another() {
		rate := map[string]float64{}
		for _, s := range sides.next() {
			_, took := s.one(t)
			rate[s.name] = float64(size.items) / took.Seconds()
			seen.add(s.name+"-writes/s", rate[s.name])
		}
		seen.add("x-baseline", rate["readback"]/rate["baseline"])
	}
	return seen.medians()
}
