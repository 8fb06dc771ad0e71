// Refund runs the agent refunds. README.md says how to try it.
package main

import "github.com/parley/parley/examples/refund/refunds"

func main() { refunds.Main() }
