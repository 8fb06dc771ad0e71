// Scenarioagent runs a program of sdk/testdata/scenarios.yaml with the Go SDK. agent.py and agent.mjs do the same with the others.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

type op struct {
	Refund                               int
	Tool, Charge, Reason                 string
	Work, Gate, Step, Pause, Count, Fail string
	Child, Do, Try, Catch                []op
	Parallel                             [][]op
	Retry, Seconds                       int
}

type refund struct {
	Charge string `json:"charge"`
	Cents  int    `json:"cents"`
	Reason string `json:"reason"`
}

func (r refund) Resource() string { return r.Charge }

type refundInCurrency struct {
	refund
	Currency string `json:"currency"`
}

var (
	id       = os.Getenv("SCENARIO_AGENT")
	stripe   = agent.Tool{Name: "stripe", Action: "refund"}
	errWorld = errors.New("the world said no")
	tools    = map[string]func(context.Context, refund) (string, error){
		"":     agent.Protect(stripe, func(ctx context.Context, r refund) (string, error) { return pay(ctx, r, "") }),
		"bank": agent.Protect(agent.Tool{Name: "bank", Action: "transfer"}, func(ctx context.Context, r refund) (string, error) { return pay(ctx, r, "") }),
		"currency": func(ctx context.Context, r refund) (string, error) {
			return agent.Protect(stripe, func(ctx context.Context, r refundInCurrency) (string, error) { return pay(ctx, r.refund, "") })(ctx, refundInCurrency{r, "eur"})
		},
	}
)

func world(ctx context.Context, path string, query url.Values) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("SCENARIO_WORLD")+path+"?"+query.Encode(), nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", agent.Retryable(fmt.Errorf("%w: %d", errWorld, response.StatusCode))
	}
	return string(body), err
}

func pay(ctx context.Context, r refund, key string) (string, error) {
	return world(ctx, "/pay", url.Values{"cents": {strconv.Itoa(r.Cents)}, "key": {key}})
}

// run returns the value of the last op that has one.
func run(ctx context.Context, program []op, last string) (string, error) {
	for _, o := range program {
		value, err := perform(ctx, o, last)
		if err != nil {
			return "", err
		}
		last = cmp.Or(value, last)
	}
	return last, nil
}

func perform(ctx context.Context, o op, last string) (string, error) {
	words := strings.NewReplacer("$last", last, "$random", rand.Text())
	switch {
	case o.Refund != 0:
		// Every tool in Go is like the one that Python runs in a thread.
		return tools[strings.TrimSuffix(o.Tool, "thread")](ctx, refund{cmp.Or(o.Charge, id), o.Refund, words.Replace(o.Reason)})
	case o.Work != "":
		return world(ctx, "/work/"+o.Work, nil)
	case o.Gate != "":
		return world(ctx, "/gate/"+o.Gate, nil)
	case o.Step != "":
		return agent.Step(ctx, words.Replace(o.Step), func(ctx context.Context) (string, error) { return run(ctx, o.Do, last) })
	case o.Child != nil:
		return agent.Call[string](ctx, id+".child", map[string]any{"program": o.Child, "reason": words.Replace(o.Reason)})
	case o.Pause != "":
		answer, err := agent.Pause(ctx, o.Pause, nil)
		return o.Pause + " " + answer.Status, err
	case o.Count != "":
		var n int
		_, err := agent.Memory(ctx, "agent").Get(ctx, o.Count, &n)
		return strconv.Itoa(n + 1), errors.Join(err, agent.Memory(ctx, "agent").Set(ctx, o.Count, n+1))
	case o.Fail != "":
		return "", errors.New(o.Fail)
	case o.Parallel != nil:
		return inParallel(ctx, o.Parallel, last)
	}
	return attempt(ctx, o, last)
}

func attempt(ctx context.Context, o op, last string) (value string, err error) {
	for range max(1, o.Retry) {
		limited, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(o.Seconds, 3600))*time.Second)
		value, err = run(limited, o.Try, last)
		cancel()
		if _, childFailed := errors.AsType[*client.Failure](err); !childFailed && !errors.Is(err, errWorld) && !errors.Is(err, context.DeadlineExceeded) {
			return value, err
		}
	}
	if o.Catch != nil {
		return run(ctx, o.Catch, last)
	}
	return value, err
}

func inParallel(ctx context.Context, programs [][]op, last string) (string, error) {
	var branches errgroup.Group
	values := make([]string, len(programs))
	for i, program := range programs {
		branches.Go(func() (err error) {
			values[i], err = run(ctx, program, last)
			return err
		})
	}
	err := branches.Wait()
	return strings.Join(values, ", "), err
}

func main() {
	var programs map[string][]op
	if err := json.Unmarshal([]byte(os.Getenv("SCENARIO_FUNCTIONS")), &programs); err != nil {
		log.Fatal(err)
	}
	a := agent.New(id)
	a.ClaimTTL, a.Capabilities = 2*time.Second, []string{id}
	for name, program := range programs {
		agent.Skill(a, name, func(ctx context.Context, _ any) (string, error) { return run(ctx, program, "") },
			agent.On(client.Trigger{Source: "bearer", Secret: os.Getenv("SCENARIO_SECRET")}))
	}
	agent.Skill(a, "child", func(ctx context.Context, input map[string]any) (string, error) {
		var program []op
		encoded, err := json.Marshal(input["program"])
		if err = errors.Join(err, json.Unmarshal(encoded, &program)); err != nil {
			return "", err
		}
		return run(ctx, program, "")
	})
	a.OnMessage = func(ctx context.Context, _ client.Event) error {
		_, err := run(ctx, programs["main"], "")
		return err
	}
	a.Main()
}
