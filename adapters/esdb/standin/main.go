// Standin serves an imitation of EventStoreDB, for trying several nodes where
// no real server can run. It keeps everything in memory.
package main

import (
	"flag"
	"fmt"
	"log"

	"github.com/parley/parley/adapters/esdb/esdbtest"
)

func main() {
	var cluster esdbtest.Cluster
	address := flag.String("listen", "127.0.0.1:2113", "the `address` to serve on")
	flag.IntVar(&cluster.MaxAppendSize, "max-append-size", esdbtest.DefaultMaxAppendSize, "the largest append, in bytes")
	flag.Parse()
	if err := cluster.Start(*address); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("A stand-in that forgets everything on exit is at esdb://%s?tls=false\n", cluster.Members[0].Address())
	select {}
}
