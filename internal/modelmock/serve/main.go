// Command serve runs the mock of the models' providers on a free port of this machine, and prints its URL.
package main

import (
	"fmt"
	"net/http/httptest"

	"github.com/parley/parley/internal/modelmock"
)

func main() {
	fmt.Println(httptest.NewServer(modelmock.New()).URL)
	select {}
}
