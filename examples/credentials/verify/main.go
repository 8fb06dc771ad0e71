// Verify checks a certificate of the agent grader, and prints the output that it vouches for.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/parley/parley/examples/credentials/certificate"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: verify MESH_DID < certificate.json")
	}
	var c certificate.Certificate
	in := json.NewDecoder(os.Stdin)
	in.UseNumber() // A hash covers numbers as they were written.
	if err := in.Decode(&c); err != nil {
		log.Fatal("read the certificate: ", err)
	}
	statement, err := c.Verify(os.Args[1], "grader.grade")
	if err != nil {
		log.Fatal("not valid: ", err)
	}
	output, err := json.Marshal(c.Output)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("Valid. At %s, grader.grade answered %s\n", statement.ValidFrom.Format(time.RFC3339), output)
}
