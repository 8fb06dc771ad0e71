// Hello is the smallest agent. Run it, and then: parley call greeter.hello Ada
package main

import (
	"context"

	"github.com/parley/parley/sdk/go/agent"
)

func main() {
	a := agent.New("greeter")
	agent.Skill(a, "hello", func(_ context.Context, name string) (string, error) {
		return "Hello, " + name + "!", nil
	})
	a.Main()
}
