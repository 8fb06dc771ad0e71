package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Garbage may grow by the larger of these between collections. Go's own rule, as much again as is live, has a
// small server collect many times a second and a large one take twice the memory that it needs.
const (
	garbageBytes   = 40 << 20
	garbagePercent = 10
)

// tuneRuntime leaves alone whatever the environment has set.
func tuneRuntime() {
	// A busy log is nearly always in an fsync, which keeps one of Go's processors from any other work.
	if procs := runtime.GOMAXPROCS(0); procs < 4 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2 * procs)
	}
	if os.Getenv("GOGC") == "" {
		afterEachCollection(paceCollector)
	}
}

func afterEachCollection(do func()) {
	runtime.AddCleanup(new(*int), func(struct{}) {
		do()
		afterEachCollection(do)
	}, struct{}{})
}

func paceCollector() {
	// These are what the percentage applies to.
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(scanned)
	var live uint64
	for _, sample := range scanned {
		live += sample.Value.Uint64()
	}
	debug.SetGCPercent(max(garbagePercent, int(100*garbageBytes/max(live, garbageBytes/4))))
}
